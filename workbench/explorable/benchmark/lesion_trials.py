"""Real CT slices, places in them, and lesions inserted there before a camera records them.

Lesions are drawn here by supersampling, and not by the code that fits them.
"""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage, stats

from explorable.benchmark.bench import Bench
from explorable.camera import Camera, operator_for
from explorable.camera.choosing import UNDECLARED
from explorable.evidence import read_evidence
from explorable.tools.selection import Point
from explorable.verdicts.medical.slices import Array, Slice
from explorable_audit.box import Box

SCORED = {
    "ct_test": "medical/ct_test/*.png",
    "ct_series": "medical/ct_series/*",
    "ct_phantom": "medical/ct_phantom/*",
}
TRAINING = {"train": "train/ct/*.png"}
TISSUES = {"lung": (-950, -500), "soft tissue": (-20, 200)}
"""The range of the mean over a centimetre, in HU."""
_CONTRASTS = {"lung": (300, 900), "soft tissue": (50, 250), "phantom": (20, 200)}
_PNG_OFFSET = 1024
_TRAINING_MM = 0.9
"""The training slices come without their spacing, so they are given a typical one."""
_LUNG_MM2 = 2000
_SAMPLES = 4
_SEED = 2
_SCANNER_SIGMAS = (0.35, 0.7)
"""In millimetres: 0.8 to 1.6 wide at half height."""
_DEFAULT_SCALE = 4


@dataclass(frozen=True)
class Scan:
    """One slice at the scanner's resolution, which stands for the truth."""

    source: str
    values: Array
    pixel: float
    floor: float
    reduction: int
    """At 1 the slice is the evidence itself, and only a lesion goes through a scanner's blur."""
    declared: bool = True
    """Whether the camera counts as declared, or is only a session's default."""

    @cached_property
    def sites(self) -> dict[str, Array]:
        """For each tissue, x and y in millimetres of every pixel in it."""
        side = round(10 / self.pixel)
        mean = ndimage.uniform_filter(self.values, side)
        if self.source == "ct_phantom":
            # Its only even material is in the inserts, all near the middle.
            solid = ndimage.binary_erosion(
                (self.values > 0) & (self.values < 200), iterations=side // 2
            )
            masks = {"phantom": solid}
        else:
            body = ndimage.binary_fill_holes(mean > -400)
            masks = {
                name: ndimage.minimum_filter(body & (mean > low) & (mean < high), side // 2)
                for name, (low, high) in TISSUES.items()
            }
            # Gas in the gut and the airways is as dark as lung, but comes in small pockets.
            parts, _ = ndimage.label(masks["lung"])
            masks["lung"] &= (np.bincount(parts.ravel()) * self.pixel**2 > _LUNG_MM2)[parts]
        found = {
            name: np.argwhere(mask)[:, ::-1].astype(float) * self.pixel
            for name, mask in masks.items()
        }
        return {name: places for name, places in found.items() if len(places) > 500}

    def site(self, tissue: str, random: np.random.Generator) -> Point:
        x, y = random.choice(self.sites[tissue]) + random.random(2) * self.pixel
        return float(x), float(y)

    def lesion(
        self, centre: Point, diameter: float, random: np.random.Generator | None = None
    ) -> Array:
        """A disc of contrast 1; with ``random``, an oval, lobed and blurred one of the same area."""
        x, y = (int(place / self.pixel) for place in centre)
        box = Box(y, x, y, x).grown(int(diameter / self.pixel) + 6, Box.of(self.values.shape))
        fine = box.finer(_SAMPLES)
        across = (np.arange(fine.left, fine.right) + 0.5) * self.pixel / _SAMPLES - centre[0]
        down = (np.arange(fine.top, fine.bottom) + 0.5) * self.pixel / _SAMPLES - centre[1]
        places, radius, blur = across + 1j * down[:, None], np.array(diameter / 2), 0.0
        if random:
            places = places * np.exp(2j * np.pi * random.random())
            aspect, lobes = random.uniform(1, 1.5) ** 0.5, random.uniform(0, 0.1)
            places = places.real / aspect + 1j * places.imag * aspect
            waves = np.cos(random.integers(3, 6) * np.angle(places) + random.uniform(0, 7))
            radius = radius * (1 + lobes * waves) / (1 + lobes**2 / 2) ** 0.5
            blur = random.uniform(0, 0.8)
        rows, columns = box.shape
        inside = (np.abs(places) < radius).reshape(rows, _SAMPLES, columns, _SAMPLES).mean((1, 3))
        lesion = np.zeros_like(self.values)
        lesion[box.slices] = ndimage.gaussian_filter(inside, blur)
        return lesion

    def holding(self, lesion: Array, random: np.random.Generator) -> Slice:
        """The evidence, had ``lesion`` been there."""
        if self.reduction == 1:
            lesion = ndimage.gaussian_filter(lesion, random.uniform(*_SCANNER_SIGMAS) / self.pixel)
        return self._recorded(np.maximum(self.values + lesion, self.floor))

    @cached_property
    def clean(self) -> Slice:
        return self._recorded(self.values)

    def _recorded(self, values: Array) -> Slice:
        camera = _camera(_DEFAULT_SCALE if self.reduction == 1 else self.reduction, self.declared)
        if self.reduction > 1:
            operator = operator_for(camera, Box.of(values.shape).coarser(self.reduction).shape)
            values = operator.forward(torch.from_numpy(values)).numpy()
        pitch, limits = self.pixel * self.reduction, (self.floor, np.inf)
        values = values.round().clip(self.floor)
        return Slice(values, camera, (pitch, pitch), limits=limits, unit="HU", modality="CT")

    def click(self, centre: Point, diameter: float, random: np.random.Generator) -> Point:
        """Off the middle by up to half an evidence pixel, or a fifth of the diameter if that is more."""
        most = max(self.pixel * self.reduction / 2, diameter / 5)
        miss = most * random.random() ** 0.5 * np.exp(2j * np.pi * random.random())
        return centre[0] + miss.real, centre[1] + miss.imag


@cache
def _camera(scale: int, declared: bool) -> Camera:
    return Camera.bicubic(scale) if declared else Camera.bicubic(scale).on_basis(UNDECLARED)


def scans(bench: Bench, sources: dict[str, str], reduction: int) -> Iterator[Scan]:
    for source, pattern in sources.items():
        for file in bench.files(pattern):
            evidence = read_evidence(file)
            display, stored = (
                evidence.record({}).display,
                evidence.pixels[..., 0].astype(np.float64),
            )
            if display.spacing_mm:
                values = display.slope * stored + display.intercept
                yield Scan(source, values, display.spacing_mm[0], display.intercept, reduction)
                continue
            pixel = _TRAINING_MM
            if sources is not TRAINING:
                with file.with_name("spacing.csv").open(newline="") as table:
                    rows = {row["file"]: row for row in csv.DictReader(table)}
                pixel = float(rows[file.name]["row_spacing_mm"])
            yield Scan(source, stored - _PNG_OFFSET, pixel, -_PNG_OFFSET, reduction)


def places(
    bench: Bench, sources: dict[str, str], reduction: int, count: int, declared: bool = True
) -> Iterator[tuple[Scan, str, Point, np.random.Generator]]:
    """``count`` random places in each tissue, shared evenly among the slices that have it."""
    every = [replace(scan, declared=declared) for scan in scans(bench, sources, reduction)]
    for tissue in (*TISSUES, "phantom"):
        having = [scan for scan in every if tissue in scan.sites]
        for number in range(min(count, bench.limit or count) if having else 0):
            random = np.random.default_rng([_SEED, reduction, declared, len(tissue), number])
            scan = having[number % len(having)]
            yield scan, tissue, scan.site(tissue, random), random


def typical_contrast(tissue: str, random: np.random.Generator) -> float:
    """In HU. A lesion in lung is denser than the lung, and elsewhere may be either."""
    size = np.exp(random.uniform(*np.log(_CONTRASTS[tissue])))
    return float(size if tissue == "lung" else size * random.choice([-1, 1]))


def share(outcomes: Sequence[bool] | NDArray[np.bool_]) -> str:
    """A percentage, with its exact 95% interval for independent trials."""
    hits, count = int(np.sum(outcomes)), len(outcomes)
    low, high = stats.binomtest(hits, count).proportion_ci()
    return f"{hits / count:.1%} ({100 * low:.1f} to {100 * high:.1f})"

"""Ranges from `measure` against the truth, and against ranges around a bicubic enlargement."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional as F

from explorable.benchmark.bench import Bench, Table
from explorable.benchmark.lesion_trials import SCORED, Scan, places, share, typical_contrast
from explorable.engine.outcome import finish
from explorable.tools.selection import Point
from explorable.verdicts.medical.outlining import outline
from explorable.verdicts.medical.ranges import Quantity, Range, region_mean, values_of
from explorable.verdicts.medical.slices import Array, Slice

_DIAMETERS = (5, 25)
_PHANTOM_DIAMETERS = (3, 10)
"""Its inserts are at most 22 mm across."""


class Trial(NamedTuple):
    quantity: str
    truth: float
    measured: Range
    bicubic: float
    conclusive: bool


def ranges(bench: Bench, sources: dict[str, str] = SCORED) -> Table:
    groups = defaultdict(list)
    for scale, count in ((4, 200), (2, 200)):
        for slice, tissue, centre, random in places(bench, sources, scale, count):
            for trial in trials(slice, tissue, centre, random):
                groups[trial.quantity, scale, tissue].append(trial)
    return [
        {"quantity": quantity, "scale": scale, "tissue": tissue} | summary(group)
        for (quantity, scale, tissue), group in sorted(groups.items())
    ]


def trials(
    source: Scan, tissue: str, centre: Point, random: np.random.Generator
) -> Iterator[Trial]:
    """One lesion, measured from a click alone; then a round region of the clean slice."""
    sizes = _PHANTOM_DIAMETERS if tissue == "phantom" else _DIAMETERS
    diameter = float(np.exp(random.uniform(*np.log(sizes))))
    contrast = typical_contrast(tissue, random)
    lesion = source.lesion(centre, diameter, random if random.random() < 0.5 else None)
    slice, at = source.holding(contrast * lesion, random), source.click(centre, diameter, random)
    rough, inside = diameter * 1.25 ** random.uniform(-1, 1), lesion >= 0.5
    # The phantom's inserts are round findings themselves, so a click alone does not say which.
    found = finish(outline(slice, at, rough if tissue == "phantom" else None, random))
    width, mean = _half_height(slice, at, rough, contrast)
    figures: dict[Quantity, tuple[float, float]] = {
        "diameter": (diameter, width),
        "area": (math.pi / 4 * diameter**2, math.pi / 4 * width**2),
        "mean": (float((source.values + contrast * lesion)[inside].mean()), mean),
    }
    for quantity, (truth, bicubic) in figures.items():
        yield Trial(quantity, truth, values_of(quantity, found)[0], bicubic, found.conclusive)
    clean, mask = source.clean, source.lesion(centre, diameter)
    box = clean.box_at(centre, (2 * int(diameter / clean.pixel / 2) + 15,) * 2)
    part = mask[box.finer(source.reduction).slices]
    yield Trial(
        "region's mean",
        float(np.average(source.values, weights=mask)),
        region_mean(clean, box, torch.from_numpy(part)),
        float(np.average(_bicubic(clean.values[box.slices], source.reduction), weights=part)),
        True,
    )


def summary(group: list[Trial]) -> dict[str, object]:
    """The enlargement's range is the narrowest that holds as many of these very trials.

    It is a ratio to the enlargement's figure for sizes, and a difference from it for means.
    """
    truth, value, low, high, bicubic = np.array(
        [(t.truth, t.measured.value, t.measured.low, t.measured.high, t.bicubic) for t in group]
    ).T
    held, relative = (low <= truth) & (truth <= high), "mean" not in group[0].quantity
    errors, count = np.sort(truth / bicubic if relative else truth - bicubic), max(held.sum(), 1)
    widths = (errors[count - 1 :] - errors[: len(errors) - count + 1]).min() * bicubic**relative
    return {
        "trials": len(group),
        "holds the truth": share(held),
        "inconclusive": share([not t.conclusive for t in group]),
        "width, median and mean": _middles(high - low),
        "bicubic's width": _middles(widths),
        "median error": float(f"{np.median(np.abs(value - truth)):.2g}"),
        "bicubic's median error": float(f"{np.median(np.abs(bicubic - truth)):.2g}"),
    }


def _middles(widths: Array) -> str:
    return f"{np.median(widths):.3g}, {np.mean(widths):.3g}"


def _bicubic(values: Array, scale: int) -> Array:
    return F.interpolate(torch.from_numpy(values)[None, None], None, scale, "bicubic")[0, 0].numpy()


def _half_height(slice: Slice, at: Point, diameter: float, contrast: float) -> tuple[float, float]:
    """Diameter and mean by thresholding an enlargement halfway between the middle and a ring.

    Unlike `measure`, it is told the sign, and the diameter to within a quarter: it needs them to
    place the ring, and to stop a leak along anatomy.
    """
    scale, side = slice.camera.scale, int(2.5 * diameter / slice.pixel) + 8
    box = slice.box_at(at, (side, side))
    image, fine, pixel = (
        _bicubic(slice.values[box.slices], scale),
        box.finer(scale),
        slice.pixel / scale,
    )
    y, x = (np.mgrid[fine.slices] + 0.5) * pixel
    distance, radius = np.hypot(x - at[0], y - at[1]), diameter / 2
    near, signed = distance < 1.4 * radius + slice.pixel, image * np.sign(contrast)
    middle = distance < max(radius / 2, slice.pixel / 2)
    ring = ~near & (distance < 1.4 * radius + 2.5 * slice.pixel)
    half = (np.quantile(signed[middle], 0.75) + np.median(signed[ring])) / 2
    labels, _ = ndimage.label((signed >= half) & near)
    inside = np.isin(labels, labels[middle]) & (labels > 0)
    inside = inside if inside.any() else middle
    return 2 * math.sqrt(inside.sum() / math.pi) * pixel, float(image[inside].mean())

"""What an image says of its own making: noise, JPEG compression, and earlier enlargement.

Each looks at a fixed number of tiles, so the cost does not grow with the image.
"""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import fft, ndimage

from explorable.camera.kernels import Floats
from explorable.camera.spectrum import textured
from explorable.evidence import Evidence
from explorable_audit.arrays import Pixels

_BLOCK = 8
_MOST_BLOCKS = 6000
_MIN_SIDE = 32
_PERIODIC = 25
"""How far the peak that interpolation leaves must stand above its surroundings, in power."""
_CLIFF = 12
"""By how much the power must fall within an eighth of the spectrum."""
_FILLED = 1.15
_CLEAN = 0.5
"""Rounding alone gives a noise of 0.29 levels."""


@dataclass(frozen=True)
class Diagnosis:
    """Each figure is None where there is no sign of it, or too little image to tell."""

    noise: float | None
    """The standard deviation in one channel, in grey levels."""
    jpeg_quality: int | None
    """On the scale of libjpeg."""
    enlarged: float | None
    """The factor that a periodic pattern of interpolation suggests."""
    band: tuple[float, float] | None
    """The share of the frequencies, in y and in x, below a cut above which the spectrum is empty."""

    @property
    def largest_error(self) -> int:
        """About how many levels noise and compression can move a sample. 0 for clean evidence."""
        noise = self.noise if self.noise and self.noise > _CLEAN else 0
        steps = jpeg_steps(self.jpeg_quality)[:4, :4].mean() if self.jpeg_quality else 0
        return math.ceil(4 * math.hypot(noise, steps / 2))

    def remarks(self, evidence: Evidence) -> list[str]:
        remarks = []
        if self.noise is not None:
            remarks.append(
                f"The noise is about {self.noise:g} levels, judged by the finest detail of the "
                "quietest areas. Compression and filtering hide noise from this figure."
            )
        if self.jpeg_quality:
            remarks.append(
                f"The pixels bear the marks of JPEG at a quality of about {self.jpeg_quality}. "
                "Without a --tolerance, variants reproduce its errors too."
            )
        if not (signs := " and ".join(self._signs(evidence))):
            return remarks
        if evidence.modality == "MR":
            return [
                *remarks,
                f"This image looks already zero-filled: {signs}. It resolves less than its pixels "
                "suggest, and the camera takes the empty frequencies for measured ones.",
            ]
        return [
            *remarks,
            f"This image looks already enlarged{'' if self.enlarged else ' or filtered'}: {signs}. "
            "It holds less detail than its pixels suggest; use the original if there is one.",
        ]

    def _signs(self, evidence: Evidence) -> Iterator[str]:
        if self.enlarged:
            yield f"it has the pattern of interpolation by {self.enlarged:g} times"
        if self.band:
            shares = zip(self.band, "yx", strict=True)
            cuts = " and ".join(f"{share:.0%} in {axis}" for share, axis in shares if share < 1)
            yield f"its spectrum drops away above {cuts}"
        matrix = evidence.facts.get("AcquisitionMatrix")
        counts = (
            [n for n in matrix if isinstance(n, int | float)] if isinstance(matrix, list) else []
        )
        if 0 < _FILLED * max(counts, default=0) <= max(evidence.full_shape):
            yield f"it has {max(evidence.full_shape)} pixels a side from {max(counts):g} acquired"


def diagnose(evidence: Evidence) -> Diagnosis:
    colour, levels = evidence.colour, evidence.levels
    if min(colour.shape[:2]) < _MIN_SIDE:
        return Diagnosis(None, None, None, None)
    noise = _noise(colour, levels.limits)
    tiles = textured(colour, 256, 4, align=_BLOCK)
    quality = _jpeg_quality(tiles) if colour.dtype == np.uint8 else None
    return Diagnosis(
        noise and round(noise / levels.step, 2),
        quality,
        _interpolation(tiles, blocky=bool(quality) or evidence.lossy),
        _band(tiles),
    )


def _blocks(plane: Pixels) -> Pixels:
    """A view as (rows, columns, ..., 8, 8)."""
    windows = np.lib.stride_tricks.sliding_window_view(plane, (_BLOCK, _BLOCK), (0, 1))
    return windows[::_BLOCK, ::_BLOCK]


def _transformed(blocks: Pixels) -> Floats:
    coefficients: Floats = fft.dctn(blocks.astype(np.float64), axes=(-2, -1), norm="ortho")
    return coefficients


def _noise(colour: Pixels, limits: tuple[int, int] | None) -> float | None:
    """Ponomarenko's method: high frequencies of the blocks whose low frequencies are quietest."""
    # Blocks that straddle JPEG's own keep more of the noise.
    grid = _blocks(colour[_BLOCK // 2 :, _BLOCK // 2 :])
    every = int(np.sqrt(grid[..., 0, 0].size / _MOST_BLOCKS)) + 1
    blocks = grid[::every, ::every].reshape(-1, _BLOCK, _BLOCK)
    low, high = blocks.min((1, 2)), blocks.max((1, 2))
    usable = (high > low) & ((low > limits[0]) & (high < limits[1]) if limits else True)
    if usable.sum() < 8:
        return None
    squares, order = _transformed(blocks[usable]) ** 2, np.add.outer(*[np.arange(_BLOCK)] * 2)
    quiet = np.argsort(squares[:, (order > 0) & (order < 8)].sum(1), kind="stable")
    return float(
        np.sqrt(np.median(squares[quiet[: max(len(quiet) // 20, 8)]][:, order >= 8].mean(0)))
    )


def _jpeg_quality(tiles: list[Floats]) -> int | None:
    """From the steps that the coefficients keep to, so a cropped or re-saved JPEG counts too."""

    def vanishing(corner: tuple[int, ...]) -> float:
        sample = _transformed(_blocks(tiles[0][corner[0] :, corner[1] :][:120, :120]))
        return float((np.abs(sample) < 0.5).mean())

    top, left = max(np.ndindex(_BLOCK, _BLOCK), key=vanishing)
    blocks = np.concatenate([_blocks(t[top:, left:]).reshape(-1, _BLOCK, _BLOCK) for t in tiles])
    coefficients, steps = (
        _transformed(blocks[:: len(blocks) // 1000 + 1]),
        np.arange(2, 128)[:, None],
    )
    found = {}
    for place in [(y, x) for y, x in np.ndindex(5, 5) if 0 < y + x < 5]:
        values = np.abs(coefficients[:, place[0], place[1]]).astype(np.float32)
        counted = values > np.maximum(steps / 2, 1.5)
        agreement = (np.cos(2 * np.pi * values / steps.astype(np.float32)) * counted).sum(1)
        # Chance gives this a standard deviation of 1, and divisors of the step score lower.
        score = agreement / np.sqrt(counted.sum(1) / 2 + 1)
        score[agreement < 0.35 * counted.sum(1)] = 0
        if score.max() > 4:
            found[place] = int(steps[score.argmax(), 0])
    if len(found) < 5:
        return None
    places, measured = np.array(list(found)).T, np.log(list(found.values()))
    errors = {
        quality: min(np.abs(np.log(t[*places]) - measured).mean() for t in (table, table.T))
        for quality in range(5, 99)
        for table in [jpeg_steps(quality)]
    }
    return min(errors, key=errors.__getitem__)


def jpeg_steps(quality: int) -> Pixels:
    """libjpeg's steps for luma."""
    Image.new("L", (1, 1)).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.reshape(Image.open(file).quantization[0], (_BLOCK, _BLOCK))  # type: ignore[attr-defined]


def _interpolation(tiles: list[Floats], *, blocky: bool) -> float | None:
    """Interpolated pixels vary less than their neighbours, periodically (Gallagher, 2005)."""
    length, found = min(tiles[0].shape) - 3, []
    frequencies = fft.rfftfreq(4 * length)
    usable = frequencies > 1 / 9
    if blocky:
        usable &= np.abs(frequencies * _BLOCK - np.rint(frequencies * _BLOCK)) > 2 * _BLOCK / length
    for axis in (0, 1):
        strengths = []
        for order in (1, 2, 3):
            profiles = np.array(
                [np.sqrt(np.abs(np.diff(t, order, axis))).mean(1 - axis)[:length] for t in tiles]
            )
            profiles = (profiles - profiles.mean(1, keepdims=True)) * np.hanning(length)
            spectrum = np.square(np.abs(fft.rfft(profiles, 4 * length))).mean(0)
            strengths.append(
                spectrum / (ndimage.median_filter(spectrum, 81, mode="mirror") + 1e-30)
            )
        found.append(np.max(strengths, 0))
    both = np.minimum(*found) * usable
    if not usable.any() or both.max() < _PERIODIC:
        return None
    # Harmonics can be the stronger, so take the lowest peak.
    peaks = (both >= _PERIODIC) & (both == ndimage.maximum_filter(both, 17))
    return round(float(1 / frequencies[peaks.argmax()]), 1)


def _band(tiles: list[Floats]) -> tuple[float, float] | None:
    """Where the spectrum along each axis falls off a cliff, and stays down."""
    shares = []
    for axis in (0, 1):
        lines = np.concatenate([np.moveaxis(tile, axis, 1) for tile in tiles])
        lines = (lines - lines.mean(1, keepdims=True)) * np.hanning(lines.shape[1])
        spectrum = np.log(np.square(np.abs(fft.rfft(lines))).mean(0) + 1e-30)
        count, width = len(spectrum), max(len(spectrum) // 16, 2)
        cuts = np.arange(count // 5, count - width - 1)
        drops = [
            spectrum[n - width - 1 : n - 1].mean() - np.median(spectrum[n + 1 : n + 1 + width])
            for n in cuts
        ]
        cliff = max(drops) > np.log(_CLIFF)
        shares.append(round(float(cuts[np.argmax(drops)] / (count - 1)), 2) if cliff else 1.0)
    return (shares[0], shares[1]) if min(shares) < 1 else None

"""What the estimators share: brightness, the most telling tiles, and their power spectrum."""

import numpy as np
from scipy import fft

from explorable.camera.kernels import Floats
from explorable_audit.arrays import Pixels
from explorable_audit.box import Box

_MOST_CANDIDATES = 400


def luma(colour: Pixels) -> Floats:
    """JPEG's brightness, from (height, width, 1 or 3)."""
    weights = np.array([0.299, 0.587, 0.114] if colour.shape[2] == 3 else [1.0])
    brightness: Floats = colour @ weights
    return brightness


def textured(colour: Pixels, side: int, count: int, align: int = 1) -> list[Floats]:
    """The luma of up to ``count`` tiles that overlap by half, those with the most detail first."""
    height, width = shape = min(side, colour.shape[0]), min(side, colour.shape[1])
    stride = max(side / 2, (colour.shape[0] * colour.shape[1] / _MOST_CANDIDATES) ** 0.5)
    tops, lefts = (
        np.linspace(0, whole - part, int(np.ceil((whole - part) / stride)) + 1).astype(int)
        // align
        * align
        for whole, part in zip(colour.shape, shape, strict=False)
    )
    boxes = [Box(top, left, top + height, left + width) for top in tops for left in lefts]

    def detail(box: Box) -> float:
        coarse = colour[box.slices][::3, ::3, colour.shape[2] // 2].astype(np.float64)
        return sum(float(np.square(np.diff(coarse, axis=axis)).sum()) for axis in (0, 1))

    return [luma(colour[box.slices]) for box in sorted(boxes, key=detail, reverse=True)[:count]]


def power(tiles: list[Floats]) -> Floats:
    """Welch's estimate, with zero frequency first. White noise gives its variance."""
    window = np.outer(*(np.hanning(n + 2)[1:-1] for n in tiles[0].shape))
    spectra = (fft.fft2((tile - np.average(tile, weights=window)) * window) for tile in tiles)
    total: Floats = sum((np.abs(s) ** 2 for s in spectra), np.zeros(window.shape))
    return total / len(tiles) / float(np.square(window).sum())

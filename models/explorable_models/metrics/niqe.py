"""NIQE: how far an image's local statistics lie from those of pristine photographs.

References
----------
A. Mittal, R. Soundararajan and A. Bovik, "Making a completely blind image quality analyzer", 2013.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from scipy.special import gamma
from torch import Tensor
from torch.nn import functional as F

from explorable_models.metrics.fidelity import luma

Array = NDArray[np.float64]
_BLOCK = 96
_SHAPES = np.arange(0.2, 10.001, 0.001)
_RATIOS = gamma(2 / _SHAPES) ** 2 / (gamma(1 / _SHAPES) * gamma(3 / _SHAPES))


class Niqe:
    """Lower is better. ``pristine`` is the authors' model, as an ``.npz`` file."""

    def __init__(self, pristine: Path) -> None:
        with np.load(pristine) as model:
            self._mean, self._covariance = model["mu_pris_param"].ravel(), model["cov_pris_param"]

    def __call__(self, image: Tensor) -> float:
        height, width = (n // _BLOCK * _BLOCK for n in image.shape[-2:])
        full = (luma(image)[..., :height, :width].double() * 255).round()
        half = F.interpolate(full, scale_factor=0.5, mode="bicubic", antialias=True)
        features = np.hstack(
            [_features(full[0, 0].numpy(), _BLOCK), _features(half[0, 0].numpy(), _BLOCK // 2)]
        )
        features = features[np.isfinite(features).all(1)]
        gap = self._mean - features.mean(0)
        return float(gap @ np.linalg.pinv((self._covariance + np.cov(features.T)) / 2) @ gap) ** 0.5  # type: ignore[no-any-return]


def _features(grey: Array, side: int) -> Array:
    mean, square = (gaussian_filter(x, 7 / 6, radius=3, mode="nearest") for x in (grey, grey**2))
    contrast = (grey - mean) / (np.sqrt(np.abs(square - mean**2)) + 1)
    blocks = contrast.reshape(len(grey) // side, side, -1, side).swapaxes(1, 2)
    blocks = blocks.reshape(-1, side, side)
    shape, left, right = _asymmetric_gaussian(blocks)
    columns = [shape, (left + right) / 2]
    for shift in ((0, 1), (1, 0), (1, 1), (1, -1)):
        shape, left, right = _asymmetric_gaussian(blocks * np.roll(blocks, shift, (1, 2)))
        columns += [shape, (right - left) * gamma(2 / shape) / gamma(1 / shape), left, right]
    return np.stack(columns, 1)


def _asymmetric_gaussian(blocks: Array) -> tuple[Array, Array, Array]:
    """Shape, left scale and right scale of a generalised Gaussian, by matching moments."""
    squares = blocks**2
    with np.errstate(invalid="ignore", divide="ignore"):
        left, right = (
            np.sqrt((squares * side).sum((1, 2)) / side.sum((1, 2)))
            for side in (blocks < 0, blocks > 0)
        )
        skew = left / right
        ratio = np.abs(blocks).mean((1, 2)) ** 2 / squares.mean((1, 2))
        ratio *= (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    shape = np.interp(ratio, _RATIOS, _SHAPES)
    unit = np.sqrt(gamma(1 / shape) / gamma(3 / shape))
    return shape, left * unit, right * unit

"""H H^T factored, for a kernel that is not separable on a window that is small."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from scipy import linalg
from torch import Tensor

from explorable.camera.axes import terms
from explorable_audit.camera import CameraRecord

_MAX_SIDE = 160
_MAX_NUMBERS = 6_000_000
"""About 90x90 evidence pixels under a small kernel."""


class Cholesky:
    """Samples are listed with the shorter axis running fastest, which keeps the band narrow."""

    def __init__(self, camera: CameraRecord, shape: tuple[int, int], ridge: float) -> None:
        (short, long), overlap = sorted(shape), _overlap(camera)
        self._turned = shape[0] < shape[1]
        pairs = [pair[:: -1 if self._turned else 1] for pair in terms(camera, shape)]
        slow, fast = (_products([pair[n].matrix for pair in pairs], overlap) for n in (0, 1))
        entries = np.tensordot(slow[:, overlap:], fast, (0, 0))
        band = np.zeros((overlap * (short + 1) + 1, long, short))
        for down, across in np.ndindex(overlap + 1, 2 * overlap + 1):
            if (diagonal := down * short + across - overlap) >= 0:
                band[diagonal] += entries[down, :, across]
        band[0] += ridge
        lower = band.reshape(len(band), -1)[: long * short]
        self._factor = linalg.cholesky_banded(lower, lower=True)

    def solve(self, samples: Tensor) -> Tensor:
        planes = samples.mT if self._turned else samples
        columns = planes.flatten(1).double().cpu().numpy().T
        solved = linalg.cho_solve_banded((self._factor, True), columns, check_finite=False)
        out = torch.from_numpy(solved.T).to(samples).reshape(planes.shape)
        return out.mT if self._turned else out


@lru_cache(maxsize=4)
def cholesky(camera: CameraRecord, shape: tuple[int, int], ridge: float) -> Cholesky | None:
    """None if the factor would be too large."""
    short, long = sorted(shape)
    numbers = long * short**2 * min(_overlap(camera) + 1, long)
    return Cholesky(camera, shape, ridge) if long <= _MAX_SIDE and numbers <= _MAX_NUMBERS else None


def _overlap(camera: CameraRecord) -> int:
    """How far apart two samples can be and share a pixel, directly or in the mirror."""
    return max(-(-max(camera.lengths) // camera.scale) + 1, 2 * camera.reach)


def _products(matrices: list[Any], furthest: int) -> Any:
    """Row i of each matrix times row i + lag of each, as (pairs, lags from -furthest, i)."""
    rows = np.stack([matrix.toarray() for matrix in matrices], 1)
    padded = np.pad(rows, ((furthest, furthest), (0, 0), (0, 0))).swapaxes(1, 2)
    products = [rows @ padded[lag : lag + len(rows)] for lag in range(2 * furthest + 1)]
    return np.reshape(products, (len(products), len(rows), -1)).transpose(2, 0, 1)

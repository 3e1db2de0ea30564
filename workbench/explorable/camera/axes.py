"""The camera along one axis, as a matrix from output pixels to evidence pixels."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from explorable.camera.banded import Banded
from explorable_audit.camera import CameraRecord

Taps = tuple[float, ...]


class Axis:
    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix

    @cached_property
    def down(self) -> Banded:
        return Banded(self.matrix)

    @cached_property
    def up(self) -> Banded:
        return Banded(self.matrix.T)


def mirrored(places: NDArray[np.intp], length: int) -> NDArray[np.intp]:
    """The pixel that each of ``places`` reads, when both edges are mirrors."""
    places = places % (2 * length)
    return np.minimum(places, 2 * length - 1 - places)


def add_at(out: Tensor, axis: int, places: Tensor, values: Tensor) -> Tensor:
    """``index_add_``, summing in a fixed order on every device, so that a replay agrees."""
    if out.is_cuda:
        out.movedim(axis, 0).index_put_((places,), values.movedim(axis, 0), accumulate=True)
        return out
    return out.index_add_(axis, places, values)


@lru_cache(maxsize=1024)
def filtered(taps: Taps, scale: int, offset: int, samples: int) -> Axis:
    """Filtering and subsampling, with the mirrored border folded in."""
    length = samples * scale
    rows = np.repeat(np.arange(samples), len(taps))
    columns = mirrored(rows * scale + offset + np.tile(np.arange(len(taps)), samples), length)
    return Axis(
        sparse.csr_array((np.tile(taps, samples), (rows, columns)), shape=(samples, length))
    )


@lru_cache(maxsize=16)
def truncated(scale: int, samples: int, periodic: bool) -> Axis:
    """Truncation of k-space: Dirichlet's kernel, in which the last frequency counts half."""
    period = samples if periodic else 2 * samples
    length = period * scale
    frequencies = np.arange(1, period // 2 + 1)
    lags = np.arange(length) - (scale - 1) / 2
    waves = np.cos(2 * np.pi / length * np.outer(lags, frequencies))
    kernel = (1 + waves @ np.where(2 * frequencies == period, 1, 2)) / length
    matrix = kernel[(np.arange(length) - scale * np.arange(samples)[:, None]) % length]
    if not periodic:
        matrix = matrix[:, : length // 2] + matrix[:, : length // 2 - 1 : -1]
    return Axis(matrix)


@lru_cache(maxsize=64)
def factors(camera: CameraRecord) -> list[tuple[Taps, Taps]]:
    """A kernel as a sum of separable terms."""
    if camera.axis_taps:
        return [camera.axis_taps]
    left, weights, right = np.linalg.svd(camera.kernel)
    rank = int((weights > 1e-14 * weights[0]).sum())
    return [(tuple(left[:, k] * weights[k]), tuple(right[k])) for k in range(rank)]


def terms(camera: CameraRecord, shape: tuple[int, int]) -> list[list[Axis]]:
    """H as a sum of products of a vertical and a horizontal matrix."""
    if not camera.local:
        return [[truncated(camera.scale, n, camera.boundary == "periodic") for n in shape]]
    return [
        [filtered(taps, camera.scale, at, n) for taps, at, n in axes]
        for axes in (zip(pair, camera.offset, shape, strict=True) for pair in factors(camera))
    ]

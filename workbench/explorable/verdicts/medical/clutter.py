"""How unlikely a window is as noise and anatomy alone.

The window is whitened with the spectrum of similar places in the slice, and differenced along four
directions. The differences follow Student's law: its core is the noise, and its tails are the edges
of anatomy, which therefore count for little.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from explorable.tools.selection import Point
from explorable.verdicts.medical.slices import Array, Slice
from explorable.verdicts.medical.windows import Window

Single = NDArray[np.float32]
_REACH = 40
"""How far similar places are looked for, in cells."""
_MARGIN = 4
"""Cells of a window on each side of the lesion."""
_SIMILAR = 240
_FEWEST_SIMILAR = 30
_FEWEST_AROUND = 24
_CORE = 0.5
"""Where the law's tails take over, as a multiple of the median squared difference."""
_WHITENING = 0.5
"""The share of full whitening, in decibels. It found fainter lesions than none or all did."""
_GAIN = 4.0
"""The most by which whitening may favour or slight a frequency. A lesion's finest detail is unsure."""
_SKIRT = 1.5
"""How wide a point shows, in half-height widths of the camera's blur."""
_ORDERS = (1, 2)
_TOUCH = 1.25
"""How far beyond its edge a lesion moves the differences, in cells."""
_RING = (0.6, 3.5)
"""Between these distances from the lesion's edge, in cells, the noise is measured."""
_MEDIAN_STEP = 0.6745 * math.sqrt(2)
_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))


class Clutter:
    """The surroundings of a lesion, with pixels averaged while it stays so many ``cells`` across."""

    def __init__(self, slice: Slice, centre: Point, diameter: float, cells: float) -> None:
        diameter = math.hypot(diameter, _SKIRT * slice.blur)
        bins = slice.bins(diameter / cells)
        radii = [diameter / 2 / (pitch * n) for pitch, n in zip(slice.spacing, bins, strict=True)]
        rows, columns = (2 * (round(radius) + _MARGIN) + 1 for radius in radii)
        self.window = window = Window(slice, slice.box_at(centre, (rows, columns), bins), bins)
        self._radius = radius = max(radii)
        self._distances = window.distances(centre)
        self.inside = self._distances < radius + 0.75
        self._around = self._distances > radius + 1
        nearest = [np.min(taps, 0).ravel() for taps in _stencils(self._distances)]
        distance = np.concatenate(nearest)
        self._kind = np.repeat(np.arange(len(nearest)), [len(part) for part in nearest])
        self._touched = np.flatnonzero(distance < radius + _TOUCH)
        ring = (distance > radius + _RING[0]) & (distance < radius + _RING[1])
        if (unmeasured := slice.unmeasured(window.box)).any():
            cells_out = _stencils(window.binned(unmeasured.astype(np.float64)))
            measured = ring & np.concatenate([np.min(taps, 0).ravel() < 1 for taps in cells_out])
            ring = measured if measured.sum() > ring.sum() / 4 else ring
        self._rings = [np.flatnonzero(ring & (self._kind == k)) for k in range(len(nearest))]

    @property
    def noise(self) -> float:
        """The standard deviation of a cell around the lesion, judged by neighbours' differences."""
        steps = [taps[1] - taps[0] for taps in _stencils(self.window.values)][:2]
        near = np.concatenate([step.ravel() for step in steps])[np.concatenate(self._rings[:2])]
        return float(np.median(np.abs(near))) / _MEDIAN_STEP

    @property
    def usable(self) -> bool:
        """Whether the image leaves enough around the lesion to judge it by."""
        return bool(self._around.sum() >= _FEWEST_AROUND) and min(map(len, self._rings)) >= 4

    @cached_property
    def similar(self) -> Single:
        """The windows elsewhere whose surroundings are most like this one's in level and roughness."""
        others = self.window.others(_REACH, max(self.window.shape) / 2 + self._radius)
        if len(others) < _FEWEST_SIMILAR:
            return np.empty((0, *self.window.shape), np.float32)
        near = self._around & (self._distances < self._radius + _RING[1])
        ring = np.vstack([self.window.values.ravel()[near.ravel()], others[:, near.ravel()]])
        ring = np.sort(ring.astype(np.float32), 1)
        low, level, high = (ring[:, ring.shape[1] * k // 4] for k in (1, 2, 3))
        spread = high - low + self.window.slice.step
        unlike = np.log(spread / spread[0]) ** 2
        unlike += ((level - level[0]) / (spread[0] + 0.3 * level.std())) ** 2
        chosen = np.argsort(unlike[1:], kind="stable")[: min(_SIMILAR, len(others) // 2)]
        return others[chosen].reshape(-1, *self.window.shape)

    @cached_property
    def _spectrum(self) -> Array:
        """The median power of similar windows at each frequency of the cosine transform."""
        power: Array = np.median(fft.dctn(self.similar, axes=(1, 2), norm="ortho") ** 2, 0)
        return power + self.window.slice.step**2 / 24

    @cached_property
    def _gain(self) -> Single:
        if not len(self.similar):
            return np.ones(self.window.shape, np.float32)
        rows, columns = (2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in self.window.shape)
        laplacian = rows[:, None] + columns
        passed = self._spectrum * sum(laplacian**order / 2**order for order in _ORDERS)
        passed[0, 0] = passed[0, 1]
        level = ndimage.uniform_filter(np.log(passed), 3)
        gain: Array = np.exp(-0.5 * _WHITENING * (level - np.median(level)))
        return gain.clip(1 / _GAIN, _GAIN).astype(np.float32)

    def differences(self, images: NDArray[np.floating]) -> Single:
        """All whitened differences of ``images``, (N, height, width), as rows."""
        centred = (images - images.mean((1, 2), keepdims=True)).astype(np.float32)
        rows, columns = (
            fft.dct(np.eye(n, dtype=np.float32), norm="ortho") for n in self.window.shape
        )
        white = rows @ ((rows.T @ centred @ columns) * self._gain) @ columns.T
        parts = [
            taps[1] - taps[0] if len(taps) == 2 else taps[0] + taps[2] - 2 * taps[1]
            for taps in _stencils(white)
        ]
        return np.hstack([part.reshape(len(images), -1) for part in parts])

    def standardised(self, images: NDArray[np.floating]) -> tuple[Single, Single]:
        """The differences that a lesion touches, and the factor that brings each to the law's scale."""
        every = self.differences(images)
        noise = np.stack(
            [np.sort(np.abs(every[:, ring]), 1)[:, len(ring) // 2] for ring in self._rings], 1
        )
        factor = 1 / np.sqrt(_CORE * noise**2 + np.float32(self.window.slice.step**2 / 2))
        return every[:, self._touched], factor[:, self._kind[self._touched]]

    def patterns(self, lesions: Array) -> Single:
        return self.differences(lesions)[:, self._touched]


def surprise(differences: Single) -> Single:
    """Minus the log likelihood of standardised differences, along the last axis. It uses them up."""
    np.square(differences, out=differences)
    differences += 1
    total: Single = np.log(differences, out=differences).sum(-1) / (4 * len(_ORDERS))
    return total


def _stencils(images: NDArray[np.floating]) -> Iterator[list[NDArray[np.floating]]]:
    """For each order and direction of difference, the views that it combines."""
    height, width = images.shape[-2:]
    for order in _ORDERS:
        for down, across in _DIRECTIONS:
            rows, columns = max(height - order * down, 0), max(width - order * abs(across), 0)
            left = order if across < 0 else 0
            yield [
                images[..., k * down :, left + k * across :][..., :rows, :columns]
                for k in range(order + 1)
            ]

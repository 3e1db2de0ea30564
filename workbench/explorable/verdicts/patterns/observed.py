"""The evidence's pixels around a region, and the camera that made them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from explorable.verdicts.patterns.jpeg import Rounding
from explorable.verdicts.patterns.typeface import Array

Quad = Array
"""Corners x, y from the top left of the text, clockwise."""

_TABLE = 2048
_PER_PIXEL = 32
"""A blur is tabulated in this many steps a pixel."""


def mapped(homography: Array, points: Array) -> Array:
    moved = points @ homography[:, :2].T + homography[:, 2]
    return moved[..., :2] / moved[..., 2:]


def corners(box: tuple[float, float, float, float]) -> Quad:
    x, y, width, height = box
    return np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], float)


@dataclass(frozen=True)
class Region:
    """A quadrilateral, with coordinates that start in its middle and count in its widths."""

    quad: Quad

    @cached_property
    def size(self) -> tuple[float, float]:
        """Width and height in evidence pixels."""
        top, right, bottom, left = np.hypot(*(np.roll(self.quad, -1, 0) - self.quad).T)
        return float(top + bottom) / 2, float(left + right) / 2

    @property
    def aspect(self) -> float:
        return self.size[1] / self.size[0]

    @cached_property
    def to_image(self) -> Array:
        unit = corners((-0.5, -self.aspect / 2, 1, self.aspect))
        rows = [
            row
            for (u, v), (x, y) in zip(unit, self.quad, strict=True)
            for row in ((u, v, 1, 0, 0, 0, -u * x, -v * x), (0, 0, 0, u, v, 1, -u * y, -v * y))
        ]
        return np.append(np.linalg.solve(rows, self.quad.ravel()), 1).reshape(3, 3)


@dataclass(frozen=True)
class Observed:
    """Brightness on a regular grid: one frame's pixels, sums of blocks of them, or many frames'."""

    values: Array
    corner: tuple[float, float]
    """x and y of the grid's corner, in evidence pixels."""
    region: Region
    kernel: Array
    """The camera's weights, with their middle on the pixel's."""
    fineness: int
    """How many of the kernel's taps make a pixel."""
    bound: NDArray[np.int8]
    """1 where the truth is at least the value, and -1 where it is at most that."""
    step: float = 1
    """The grid's spacing in evidence pixels."""
    noise: Array | None = None
    """The covariance of the values, up to a factor. None stands for independent noise."""
    rounding: Rounding | None = None
    """Known only for a JPEG's own pixels."""

    @property
    def block(self) -> float:
        """The side of what one value stands for, in evidence pixels."""
        return max(self.step, 1)

    @cached_property
    def positions(self) -> Array:
        """x and y of each value in evidence pixels, (rows, columns, 2)."""
        indices = np.moveaxis(np.indices(self.values.shape)[::-1], 0, -1)
        return np.asarray((indices + 0.5) * self.step + self.corner)

    @cached_property
    def points(self) -> Array:
        """The same in the region's coordinates."""
        return mapped(np.linalg.inv(self.region.to_image), self.positions)

    def pixel_size(self, points: Array) -> Array:
        """The extent of an evidence pixel along the region's axes, at ``points``."""
        to_image, nudges = self.region.to_image, 1e-4 * np.eye(2)
        moves = mapped(to_image, points[:, None] + nudges) - mapped(to_image, points)[:, None]
        return np.asarray(1e-4 / np.linalg.norm(moves, axis=2))

    def at(self, points: Array, order: int = 3, smoothing: float = 0) -> Array:
        """Interpolated at ``points`` of the region. It serves to find starts, never to judge."""
        values = ndimage.gaussian_filter(self.values, smoothing / self.step)
        grid = (mapped(self.region.to_image, points) - self.corner) / self.step - 0.5
        indices = np.moveaxis(grid[..., ::-1], -1, 0)
        return np.asarray(ndimage.map_coordinates(values, indices, order=order, mode="nearest"))

    def binned(self, factor: int) -> Self:
        """The means of blocks. The prediction is summed over the same blocks."""
        factor = min(factor, *self.values.shape)
        if factor == 1:
            return self
        rows, columns = (side // factor for side in self.values.shape)

        def means(values: NDArray[Any]) -> Array:
            cut = values[: rows * factor, : columns * factor]
            return np.asarray(cut.reshape(rows, factor, columns, factor, -1).mean((1, 3)))

        noise = self.noise
        if noise is not None:
            for _ in range(2):
                noise = means(noise.reshape(*self.values.shape, -1)).reshape(rows * columns, -1).T
        return replace(
            self,
            values=means(self.values)[..., 0],
            bound=means(self.bound)[..., 0].round().astype(np.int8),
            step=self.step * factor,
            noise=noise,
            rounding=None,
        )

    @cached_property
    def _spectra(self) -> Array:
        """The kernel along the region's axes as a sum of products: (axis x or y, term, frequency)."""
        kernel = self.kernel
        across, down = np.diff(self.region.quad[[1, 0, 3]], axis=0) * [[-1], [1]]
        axes = np.array([down[::-1] / np.hypot(*down), across[::-1] / np.hypot(*across)]).T
        if not np.allclose(axes, np.eye(2)):
            kernel = np.pad(kernel, max(kernel.shape) // 2)
            middle = (np.array(kernel.shape) - 1) / 2
            kernel = ndimage.affine_transform(kernel, axes, middle - axes @ middle)
        vertical, weights, horizontal = np.linalg.svd(kernel, full_matrices=False)
        terms = min(int((weights > 0.06 * weights[0]).sum()), 4)
        factors = horizontal[:terms], (vertical * weights).T[:terms]
        frequencies = np.fft.rfftfreq(_TABLE, self.block / _PER_PIXEL)
        # Each tap is a little square, and a value may be the mean of a block of pixels.
        count = round(self.block)
        members = (np.arange(count) - (count - 1) / 2) * self.block / count
        spread = np.cos(2 * np.pi * members[:, None] * frequencies).mean(0)
        spread *= np.sinc(frequencies / self.fineness)
        spectra = []
        for taps in factors:
            places = (np.arange(taps.shape[1]) - (taps.shape[1] - 1) / 2) / self.fineness
            spectra.append(taps @ np.exp(-2j * np.pi * places[:, None] * frequencies) * spread)
        total = float((spectra[0][:, 0] * spectra[1][:, 0]).real.sum())
        return np.asarray(np.array(spectra) / total**0.5)

    def optics(self, variances: Array) -> "Optics":
        """The camera with a further Gaussian blur along each axis, in blocks squared."""
        frequencies = np.fft.rfftfreq(_TABLE, 1 / _PER_PIXEL)
        exponent = -2 * np.pi**2 * variances[:, None, None] * frequencies**2
        # A negative variance sharpens, but only in the band that the pixels hold.
        gain = np.exp(np.minimum(exponent, 0.7))
        taps = np.fft.fftshift(np.fft.irfft(self._spectra * gain, _TABLE), -1)
        return Optics((taps.cumsum(-1) - taps / 2).astype(np.float32))


@dataclass(frozen=True)
class Optics:
    cumulative: Array
    """(axis, term, place)."""

    def weights(self, axis: int, edges: Array) -> Array:
        """How much pixels take of the strips between ``edges``: (term, pixel, strip).

        The edges are counted from each pixel's middle, in blocks.
        """
        index = (edges * _PER_PIXEL + (_TABLE / 2 + 0.5)).clip(0, _TABLE - 1).astype(np.intp)
        return np.asarray(np.diff(self.cumulative[axis].take(index, 1), axis=-1))

    @cached_property
    def reach(self) -> float:
        """How far a pixel sees along the text, in blocks."""
        mass = np.abs(np.diff(self.cumulative[0, 0])).cumsum()
        ends = np.searchsorted(mass, mass[-1] * np.array([0.004, 0.996]))
        return float(np.abs(ends - _TABLE / 2).max()) / _PER_PIXEL

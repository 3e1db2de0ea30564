"""Windows of a slice, in cells that suit a lesion's size."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage
from torch.nn import functional as F

from explorable.camera.kernels import FWHM
from explorable.tools.selection import Point
from explorable.tools.shapes import Shape, Spacing, draw
from explorable.verdicts.medical.slices import Array, Bins, Slice
from explorable_audit.box import Box

_SAMPLES = 3


@dataclass(frozen=True)
class Window:
    """A box of a slice, averaged into cells."""

    slice: Slice
    box: Box
    bins: Bins

    @property
    def shape(self) -> tuple[int, int]:
        return self.box.shape[0] // self.bins[0], self.box.shape[1] // self.bins[1]

    @property
    def cell(self) -> Spacing:
        return self.slice.spacing[0] * self.bins[0], self.slice.spacing[1] * self.bins[1]

    @cached_property
    def values(self) -> Array:
        return self.binned(self.slice.values[self.box.slices])

    def seen(self, outlines: Array, shape: Shape = "disc") -> Array:
        """Lesions through the camera. In cells of many pixels, only the width of its blur matters."""
        if min(self.bins) < _SAMPLES:
            return self.binned(self.slice.seen(outlines, self.box, shape))
        blurred = outlines.copy()
        blurred[:, 5] = np.hypot(outlines[:, 5], self.slice.blur / FWHM)
        y, x = (
            (first + (torch.arange(count * _SAMPLES) + 0.5) * size / _SAMPLES) * pitch
            for first, count, size, pitch in zip(
                self.box[:2], self.shape, self.bins, self.slice.spacing, strict=True
            )
        )
        sample = math.sqrt(math.prod(self.cell)) / _SAMPLES
        lesions = draw(torch.from_numpy(blurred).float(), x, y[:, None], sample, shape)
        return F.avg_pool2d(lesions, _SAMPLES).double().numpy()

    def binned(self, pixels: Array) -> Array:
        if self.bins == (1, 1):
            return pixels
        (rows, columns), (tall, wide) = self.shape, self.bins
        cells: Array = pixels.reshape(*pixels.shape[:-2], rows, tall, columns, wide).mean((-3, -1))
        return cells

    def distances(self, centre: Point) -> Array:
        """From ``centre`` to each cell, in cells."""
        (rows, columns), (tall, wide) = self.shape, self.bins
        y = np.arange(rows) + 0.5 + self.box.top / tall - centre[1] / self.cell[0]
        x = np.arange(columns) + 0.5 + self.box.left / wide - centre[0] / self.cell[1]
        return np.hypot(x, y[:, None])

    def others(self, reach: int, clear: float) -> NDArray[np.float32]:
        """Windows like this one, as rows: those within ``reach`` cells and not within ``clear``."""
        (rows, columns), (tall, wide) = self.shape, self.bins
        area = self.box.grown(reach * max(self.bins), self.slice.box)
        values = self.slice.values[area.slices] - self.values.mean()
        means = ndimage.uniform_filter(values, self.bins, np.float32)[tall // 2 :, wide // 2 :]
        means = means[: len(values) - tall + 1, : values.shape[1] - wide + 1]
        every = sliding_window_view(means, ((rows - 1) * tall + 1, (columns - 1) * wide + 1))
        down, across = (tall + 1) // 2, (wide + 1) // 2
        y = (np.arange(0, every.shape[0], down) + area.top - self.box.top) / tall
        x = (np.arange(0, every.shape[1], across) + area.left - self.box.left) / wide
        apart = np.maximum(np.abs(x), np.abs(y)[:, None])
        chosen = every[::down, ::across, ::tall, ::wide][(apart >= clear) & (apart <= reach)]
        windows: NDArray[np.float32] = chosen.reshape(len(chosen), rows * columns)
        return windows + np.float32(self.values.mean())

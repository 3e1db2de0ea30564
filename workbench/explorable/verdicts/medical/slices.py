"""A slice in millimetres and modality units, and windows of it that suit a lesion's size."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage
from torch.nn import functional as F

from explorable.camera import Camera, Operator, operator_for
from explorable.camera.choosing import UNDECLARED
from explorable.camera.kernels import FWHM
from explorable.display import padding
from explorable.engine.ground import Ground
from explorable.evidence.dicom.tables import Table
from explorable.tools.selection import Point
from explorable.tools.shapes import Shape, Spacing, draw
from explorable_audit.box import Box
from explorable_audit.camera import CameraRecord

Array = NDArray[np.float64]
Bins = tuple[int, int]
"""How many rows and columns of the evidence are averaged into one cell."""
_SAMPLES = 3
_SCANNER_MM = {"CT": (0.8, 1.6), "PT": (4.0, 7.0)}
"""How wide a sharp and a soft reconstruction show a point, at half height."""
_SCANNER_PIXELS = (2, 5)
"""Whatever the modality, scanners choose pixels that make the soft width about so many."""
_CONTEXT = 1024
"""How far from a place its slice is read, in evidence pixels."""


@dataclass(frozen=True)
class Slice:
    values: Array
    """In modality units. Colours are averaged."""
    camera: CameraRecord
    spacing: Spacing
    step: float = 1
    """One grey level, in modality units."""
    limits: tuple[float, float] = (-math.inf, math.inf)
    unit: str = "grey levels"
    corner: tuple[int, int] = (0, 0)
    """x and y of ``values`` in the stored evidence."""
    padded: NDArray[np.bool_] | bool = False
    modality: str | None = None

    @classmethod
    def of(cls, ground: Ground, box: Box, spacing: Spacing) -> Self:
        display, stored = ground.frame.display, ground.evidence.read(box)[..., : ground.colours]
        grey, ends = stored.mean(2, dtype=np.float64), ground.levels.limits or (-math.inf, math.inf)
        if table := Table.of(ground.frame.facts):
            values, (low, high) = table.apply(grey), sorted(table.apply(ends).tolist())
            step = max(
                float(np.median(np.abs(table.apply(grey + 0.5) - table.apply(grey - 0.5)))), 1
            )
            unit = "HU" if ground.frame.facts.get("RescaleType") == "HU" else ""
        else:
            values, unit = display.slope * grey + display.intercept, display.unit
            low, high = sorted(display.slope * end + display.intercept for end in ends)
            step = abs(display.slope) * ground.levels.step
        rescaled = table or (display.slope, display.intercept) != (1, 0)
        return cls(
            values,
            ground.camera,
            spacing,
            step,
            (low, high),
            unit or ("rescaled units" if rescaled else cls.unit),
            (box.left, box.top),
            padding(stored, ground.frame.facts),
            ground.record.modality,
        )

    @classmethod
    def around(cls, ground: Ground, point: Point, spacing: Spacing) -> tuple[Self, Point]:
        """The evidence around ``point``, and where that is in millimetres from the part's corner."""
        x, y = point
        box = Box(int(y), int(x), int(y), int(x)).grown(_CONTEXT, ground.box)
        place = (x - box.left) * spacing[1], (y - box.top) * spacing[0]
        return cls.of(ground, box, spacing), place

    def unmeasured(self, box: Box) -> NDArray[np.bool_]:
        """Where a pixel is padding, or is clipped and so only a bound."""
        values, (low, high) = self.values[box.slices], self.limits
        padded = np.broadcast_to(self.padded, self.values.shape)[box.slices]
        unmeasured: NDArray[np.bool_] = (values <= low) | (values >= high) | padded
        return unmeasured

    @property
    def box(self) -> Box:
        return Box.of(self.values.shape)

    @property
    def pixel(self) -> float:
        """The side of a square with a pixel's area."""
        return math.sqrt(self.spacing[0] * self.spacing[1])

    @cached_property
    def blur(self) -> float:
        """The camera's full width at half height beyond what any sampling has, in millimetres."""
        if not self.camera.local:
            return 0
        kernel, variances = self.camera.kernel, []
        for taps in (kernel.sum(0), kernel.sum(1)):
            places = np.arange(len(taps)) / self.camera.scale
            variances.append(taps @ (places - taps @ places) ** 2)
        return FWHM * math.sqrt(max(np.mean(variances) - 1 / 6, 0)) * self.pixel

    @cached_property
    def scanner_blurs(self) -> tuple[float, float]:
        """With no camera declared, the least and most that a scanner may have blurred, in mm."""
        if not self.camera.basis.startswith(UNDECLARED):
            return 0, 0
        sharp, soft = _SCANNER_MM.get(self.modality or "", (0, 0))
        least, most = (pixels * self.pixel for pixels in _SCANNER_PIXELS)
        return min(sharp, least), min(max(soft, least), most)

    def softened(self) -> Self:
        """The same values, taken to have come through the wider of `scanner_blurs`."""
        sigma = self.scanner_blurs[1] / self.pixel / FWHM
        return replace(self, camera=Camera.gaussian(self.camera.scale, round(sigma, 2)))

    def operator(self, box: Box) -> Operator:
        return operator_for(self.camera.on_window, box.shape)

    def bins(self, cell: float) -> Bins:
        """The most pixels that make a cell of at most ``cell`` millimetres a side."""
        rows, columns = (max(1, int(cell / pitch)) for pitch in self.spacing)
        return rows, columns

    def window(self, centre: Point, cells: tuple[int, ...], bins: Bins) -> "Window":
        """So many cells around ``centre``, moved and cut as far as the image's edges ask."""
        starts, ends = [], []
        for place, pitch, count, size, length in zip(
            centre[::-1], self.spacing, cells, bins, self.values.shape, strict=True
        ):
            extent = min(count, length // size) * size
            starts.append(min(max(round(place / pitch - extent / 2), 0), length - extent))
            ends.append(starts[-1] + extent)
        return Window(self, Box(*starts, *ends), bins)

    def drawn(self, outlines: Array, box: Box, shape: Shape = "disc") -> torch.Tensor:
        """Lesions of contrast 1 in the output pixels of ``box``. See `draw` for ``outlines``."""
        scale, (height, width) = self.camera.scale, self.spacing
        fine = box.finer(scale)
        x = (torch.arange(fine.left, fine.right) + 0.5) * (width / scale)
        y = (torch.arange(fine.top, fine.bottom)[:, None] + 0.5) * (height / scale)
        return draw(torch.from_numpy(outlines).float(), x, y, self.pixel / scale, shape)

    def seen(self, outlines: Array, box: Box, shape: Shape = "disc") -> Array:
        """What the camera records of them in ``box``, (N, height, width)."""
        operator = self.operator(box)
        batch = max(1, 2**18 // box.finer(self.camera.scale).area)
        parts = (outlines[first : first + batch] for first in range(0, len(outlines), batch))
        seen = [operator.forward(self.drawn(part, box, shape)) for part in parts]
        return torch.cat(seen).double().numpy()

    def minus(self, change: Array, box: Box) -> Self:
        values = self.values.copy()
        values[box.slices] -= change
        return replace(self, values=values)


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

"""A slice in millimetres and modality units."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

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

    def box_at(self, centre: Point, cells: tuple[int, ...], bins: Bins = (1, 1)) -> Box:
        """So many cells around ``centre``, moved and cut as far as the image's edges ask."""
        starts, ends = [], []
        for place, pitch, count, size, length in zip(
            centre[::-1], self.spacing, cells, bins, self.values.shape, strict=True
        ):
            extent = min(count, length // size) * size
            starts.append(min(max(round(place / pitch - extent / 2), 0), length - extent))
            ends.append(starts[-1] + extent)
        return Box(*starts, *ends)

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

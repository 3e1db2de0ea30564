"""One frame of evidence with its camera: the ground that every variant of it stands on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from explorable.camera.constraints import Constraints, constraints_for
from explorable.camera.operator import Operator, operator_for
from explorable.camera.settle import settle
from explorable.evidence.decoded import colour_channels
from explorable_audit.arrays import Pixels, TiledArray
from explorable_audit.box import Box
from explorable_audit.errors import InputError
from explorable_audit.inspection import checker_for
from explorable_audit.store import Store

_SHALLOW = 4096


def find_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
        torch.zeros(1, dtype=torch.float64, device=device).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError):
        raise InputError(
            f"the device {name!r} is not available here, or lacks float64; use --device cpu"
        ) from None
    return device


class Ground:
    """Converts between stored values, grey levels, and the 0..1 that models and tools work in."""

    def __init__(self, store: Store, frame: int, device: torch.device) -> None:
        opened = store.history.opened
        self.checker, self.device = checker_for(store, frame), device
        self.camera, self.levels = opened.camera, opened.evidence.levels
        self.evidence, self.record = self.checker.evidence, opened.evidence
        self.frame = opened.evidence.frames[frame]
        self.box, self.scale = self.evidence.box, opened.camera.scale
        self.colours = colour_channels(self.evidence.shape[2])
        low, high = self.frame.span
        self.grey_level = self.levels.step / (high - low)
        """One grey level in the working range."""
        self._black = low / self.levels.step
        # In float32, long sums and Fourier transforms are off by too much of a 16-bit level.
        small = max(abs(low), abs(high)) < _SHALLOW * self.levels.step
        short = self.evidence.dtype.itemsize <= 2 and (small or self.camera.axis_taps)
        self._precision = torch.float32 if short else torch.float64

    @property
    def slack(self) -> int:
        """How far beyond a change pixels may move to keep the image consistent."""
        return min(2 * self.camera.reach, 6)

    @property
    def tolerance(self) -> float:
        """The declared tolerance, in the working range."""
        return self.checker.tolerance * self.grey_level

    def operator(self, window: Box) -> Operator:
        """The camera on ``window`` as if that were the image, which is exact away from its edges.

        Under k-space it is exact only for the whole image.
        """
        camera = self.camera if window == self.box else self.camera.on_window
        return operator_for(camera, window.shape)

    def in_levels(self, pixels: Pixels) -> Tensor:
        """Stored values as (channels, height, width), in grey levels."""
        planes = pixels.transpose(2, 0, 1).astype(f"f{self._precision.itemsize}", order="C")
        return torch.from_numpy(planes).to(self.device).div_(self.levels.step)

    def to_stored(self, image: Tensor) -> Pixels:
        stored = image if self.levels.limits else image * self.levels.step
        return stored.cpu().numpy().transpose(1, 2, 0).astype(self.evidence.dtype)

    def to_unit(self, levels: Tensor) -> Tensor:
        return ((levels - self._black) * self.grey_level).float()

    def from_unit(self, image: Tensor) -> Tensor:
        return image.to(self._precision).div(self.grey_level).add_(self._black)

    def read(self, array: TiledArray, box: Box) -> Tensor:
        """The colours of a stored image as (1, colours, height, width), in the working range."""
        return self.to_unit(self.in_levels(array.read(box)[..., : self.colours]))[None]

    def observed(self, box: Box) -> Tensor:
        return self.read(self.evidence, box)

    def shown_to_unit(self, values: Sequence[float]) -> list[float]:
        """Values as a user reads them (HU in a CT) in the working range."""
        display, (low, high) = self.frame.display, self.frame.span
        return [((v - display.intercept) / display.slope - low) / (high - low) for v in values]

    def constraints(self, box: Box) -> Constraints:
        evidence = self.in_levels(self.evidence.read(box))
        return constraints_for(evidence, self.camera, self.levels.limits, self.checker.tolerance)

    def settle(self, image: Tensor, constraints: Constraints, **options: Any) -> tuple[Tensor, int]:
        return settle(image, constraints, whole=bool(self.levels.limits), **options)

    def blank_pixels(self) -> TiledArray:
        shape = (*self.box.finer(self.scale).shape, self.evidence.shape[2])
        return TiledArray.zeros(shape, self.evidence.dtype)

    def blank_controls(self) -> tuple[TiledArray, TiledArray]:
        """Neutral z, and T = 0."""
        fine = self.box.finer(self.scale).shape
        return TiledArray.zeros((*fine, 3), np.float16), TiledArray.zeros(
            (*self.box.shape, 1), np.float16
        )

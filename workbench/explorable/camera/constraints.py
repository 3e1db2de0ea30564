"""What a variant must satisfy. Tensors are (channels, height, width), in grey levels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor

from explorable.camera.operator import Operator, operator_for
from explorable_audit.box import Box
from explorable_audit.camera import CameraRecord

LIMIT = 0.48
"""The largest error accepted: short of a half by more than float32 can be off at 16 bits."""
_KSPACE_LIMIT = 0.42
"""Rounding an edit's pixels stirs every sample of a k-space camera a little, so leave room."""


class Linear(Protocol):
    def forward(self, image: Tensor, /) -> Tensor: ...
    def adjoint(self, samples: Tensor, /) -> Tensor: ...


@dataclass(frozen=True)
class Bounded:
    """Bounds on pixels, and on what a linear map makes of them. Equal bounds freeze a pixel."""

    operator: Linear
    low: Tensor
    high: Tensor
    sample_low: Tensor
    sample_high: Tensor
    """The values that count as the evidence: one, a tolerated range, or all beyond saturation."""
    step: float
    """One over the square of the map's norm: the longest safe step along a gradient."""
    limit: float
    """The largest error that a search aims to leave."""

    def excess(self, samples: Tensor, band: float) -> Tensor:
        """By how much ``samples`` lie further than ``band`` from the evidence."""
        return samples - samples.clamp(self.sample_low - band, self.sample_high + band)

    def failing(self, image: Tensor) -> int:
        """How many samples of the evidence ``image`` does not safely give back."""
        return int(self.excess(self.operator.forward(image), LIMIT + 0.01).count_nonzero())

    @cached_property
    def even(self) -> tuple[float, float] | None:
        """The bounds of every pixel, if they are all the same."""
        if any(self.low.stride()) or any(self.high.stride()):
            return None
        return float(self.low[0, 0, 0]), float(self.high[0, 0, 0])

    def clamp_(self, image: Tensor) -> Tensor:
        return image.clamp_(*self.even) if self.even else image.clamp_(self.low, self.high)


@dataclass(frozen=True)
class Constraints(Bounded):
    """`Bounded` for a camera, on the whole image or on a window of it."""

    operator: Operator

    @property
    def camera(self) -> CameraRecord:
        return self.operator.camera

    @property
    def box(self) -> Box:
        return Box.of(self.sample_low.shape[1:])

    def around(self, free: Box, image: Tensor) -> tuple["Constraints", Box]:
        """The same problem with all but ``free`` frozen as in ``image``, on the window it needs."""
        if not self.camera.local:
            return self._only(free, image), free
        scale, reach = self.camera.scale, self.camera.reach
        affected, window = free.grown(reach, self.box), free.grown(2 * reach, self.box)
        fine, inner = window.finer(scale).slices, free.finer(scale)
        pixel_bounds = [image[:, *fine].clone() for _ in range(2)]
        for bound, old in zip(pixel_bounds, (self.low, self.high), strict=True):
            bound[:, *inner.within(window.finer(scale))] = old[:, *inner.slices]
        # Further out, the window's mirrored edge is not the image's, and nothing can change anyway.
        sample_bounds = [
            image.new_full((len(image), *window.shape), s * torch.inf) for s in (-1, 1)
        ]
        for bound, old in zip(sample_bounds, (self.sample_low, self.sample_high), strict=True):
            bound[:, *affected.within(window)] = old[:, *affected.slices]
        operator = operator_for(self.camera, window.shape)
        (low, high), (below, above) = pixel_bounds, sample_bounds
        return Constraints(operator, low, high, below, above, self.step, self.limit), window

    def _only(self, free: Box, image: Tensor) -> "Constraints":
        """Every sample still counts, less what the frozen pixels give it."""
        operator, inner = Operator(self.camera, self.box.shape, free), free.finer(self.camera.scale)
        frozen = self.operator.forward(image) - operator.forward(image[:, *inner.slices])
        low, high = (bound[:, *inner.slices].clone() for bound in (self.low, self.high))
        below, above = self.sample_low - frozen, self.sample_high - frozen
        return Constraints(operator, low, high, below, above, self.step, self.limit)


def constraints_for(
    evidence: Tensor, camera: CameraRecord, limits: tuple[int, int] | None, tolerance: int
) -> Constraints:
    low, high = limits or (-torch.inf, torch.inf)
    channels, height, width = evidence.shape
    shape = (channels, height * camera.scale, width * camera.scale)
    operator = operator_for(camera, (height, width))
    below, above = evidence - tolerance, evidence + tolerance
    return Constraints(
        operator,
        evidence.new_tensor(low).expand(shape),
        evidence.new_tensor(high).expand(shape),
        below.masked_fill(below <= low, -torch.inf),
        above.masked_fill(above >= high, torch.inf),
        1 / operator.typical.peak,
        LIMIT if camera.local else _KSPACE_LIMIT,
    )

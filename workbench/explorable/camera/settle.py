"""From a float image to stored values that give the evidence back (rule 1).

The CEM's output is neither in range nor rounded, and clipping it breaks consistency by tens of
levels. Two searches mend that. `_fit` finds an in-range image whose downsampling lies in a band
around the evidence, narrower than half a level. `_round` then nudges the float image until its
*rounded* pixels give the evidence too. Both narrow down to the places that still fail.

Tensors are (channels, height, width), in grey levels.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from explorable.camera.operator import Operator, operator_for
from explorable_audit.box import Box
from explorable_audit.camera import CameraRecord

_LIMIT = 0.485
"""The largest error accepted: short of a half by more than float32 can be off at 16 bits."""
_ROUNDS = 1500
_NARROW_AT = (2, 6, 14, 30, 62, 126)
_CELL = 8


@dataclass(frozen=True)
class Constraints:
    """Bounds on the pixels, and on what the camera makes of them. Equal bounds freeze a pixel."""

    camera: CameraRecord
    low: Tensor
    high: Tensor
    sample_low: Tensor
    sample_high: Tensor
    """The values that count as the evidence: one, a tolerated range, or all beyond saturation."""

    @property
    def box(self) -> Box:
        return Box.of(self.sample_low.shape[1:])

    @property
    def operator(self) -> Operator:
        return operator_for(self.camera, self.box.shape)

    def excess(self, samples: Tensor, band: float) -> Tensor:
        """By how much ``samples`` lie further than ``band`` from the evidence."""
        return samples - samples.clamp(self.sample_low - band, self.sample_high + band)

    def failing(self, image: Tensor) -> int:
        """How many samples of the evidence ``image`` does not safely give back."""
        return int(self.excess(self.operator.forward(image), _LIMIT + 0.005).count_nonzero())

    def around(self, free: Box, image: Tensor) -> tuple["Constraints", Box]:
        """The same problem with all but ``free`` frozen as in ``image``, on the window it needs."""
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
        return Constraints(self.camera, *pixel_bounds, *sample_bounds), window


def constraints_for(
    evidence: Tensor, camera: CameraRecord, limits: tuple[int, int] | None, tolerance: int
) -> Constraints:
    low, high = limits or (-torch.inf, torch.inf)
    channels, height, width = evidence.shape
    shape = (channels, height * camera.scale, width * camera.scale)
    below, above = evidence - tolerance, evidence + tolerance
    return Constraints(
        camera,
        evidence.new_tensor(low).expand(shape),
        evidence.new_tensor(high).expand(shape),
        below.masked_fill(below <= low, -torch.inf),
        above.masked_fill(above >= high, torch.inf),
    )


def settle(
    image: Tensor, constraints: Constraints, *, whole: bool, start: Tensor | None = None
) -> tuple[Tensor, int]:
    """The image near ``image`` that meets ``constraints``, and how many samples it still fails.

    ``whole`` asks for whole numbers. ``start`` is a settled image that ``image`` is an edit of:
    its own errors are left as they are, so that pixels far from the edit need not move.
    """
    operator = constraints.operator
    rounding_noise = 12**-0.5 * float(np.linalg.norm(constraints.camera.kernel))
    narrow = min(max(0.45 - 2 * rounding_noise, 0.15), 0.4)
    image = image.clamp(constraints.low, constraints.high)
    for band in (narrow, 0.46):
        low, high = constraints.sample_low - band, constraints.sample_high + band
        if start is not None:
            known = operator.forward(start)
            kept = constraints.excess(known, 0.5) == 0
            low, high = low.minimum(known).where(kept, low), high.maximum(known).where(kept, high)
        aim = replace(constraints, sample_low=low, sample_high=high)
        if _search(_fit, image, aim, slack=(_LIMIT - band) / 2):
            break
    if whole:
        _search(_round, image, constraints, slack=_LIMIT)
        image = image.round_()
    return image, constraints.failing(image)


Method = Callable[[Tensor, Constraints], Iterator[Tensor]]
"""Improves an image in place, yielding before each round what the camera makes of it."""


def _search(method: Method, image: Tensor, constraints: Constraints, slack: float) -> bool:
    """Run ``method`` until every sample is within ``slack`` of its bounds, or progress stops."""
    rounds, best, best_at, tried = method(image, constraints), torch.inf, 0, 0
    for count in range(_ROUNDS):
        excess = constraints.excess(next(rounds), slack).abs_()
        total = float(excess.sum())
        if total == 0:
            return True
        if total < 0.97 * best:
            best, best_at = total, count
        elif count - best_at > 30:
            break
        if count in _NARROW_AT and tried < 2 and (boxes := _clusters(excess, constraints)):
            for box in boxes:
                local, window = constraints.around(box, image)
                part = image[:, *window.finer(constraints.camera.scale).slices]
                worked = part.clone()
                _search(method, worked, local, slack)
                part.copy_(worked)
            rounds, tried = method(image, constraints), tried + 1
    return False


def _clusters(excess: Tensor, constraints: Constraints) -> list[Box]:
    """Boxes around the failing samples, if working on those alone would be cheaper."""
    whole, camera = constraints.box, constraints.camera
    margin = camera.reach + 2
    # A round on a tiny window still costs as much as this many evidence pixels would.
    overhead = 40_000 // (len(excess) * camera.scale**2)
    if whole.area < 3 * overhead:
        return []
    cells = torch.nn.functional.max_pool2d(excess.amax(0)[None], _CELL, ceil_mode=True)[0] > 0
    found = ndimage.find_objects(ndimage.label(cells.cpu().numpy(), np.ones((3, 3)))[0])
    boxes = [
        Box(y.start, x.start, y.stop, x.stop).finer(_CELL).grown(margin, whole) for y, x in found
    ]
    cost = sum(box.grown(2 * camera.reach, whole).area + overhead for box in boxes)
    return boxes if cost < 0.6 * whole.area else []


def _damping(camera: CameraRecord, share: float) -> float:
    """``share`` of H H^T's response to a constant."""
    return share / camera.scale**2


def _fit(image: Tensor, constraints: Constraints) -> Iterator[Tensor]:
    """Accelerated projected gradients (FISTA) on |H x - w|^2, with x and w each within bounds.

    The norm is that of (H H^T + damping)^-1, which makes a step the CEM's projection for a narrow
    kernel, and lets w absorb what a wide kernel could only reach by amplifying noise.
    """
    operator, damping = constraints.operator, _damping(constraints.camera, 0.02)
    seen = operator.forward(image)
    yield seen
    aim = seen.clamp(constraints.sample_low, constraints.sample_high)
    ahead, ahead_aim, ahead_seen = image.clone(), aim, seen
    for count in range(_ROUNDS):
        pull = operator.gram.damped(ahead_aim - ahead_seen, damping)
        moved = operator.adjoint(pull).add_(ahead).clamp_(constraints.low, constraints.high)
        moved_aim = (ahead_aim - damping * pull).clamp_(
            constraints.sample_low, constraints.sample_high
        )
        moved_seen = operator.forward(moved)
        stride = 1 + count / (count + 3)
        torch.lerp(image, moved, stride, out=ahead)
        ahead_aim, ahead_seen = aim.lerp(moved_aim, stride), seen.lerp(moved_seen, stride)
        image.copy_(moved)
        aim, seen = moved_aim, moved_seen
        yield seen


def _round(image: Tensor, constraints: Constraints) -> Iterator[Tensor]:
    """Feed each failing sample's error back into the float image.

    The pixels nearest to a rounding threshold cross it first, so few move, and by one level.
    """
    operator, damping = constraints.operator, _damping(constraints.camera, 0.3)
    while True:
        seen = operator.forward(image.round())
        yield seen
        failing = constraints.excess(seen, _LIMIT) != 0
        push = operator.gram.damped(constraints.excess(seen, 0.3) * failing, damping)
        image.sub_(operator.adjoint(push)).clamp_(constraints.low, constraints.high)

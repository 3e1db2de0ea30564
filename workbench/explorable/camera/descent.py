"""The rounds that move an image towards its bounds. `settle` decides where, and for how long."""

import itertools
from collections.abc import Callable, Iterator
from itertools import count

import torch
from torch import Tensor

from explorable.camera.constraints import Bounded
from explorable.camera.operator import Operator

Method = Callable[[Tensor, Bounded], Iterator[Tensor]]
"""Improves an image in place, yielding before each round what the camera makes of it."""

_CYCLING = 24
_FIT_DAMPING, _ROUND_DAMPING = 0.02, 0.3
"""As shares of H H^T's response to a constant."""


def fit(image: Tensor, constraints: Bounded) -> Iterator[Tensor]:
    """Accelerated projected gradients (FISTA) on |H x - w|^2, with x and w each within bounds.

    For a narrow kernel w is simply the nearest value allowed. For a wide one the norm is that of
    (H H^T + damping)^-1, and w absorbs what could only be reached by amplifying noise.
    """
    operator, bounds = constraints.operator, (constraints.sample_low, constraints.sample_high)
    seen = ahead_seen = operator.forward(image)
    yield seen
    ahead, wide = image.clone(), _wide(constraints)
    aim = ahead_aim = seen.clamp(*bounds)
    for done in count():
        stride = 1 + done / (done + 3)
        if not wide:
            pull = ahead_seen.clamp(*bounds).sub_(ahead_seen).mul_(constraints.step)
        else:
            pull, damping = _undone(wide, ahead_aim - ahead_seen, _FIT_DAMPING)
            moved_aim = (ahead_aim - damping * pull).clamp_(*bounds)
            aim, ahead_aim = moved_aim, aim.lerp(moved_aim, stride)
        moved = constraints.clamp_(operator.adjoint(pull).add_(ahead))
        moved_seen = operator.forward(moved)
        torch.lerp(image, moved, stride, out=ahead)
        seen, ahead_seen = moved_seen, seen.lerp(moved_seen, stride)
        image.copy_(moved)
        yield seen


def nudge(image: Tensor, constraints: Bounded) -> Iterator[Tensor]:
    """Feed the error of each sample that the *rounded* image fails back into the float image.

    The pixels nearest to a rounding threshold cross it first, so few move, and by one level.
    """
    operator, wide = constraints.operator, _wide(constraints)
    for done in itertools.count():
        seen = operator.forward(image.round())
        yield seen
        error = constraints.excess(seen, 0.3) * (constraints.excess(seen, constraints.limit) != 0)
        push = _undone(wide, error, _ROUND_DAMPING)[0] if wide else error * constraints.step
        change = operator.adjoint(push)
        if done >= _CYCLING:
            # Pixels with equal fractions would cross together, and back, for ever.
            places = torch.arange(image.numel(), device=image.device).view(image.shape)
            change *= 0.5 + places % 7 / 6
        constraints.clamp_(image.sub_(change))


def _wide(constraints: Bounded) -> Operator | None:
    """The operator, if it has a preconditioner and needs one."""
    operator = constraints.operator
    if isinstance(operator, Operator) and not operator.typical.benign:
        return operator
    return None


def _undone(operator: Operator, error: Tensor, share: float) -> tuple[Tensor, float]:
    """``error`` through the damped inverse of H H^T, and the damping."""
    damping = share / operator.camera.scale**2
    return operator.gram.preconditioned(error, damping), damping

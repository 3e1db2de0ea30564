"""The CEM with pixels frozen: a change that the camera cannot see and that stays inside a mask."""

import torch
from torch import Tensor

from explorable.camera.operator import Operator, operator_for

_STEPS = 400


def confine(change: Tensor, movable: Tensor, operator: Operator, accuracy: float) -> Tensor:
    """The image nearest ``change`` that is zero outside ``movable`` and downsamples to zero.

    Conjugate gradients on H M H^T. Evidence pixels beside the mask see only the kernel's faint
    tails, so each equation is scaled by its own weight.
    """
    mask = movable.double()
    image = change.double() * mask
    residual = operator.forward(image)
    weight = _squared(operator).forward(mask)
    scaling = torch.where(weight > 1e-14, 1 / weight, 0)
    direction, previous = torch.zeros_like(residual), 1.0
    for _ in range(_STEPS):
        if residual.abs().max() <= accuracy:
            break
        current = float((residual.square() * scaling).sum())
        direction = residual * scaling + current / previous * direction
        spread = operator.adjoint(direction).mul_(mask)
        step = current / (float(spread.square().sum()) + 1e-300)
        image.sub_(spread, alpha=step)
        residual.sub_(operator.forward(spread), alpha=step)
        previous = current or 1.0
    return image.to(change.dtype)


def _squared(operator: Operator) -> Operator:
    camera = operator.camera
    field = "axis_taps" if camera.axis_taps else "taps"
    squares = tuple(tuple(tap * tap for tap in row) for row in getattr(camera, field))
    return operator_for(camera.model_copy(update={field: squares}), operator.shape)

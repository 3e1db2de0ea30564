"""The CEM with pixels frozen: a change that the camera cannot see and that stays inside a mask."""

from functools import partial

import torch
from torch import Tensor

from explorable.camera.gram import Map, conjugate_gradients
from explorable.camera.operator import Operator, operator_for

_STEPS = 400


def confine(change: Tensor, movable: Tensor, operator: Operator, accuracy: float) -> Tensor:
    """The image nearest ``change`` that is zero outside ``movable`` and downsamples to zero.

    Conjugate gradients on H M H^T. Evidence pixels beside the mask see only the kernel's faint
    tails, so each equation is scaled by its own weight. Under k-space the operator is that of the
    mask's box, and its own inverse does that job.
    """
    mask = movable.double()
    image = change.double() * mask
    seen = operator.forward(image)
    precondition: Map
    if operator.camera.local:
        weight = _squared(operator).forward(mask)
        precondition = torch.where(weight > 1e-12, 1 / weight, 0).mul
    else:
        # What is left of a change is at most its size times the root of the damping.
        damping = (accuracy / (float(image.abs().max()) + accuracy) / operator.camera.scale) ** 2
        precondition = partial(operator.gram.damped, damping=max(damping, 1e-13))

    def gram(samples: Tensor) -> Tensor:
        return operator.forward(operator.adjoint(samples).mul_(mask))

    excess = conjugate_gradients(gram, precondition, seen, accuracy, _STEPS)
    return image.sub_(operator.adjoint(excess).mul_(mask)).to(change.dtype)


def _squared(operator: Operator) -> Operator:
    camera = operator.camera
    field = "axis_taps" if camera.axis_taps else "taps"
    squares = tuple(tuple(tap * tap for tap in row) for row in getattr(camera, field))
    return operator_for(camera.model_copy(update={field: squares}), operator.shape)

"""The one optimiser that every tool shares: projected gradients on z.

Step lengths follow Barzilai and Borwein, so they suit a faint texture and a bold imprint alike,
with no learning rate. The CEM is inside the loop, so every image on the way is consistent.
"""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from explorable.engine.scene import Controls, Objective, Scene

_LONGEST = 0.6
"""The most that z, which runs from -1 to 1, may move in one step."""
_PRIOR = 0.006


def optimise(
    scene: Scene, start: Controls, objective: Objective | None, steps: int, *, coarse: bool = False
) -> Iterator[tuple[float, Controls, Tensor]]:
    """Yield the share of the work done, and the best controls so far with their images."""
    best = replace(start, z=_storable(start.z), style=start.style.half().float())
    if objective is None:
        yield 1.0, best, scene.render(best)
        return
    loss_of = _regularised(scene, objective, len(start.z))
    free = ((scene.region.cells if coarse else scene.region.mask) > 0).float()
    z, length, losses = best.z, 0.0, list[float]()
    previous: tuple[Tensor, Tensor] | None = None
    for step in range(steps):
        with torch.enable_grad():
            tried = z.detach().requires_grad_()
            image = scene.render(replace(best, z=tried))
            loss = loss_of(image)
            (gradient,) = torch.autograd.grad(loss, tried)
        if coarse:
            gradient = F.interpolate(F.avg_pool2d(gradient, scene.scale) * free, None, scene.scale)
        else:
            gradient *= free
        value = float(loss.detach())
        if not losses or value < min(losses):
            best, best_image, best_gradient = replace(best, z=z), image.detach(), gradient
        yield (step + 1) / steps, best, best_image
        if previous is None:
            length = 0.5 * value / (float(gradient.square().sum()) + 1e-30)
        elif not value < 1.2 * max(losses[-4:]):
            z, gradient, value, length = best.z, best_gradient, min(losses), length / 4
        else:
            moved, turned = (z - previous[0]).flatten(), (gradient - previous[1]).flatten()
            curvature = float(moved @ turned)
            length = curvature / float(turned @ turned) if curvature > 0 else 2 * length
        losses.append(value)
        steepest = max(abs(float(end)) for end in gradient.aminmax())
        stalled = step > 8 and min(losses[:-6]) - min(losses) < 1e-3 * losses[0]
        if stalled or not steepest > 0:
            return
        length = min(length, _LONGEST / steepest)
        previous, z = (z, gradient), _storable(z.add(gradient, alpha=-length))


def _storable(z: Tensor) -> Tensor:
    return z.clamp(-1, 1).half().float()


def _regularised(scene: Scene, objective: Objective, count: int) -> Objective:
    """The objective relative to its value now, plus the range loss and model ``none``'s prior."""
    current = scene.current
    unit = max(float(objective(current.expand(count, -1, -1, -1))), 1e-14)
    roughness = max(float(_variation(current)), 0.03)
    # Leaving the range costs as much as missing an aim of this size would.
    room = max(unit, 0.01 * float(current.var()) if current.numel() > 1 else 0, 1e-6)

    def loss(image: Tensor) -> Tensor:
        total, (low, high) = objective(image) / unit, image.detach().aminmax()
        if low < scene.limits[0] or high > scene.limits[1]:
            total = total + F.mse_loss(image, image.detach().clamp(*scene.limits)) / room
        return total if scene.learned else total + _PRIOR * _variation(image) / roughness

    return loss


def _variation(image: Tensor) -> Tensor:
    return sum(
        ((image.diff(dim=d).square() + 1e-5).sqrt().mean() for d in (2, 3)), image.new_zeros(())
    )

"""Muon for hidden convolutions and Adam for the rest, in a form that a CUDA graph can hold.

torch's own Muon takes 2-D parameters only, one at a time.
"""

from collections import defaultdict

import torch
from torch import Tensor, nn

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Optimiser(nn.Module):
    """All of its state is in buffers, so it is saved like any module.

    ``pace`` is a scalar tensor that the training loop lowers from 1 to 0.
    """

    def __init__(
        self, module: nn.Module, pace: Tensor, *, rate: float, momentum: float = 0.95
    ) -> None:
        super().__init__()
        self._pace, self._rate, self._momentum = pace, rate, momentum
        shapes: dict[torch.Size, list[Tensor]] = defaultdict(list)
        self._others: list[Tensor] = []
        for weight in module.parameters():
            hidden = weight.ndim == 4 and min(weight.shape[:2]) >= 12
            (shapes[weight.shape] if hidden else self._others).append(weight)
        self._groups = list(shapes.values())
        for index, group in enumerate(self._groups):
            self.register_buffer(
                f"velocity{index}", torch.zeros_like(torch.stack(group).flatten(2))
            )
        size = sum(weight.numel() for weight in self._others)
        self.moments = nn.Buffer(torch.zeros(2, size, device=pace.device))

    def descend(self, loss: Tensor) -> None:
        """Take one step down ``loss``."""
        weights = [weight for group in [*self._groups, self._others] for weight in group]
        gradients = iter(torch.autograd.grad(loss, weights, materialize_grads=True))
        rate = self._rate * self._pace
        with torch.no_grad():
            for index, group in enumerate(self._groups):
                gradient = torch.stack([next(gradients) for _ in group]).flatten(2).nan_to_num()
                velocity = self.get_buffer(f"velocity{index}").lerp_(gradient, 1 - self._momentum)
                step = _orthogonalise(gradient.lerp(velocity, self._momentum))
                step = step.view(-1, *group[0].shape) + 0.02 * torch.stack(group)
                torch._foreach_sub_(group, list(step * rate))
            gradient = torch.cat([g.flatten() for g in gradients]).nan_to_num()
            mean = self.moments[0].lerp_(gradient, 1 - min(self._momentum, 0.9))
            square = self.moments[1].lerp_(gradient.square(), 0.01)
            step = mean / (square.sqrt() + 1e-12) * (0.2 * rate)
            parts = step.split([weight.numel() for weight in self._others])
            torch._foreach_sub_(
                self._others, [p.view(w.shape) for p, w in zip(parts, self._others, strict=True)]
            )


def _orthogonalise(matrices: Tensor) -> Tensor:
    a, b, c = _NEWTON_SCHULZ
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return (x.mT if tall else x).float().contiguous()

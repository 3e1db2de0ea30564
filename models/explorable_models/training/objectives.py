"""What the controls ask for: FxSR's weights for a style T, and the structure tensor for a z."""

import torch
from torch import Tensor

from explorable_models.descriptor import Objective


def style_weights(objective: Objective, t: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """FxSR's w_rec and w_adv, each (N,), and the weights of VGG blocks 2 to 5, (N, 4).

    The curves are derived from the description in its section 3.5; docs/models.md has the table.
    """
    if objective == "ds":
        peaks = torch.arange(4, device=t.device) / 3
        hats = (1 - 3 * (t[:, None] - peaks).abs()).clamp(min=0)
        return torch.zeros_like(t), torch.ones_like(t), 0.8 * hats + 0.05
    levels = (0.4, 0.25, 0.2, 0.15) if objective == "pd" else (0.2, 0.2, 0.3, 0.3)
    return (1 - t).square(), t, torch.stack([level * t for level in levels], 1)


def asked_tensor(z: Tensor, t: Tensor) -> Tensor:
    """The structure tensor that uniform ``z`` (N, 3) should add to the faithful image, (N, 3).

    Its unit is the gradient energy that the faithful image lacks. At T = 1 neutral z asks for all
    of that energy, evenly; at T = 0 for none. Negative strengths can take little away.
    """
    mean, difference, cross = (z[:, 0] + z[:, 1]) / 2, (z[:, 0] - z[:, 1]) / 2, z[:, 2]
    spread = torch.hypot(difference, cross) + 1e-6

    def energy(strength: Tensor) -> Tensor:
        strength = strength.clamp(-1, 1)
        slope = torch.where(strength > 0, 1.5 - 0.75 * t, 0.1 + 0.25 * t)
        return 0.42 * t + slope * strength

    along, across = energy(mean + spread), energy(mean - spread)
    even, uneven = (along + across) / 2, (along - across) / 2 / spread
    return torch.stack([even + uneven * difference, even - uneven * difference, uneven * cross], 1)

"""A picture of what a network does across its controls."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from explorable_models.grain import grain
from explorable_models.networks import Network
from explorable_models.structure import knobs_to_z
from explorable_models.training.degrade import Cem

_SETTINGS = (
    *(((0.0, 0.0, 0.0), t) for t in (0.0, 0.5, 1.0)),
    (knobs_to_z(0.8, -0.8, 0), 0.0),
    (knobs_to_z(0.8, -0.8, 45), 1.0),
    (knobs_to_z(0.6, 0.6, 0), 1.0),
)


@torch.no_grad()
def sample_sheet(
    network: Network, images: Sequence[Tensor], cem_for: Callable[[tuple[int, int]], Cem]
) -> Tensor:
    """A row for each image, as 8-bit RGB.

    The columns: evidence; T = 0, 0.5 and 1; upright lines at T = 0; diagonal lines at T = 1;
    strong even texture at T = 1; the original.
    """
    scale, device = network.descriptor.scale, next(network.parameters()).device
    side = 192 // scale
    cem, fine, rows = cem_for((side, side)), side * scale, []
    for image in images:
        top, left = ((n - fine) // 2 for n in image.shape[1:])
        extra = (-left, fine + left - image.shape[2], -top, fine + top - image.shape[1])
        truth = F.pad(image, extra).expand(1, 3, -1, -1).to(device)
        evidence = cem.forward(truth)
        base, features, rest = network.split(evidence, grain(0, 0, side, side).to(device))
        row = [F.interpolate(evidence, scale_factor=scale)]
        for z, t in _SETTINGS:
            uniform = truth.new_tensor(z).view(1, 3, 1, 1).expand_as(truth)
            added = network.render(features, uniform, torch.full_like(evidence[:, :1], t)) - rest
            if network.descriptor.domain == "medical":
                added = added.mean(1, keepdim=True)
            row.append(cem.project(base + added, evidence))
        rows.append(torch.cat([*row, truth], 3)[0])
    return (torch.cat(rows, 1).clamp(0, 1) * 255).round().byte().cpu()

"""A whole training run, from images to a weight file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from explorable_models.networks import Network
from explorable_models.training.control import Control, Weights
from explorable_models.training.degrade import Cem, Degrader
from explorable_models.training.fidelity import Fidelity
from explorable_models.training.loop import Progress, run
from explorable_models.training.patches import Patches
from explorable_models.vgg import Vgg

_CONTROL_SIDE = 144


@dataclass(frozen=True)
class Recipe:
    """How long and how hard to train. A stage with 0 steps is left out."""

    fidelity_steps: int
    control_steps: int
    batch: int = 32
    """Patches a step in the fidelity stage. The control stage takes 3/8 as many, three ways each."""
    patch: int = 64
    """Side of the fidelity stage's patches, in evidence pixels, up to 320 output pixels."""
    views: int = 3
    """Versions of each image to keep in memory, at about 3 bytes a pixel each."""
    fidelity_rate: float = 0.004
    control_rate: float = 0.007
    weights: Weights = field(default_factory=Weights)


def train(
    network: Network,
    groups: Sequence[Sequence[Tensor]],
    recipe: Recipe,
    folder: Path,
    cem_for: Callable[[tuple[int, int]], Cem],
    vgg: Vgg | None = None,
) -> Iterator[Progress]:
    """Train ``network`` in place, on its device, resuming from the checkpoints in ``folder``.

    ``cem_for`` gives the camera for evidence of a given height and width.
    """
    descriptor, device = network.descriptor, next(network.parameters()).device

    def data(side: int) -> tuple[Patches, Degrader]:
        patches = Patches(groups, side * descriptor.scale, descriptor.domain, device, recipe.views)
        return patches, Degrader(descriptor, cem_for((side, side)), device)

    torch.manual_seed(0)
    if recipe.fidelity_steps:
        side = min(recipe.patch, 320 // descriptor.scale)
        fidelity = Fidelity(network, *data(side), recipe.batch, recipe.fidelity_rate)
        yield from run(fidelity, recipe.fidelity_steps, folder / "fidelity.checkpoint")
    if recipe.control_steps:
        vgg = vgg or Vgg.pretrained()
        side, batch = -(-_CONTROL_SIDE // descriptor.scale), max(2, recipe.batch * 3 // 8)
        control = Control(network, *data(side), batch, recipe.control_rate, vgg, recipe.weights)
        yield from run(control, recipe.control_steps, folder / "control.checkpoint")

import torch
from torch import Tensor
from torch.nn import functional as F

from explorable.engine.scene import Scene
from explorable.tools.base import Aiming
from explorable.tools.sourced import Sourced

_ROUNDS = 10


class Histogram(Sourced, Aiming):
    """Give the region the source's distribution of values, channel by channel.

    Values are matched by rank and the result projected, several times over.
    """

    local = False
    steps = 16

    keep_mean: bool = True
    """Move the source's values to the region's mean, which the evidence fixes."""

    def target(self, scene: Scene) -> Tensor:
        inside = scene.region.mask[0, 0] > 0
        source = self.content(scene).expand(-1, scene.current.shape[1], -1, -1).flatten(2)
        wanted = F.interpolate(source.sort().values, int(inside.sum()), mode="linear")[0]
        if self.keep_mean:
            wanted += (scene.current[0][:, inside] - wanted).mean(1, keepdim=True)
        image, wanted = scene.current, wanted.clamp(*scene.limits)
        for done in range(_ROUNDS):
            ranks, matched = image[0][:, inside].argsort(stable=True), image.clone()
            matched[0][:, inside] = torch.empty_like(wanted).scatter_(1, ranks, wanted)
            if not done:
                scene.bring_in(matched)
            image = scene.project(scene.paste(matched))
        return image

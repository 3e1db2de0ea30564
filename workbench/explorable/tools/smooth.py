import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from explorable.engine.scene import Objective, Scene
from explorable.tools.stroke import Stroke


class Smooth(Stroke):
    """Lower the total variation between each pixel of a stroke and its eight neighbours."""

    steps = 16

    amount: float = Field(1, gt=0, le=1)
    """The share of the variation to remove, as far as the evidence allows."""

    def objective(self, scene: Scene) -> Objective:
        mask, (height, width) = scene.region.mask, scene.current.shape[2:]
        pairs = []
        for down, across in ((0, 1), (1, 0), (1, 1), (1, -1)):
            left, right = max(-across, 0), max(across, 0)
            here = (..., slice(height - down), slice(left, width - right))
            there = (..., slice(down, height), slice(right, width - left))
            pairs.append((here, there, (mask[here] + mask[there]) / mask.sum()))
        softness = scene.ground.grey_level + 0.2 * float(scene.current.diff().abs().mean())

        def variation(image: Tensor) -> Tensor:
            return torch.stack(
                [
                    (
                        weight
                        * F.smooth_l1_loss(image[a], image[b], reduction="none", beta=softness)
                    ).sum()
                    for a, b, weight in pairs
                ]
            ).sum()

        floor = (1 - self.amount) * variation(scene.current)
        return lambda image: (variation(image) - floor).abs()

from pydantic import Field
from torch import Tensor

from explorable.engine.scene import Objective, Scene
from explorable.tools.base import Tool
from explorable.tools.local import local_variance


class Variance(Tool):
    """Raise or lower the variance of every 6x6 patch in the region."""

    purpose = "Texture"
    steps = 14

    amount: float = Field(0.5, ge=-1, le=8)
    """Relative change. The evidence fixes coarse variation, so lowering soon meets a floor."""

    def objective(self, scene: Scene) -> Objective:
        def deviation(image: Tensor) -> Tensor:
            return (local_variance(image) + (0.1 * scene.ground.grey_level) ** 2).sqrt()

        target = deviation(scene.current) * (1 + self.amount) ** 0.5
        return lambda image: scene.region.mean((deviation(image) - target).square())

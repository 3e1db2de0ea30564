from pydantic import Field
from torch import Tensor

from explorable.engine.scene import Scene
from explorable.tools.base import Aiming
from explorable.tools.local import PATCH, local_mean


class Magnitude(Aiming):
    """Make the patterns that are already in the region stronger or weaker."""

    purpose = "Texture"

    amount: float = Field(1, ge=-1, le=8)
    """Relative change of each patch about its own mean."""

    def target(self, scene: Scene) -> Tensor:
        pattern = scene.current - local_mean(scene.current, PATCH + 1)
        return scene.paste(scene.current + self.amount * pattern)

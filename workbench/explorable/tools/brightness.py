from pydantic import Field
from torch import Tensor

from explorable.engine.scene import Scene
from explorable.tools.stroke import Painting


class Brightness(Painting):
    """Make a stroke lighter or darker."""

    amount: float = Field(0.2, ge=-1, le=1)
    """Relative change. The evidence fixes the local mean, so only fine strokes can move far."""

    def paint(self, scene: Scene) -> Tensor:
        shown = 1 - scene.current if scene.ground.frame.display.inverted else scene.current
        sign = -1 if scene.ground.frame.display.inverted else 1
        return (scene.current + sign * self.amount * shown).clamp(*scene.limits)

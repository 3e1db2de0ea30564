from pydantic import Field
from torch import Tensor

from explorable.engine.scene import Scene
from explorable.tools.base import Aiming
from explorable.tools.local import local_mean, sample


class Shift(Aiming):
    """Move or resize what is in the region slightly.

    The evidence fixes where coarse shapes lie, so the misfit grows quickly with the distance.
    """

    purpose = "Bring in content"
    local = False

    x: float = Field(0.25, ge=-3, le=3)
    """Evidence pixels to the right."""
    y: float = Field(0, ge=-3, le=3)
    """Evidence pixels down."""
    zoom: float = Field(1, ge=0.8, le=1.25)
    """Enlargement about the middle of the region."""

    def target(self, scene: Scene) -> Tensor:
        def origins(positions: Tensor, distance: float) -> Tensor:
            pixels = (positions - positions.min()) * scene.scale + 0.5
            middle = scene.region.mean(pixels.expand_as(scene.region.mask))
            return middle + (pixels - middle - distance * scene.scale) / self.zoom

        x, y = scene.positions
        moved = sample(scene.current, origins(x, self.x), origins(y, self.y))
        feathered = local_mean(scene.region.mask, 3)
        scene.bring_in(moved, feathered)
        return scene.paste(moved, feathered)

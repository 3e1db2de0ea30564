from torch.nn import functional as F

from explorable.engine.scene import Controls, Scene
from explorable.tools.base import Tool


class Adopt(Tool):
    """Take the region from another variant."""

    purpose = "Compare"

    variant: str
    """The id or name of the variant to take it from."""

    def start(self, scene: Scene) -> Controls:
        own, other, cells = scene.controls, scene.variant(self.variant), scene.region.cells
        assert other.pixels is not None
        return Controls(
            own.z.lerp(other.z, F.interpolate(cells, None, scene.scale)),
            own.style.lerp(other.style, cells),
            scene.paste(other.pixels),
        )

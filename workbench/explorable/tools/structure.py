from dataclasses import replace

from pydantic import Field
from torch.nn import functional as F

from explorable.engine.scene import Controls, Scene
from explorable.tools.base import Tool
from explorable_models.structure import knobs_to_z


class Structure(Tool):
    """Turn the three knobs: how strong the fine gradients are, and which way they point.

    They add to earlier edits. Lines in a texture run at right angles to its gradients.
    """

    purpose = "Texture"
    needs_learning = True

    strength: float = Field(0.7, ge=-1, le=1)
    """More or less gradient along the direction."""
    cross_strength: float = Field(0, ge=-1, le=1)
    """More or less gradient at right angles to it."""
    direction: float = Field(0, ge=-180, le=180)
    """Degrees clockwise from the x axis: 0 gives upright lines, 90 level ones."""

    def start(self, scene: Scene) -> Controls:
        knobs = knobs_to_z(self.strength, self.cross_strength, self.direction)
        cells = scene.region.cells * scene.current.new_tensor(knobs).view(1, 3, 1, 1)
        return replace(scene.controls, z=scene.controls.z + F.interpolate(cells, None, scene.scale))

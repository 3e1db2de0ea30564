from dataclasses import replace

from pydantic import Field

from explorable.engine.scene import Controls, Scene
from explorable.tools.base import Tool


class Average(Tool):
    """Give the region a mean value, by the least change that the camera cannot see.

    Only the region's rim is free to move, so a large region takes a small step for a loud rim.
    """

    purpose = "Lesions"
    local = False

    value: float = Field(ge=-1e9, le=1e9)
    """The mean, in the evidence's own units: 0 to 255 for 8 bits, HU for CT."""

    def start(self, scene: Scene) -> Controls:
        unseen = scene.project(scene.current + scene.region.mask) - scene.current
        (wanted,), room = scene.ground.shown_to_unit([self.value]), scene.region.mean(unseen)
        step = (wanted - scene.region.mean(scene.current)) / room if room > 1e-4 else 0
        return replace(scene.controls, pixels=scene.current + step * unseen)

from pydantic import Field, field_validator
from torch import Tensor

from explorable.coordinates import Numbers
from explorable.engine.scene import Scene
from explorable.tools.local import with_channels
from explorable.tools.stroke import Painting


class Scribble(Painting):
    """Draw in a colour. Lines finer than an evidence pixel show best."""

    colour: Numbers = Field((0,), min_length=1, max_length=3)
    """One value, or R,G,B, in the evidence's own units: 0 to 255 for 8 bits, HU for CT."""

    @field_validator("colour")
    @classmethod
    def _is_grey_or_rgb(cls, colour: tuple[float, ...]) -> tuple[float, ...]:
        if len(colour) == 2:
            raise ValueError("give one value or three")
        return colour

    def paint(self, scene: Scene) -> Tensor:
        unit = scene.current.new_tensor(scene.ground.shown_to_unit(self.colour)).clamp(
            *scene.limits
        )
        paint = with_channels(unit.view(1, -1, 1, 1), scene.current.shape[1]).expand_as(
            scene.current
        )
        scene.bring_in(paint)
        return paint

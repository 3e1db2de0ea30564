from pydantic import Field
from torch import Tensor

from explorable.engine.scene import Scene
from explorable.evidence.dicom.tables import Table
from explorable.tools.remove import Remove
from explorable.tools.shapes import Described, draw, stretch


class Insert(Described, Remove):
    """Put a lesion in, as far as the evidence allows.

    It takes the place of whatever is there. The evidence fixes local means, so a lesion that is not
    really there comes out hollow or ringed. `explorable test lesion` says whether it could be there.
    """

    edge_mm: float = Field(0, ge=0, le=50)
    """The blur of its edge, as a Gaussian's standard deviation."""

    @property
    def reach_mm(self) -> float:
        tails = 2 if self.shape == "gaussian" else 1
        return float(tails * self.diameter_mm / 2 * self.aspect**0.5 + 2 * self.edge_mm)

    def filled(self, scene: Scene, surroundings: Tensor) -> Tensor:
        (x, y), (height, width) = scene.positions, self.spacing(scene.ground)
        outline = [0, 0, self.diameter_mm, *stretch(self.aspect, self.angle), self.edge_mm]
        lesion = draw(
            x.new_tensor([outline]),
            (x - self.at[0]) * width,
            (y - self.at[1]) * height,
            (height * width) ** 0.5 / scene.scale,
            self.shape,
        )
        ground = scene.ground
        if table := Table.of(ground.frame.facts):
            values = table.apply(ground.from_unit(surroundings).cpu().numpy())
            stored = table.invert(values + self.contrast * lesion.cpu().numpy())
            return surroundings + x.new_tensor(stored - table.invert(values)) * ground.grey_level
        zero, contrast = ground.shown_to_unit([0, self.contrast])
        return surroundings + (contrast - zero) * lesion

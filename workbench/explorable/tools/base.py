"""What every tool has in common."""

from functools import reduce
from operator import and_
from typing import ClassVar

from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from explorable.coordinates import Points, Rectangle
from explorable.declaration import Declaration
from explorable.engine.ground import Ground
from explorable.engine.scene import Controls, Objective, Scene
from explorable.picture import Picture
from explorable.tools import selection


class Tool(Declaration):
    """An edit. A subclass sets the controls in `start`, or names a goal in `objective`, or both."""

    purpose: ClassVar[str]
    """The heading under which forms and the manual list it."""
    local: ClassVar[bool] = True
    """Whether it can work through a large region tile by tile."""
    needs_learning: ClassVar[bool] = False
    confined: ClassVar[bool] = False
    """Whether pixels outside the region stay as they are, instead of making room for the edit."""
    steps: ClassVar[int] = 24

    region: Rectangle | None = None
    """X,Y,W,H in evidence pixels. Without a region, polygon or mask, the whole image."""
    polygon: Points | None = Field(None, min_length=3)
    """The corners X,Y X,Y ... of a region."""
    mask: Picture | None = None
    """An image the size of the evidence or of a variant, black outside the region."""

    @property
    def outputs(self) -> int:
        """How many variants it makes."""
        return 1

    def names(self, name: str | None) -> list[str | None]:
        """What its variants are called, given one name."""
        count = self.outputs
        return [name] if count == 1 else [name and f"{name} {n + 1}" for n in range(count)]

    def selection(self, ground: Ground) -> selection.Selection:
        """What the region, polygon and mask have in common."""
        parts = [selection.rectangle(ground, self.region)] if self.region else []
        parts += [selection.drawn(ground, self.polygon, 0, filled=True)] if self.polygon else []
        parts += [selection.painted(ground, self.mask)] if self.mask else []
        return reduce(and_, parts) if parts else selection.everything(ground)

    def start(self, scene: Scene) -> Controls:
        return scene.controls

    def objective(self, scene: Scene) -> Objective | None:
        return None

    def coarse(self, scene: Scene) -> bool:
        """Whether the optimiser moves only the mean of z in each evidence pixel."""
        return False

    def sketch(self, scene: Scene) -> Tensor:
        """A quick picture of the edit, without optimisation."""
        return scene.render(self.start(scene))


class Aiming(Tool):
    """A tool that has an image in mind. That image is projected, then approached through z."""

    def target(self, scene: Scene) -> Tensor:
        raise NotImplementedError

    def objective(self, scene: Scene) -> Objective:
        target = self.sketch(scene)
        return lambda image: F.mse_loss(image, target.expand_as(image))

    def sketch(self, scene: Scene) -> Tensor:
        return scene.project(self.target(scene))

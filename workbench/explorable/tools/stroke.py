"""Tools that are drawn with."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator
from torch import Tensor

from explorable.coordinates import Points
from explorable.engine.ground import Ground
from explorable.engine.scene import Objective, Scene
from explorable.tools import selection
from explorable.tools.base import Tool


class Stroke(Tool):
    purpose = "Draw"

    points: Points | None = Field(None, min_length=1, max_length=10_000)
    """X,Y X,Y ... of the stroke. Without points, the region or mask is the stroke."""
    shape: Literal["pen", "line", "polygon", "rectangle", "ellipse"] = "pen"
    """A line takes its two ends; a rectangle or ellipse takes two opposite corners."""
    width: float = Field(0.5, gt=0, le=100)
    """Of the line, in evidence pixels."""
    filled: bool = False
    """Fill a polygon, rectangle or ellipse."""

    @model_validator(mode="after")
    def _has_its_points(self) -> Self:
        count = len(self.points or ())
        if self.shape in ("line", "rectangle", "ellipse") and count != 2:
            raise ValueError(f"a {self.shape} takes two points, not {count}")
        if self.shape == "polygon" and count < 3:
            raise ValueError("a polygon takes three points or more")
        if self.filled and self.shape in ("pen", "line"):
            raise ValueError("only a polygon, rectangle or ellipse can be filled")
        return self

    def selection(self, ground: Ground) -> selection.Selection:
        if not self.points:
            return super().selection(ground)
        path, (x, y, width, height) = list(self.points), selection.bounds(self.points)
        if self.shape == "polygon":
            path.append(path[0])
        elif self.shape == "rectangle":
            path = [
                (x + a * width, y + b * height) for a, b in ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))
            ]
        elif self.shape == "ellipse":
            turn = np.linspace(0, 2 * np.pi, 129)
            path = [
                (x + width * (1 + np.cos(t)) / 2, y + height * (1 + np.sin(t)) / 2) for t in turn
            ]
        return super().selection(ground) & selection.drawn(
            ground, path, self.width, filled=self.filled
        )


class Painting(Stroke):
    """A stroke that asks for certain values. Pixels beside it give way, to keep the evidence."""

    def paint(self, scene: Scene) -> Tensor:
        raise NotImplementedError

    def sketch(self, scene: Scene) -> Tensor:
        return scene.project(scene.paste(self.paint(scene)))

    def objective(self, scene: Scene) -> Objective:
        target, weight = scene.paste(self.paint(scene)), 0.2 + 0.8 * scene.region.mask
        return lambda image: (weight * (image - target).square()).mean()

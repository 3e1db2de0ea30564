"""What the tests of a text and of a picture share: a place and a level."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from explorable.coordinates import Points, Rectangle
from explorable.verdicts.base import Question
from explorable.verdicts.patterns.observed import Quad, Region, corners

_MAX_ASPECT = 40


class Placed(Question):
    box: Rectangle | None = None
    """X,Y,W,H roughly around it, in evidence pixels. For a plate, the whole plate."""
    quad: Points | None = Field(None, min_length=4, max_length=4)
    """In place of a box, its corners X,Y X,Y X,Y X,Y: clockwise from its own top left."""
    level: float = Field(0.01, ge=0.001, le=0.2)
    """The share of cases in which the truth may be excluded."""

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if (self.box is None) == (self.quad is None):
            raise ValueError("give either a box or a quad")
        x, y = (np.roll(self.corners, -1, 0) - self.corners).T
        next_x, next_y = np.roll(x, -1), np.roll(y, -1)
        if not (x * next_y - y * next_x > 0).all():
            raise ValueError(
                "the corners must run clockwise around a convex shape, from its top left"
            )
        if not 1 / _MAX_ASPECT <= Region(self.corners).aspect <= _MAX_ASPECT / 8:
            raise ValueError("the region is too thin; draw it closely around one line or picture")
        return self

    @property
    def corners(self) -> Quad:
        return corners(self.box) if self.box else np.array(self.quad)

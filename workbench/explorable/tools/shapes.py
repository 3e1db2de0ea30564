"""Lesions as shapes in millimetres, for the tools that draw them and the questions that fit them."""

import math
from typing import Annotated, Literal

import torch
from pydantic import AfterValidator, Field
from torch import Tensor

from explorable.coordinates import Numbers
from explorable.declaration import Declaration
from explorable.engine.ground import Ground
from explorable.tools.selection import Point, frame_box
from explorable_audit.errors import InputError

Shape = Literal["disc", "sphere", "gaussian"]
Spacing = tuple[float, float]
"""Millimetres between rows, then between columns."""
MAX_ACROSS = 1024
"""The widest lesion, in output pixels."""


def _is_point(values: tuple[float, ...]) -> tuple[float, ...]:
    if len(values) != 2:
        raise ValueError("give two numbers, X,Y")
    return values


def _is_spacing(values: tuple[float, ...]) -> tuple[float, ...]:
    if len(values) not in (1, 2) or not all(1e-4 <= value <= 100 for value in values):
        raise ValueError("give one or two sizes, from 0.0001 to 100 mm")
    return values


Place = Annotated[Numbers, AfterValidator(_is_point)]
Millimetres = Annotated[float, Field(gt=0, le=500)]


class Scaled(Declaration):
    """Something that is asked for in millimetres."""

    pixel_mm: Annotated[Numbers, AfterValidator(_is_spacing)] | None = None
    """An evidence pixel's size, where the file has none: one value, or between rows, then columns."""

    def spacing(self, ground: Ground) -> Spacing:
        if self.pixel_mm:
            return self.pixel_mm[0], self.pixel_mm[-1]
        if not (spacing := ground.frame.display.spacing_mm):
            raise InputError(
                "the evidence does not say how large its pixels are; give their size with --pixel-mm"
            )
        return spacing


class Round(Scaled):
    """Something about a round place."""

    at: Place
    """X,Y of its middle, in evidence pixels."""
    diameter_mm: Millimetres
    """How wide it is."""

    def require_size(self, ground: Ground) -> None:
        across = self.diameter_mm / min(self.spacing(ground)) * ground.scale
        if not 0.25 <= across <= MAX_ACROSS:
            raise InputError(
                f"{self.diameter_mm:g} mm is {across:.3g} pixels of a variant, and must be 0.25 to "
                f"{MAX_ACROSS}; check the diameter and the pixel size"
            )


class Described(Round):
    """A lesion as a user describes it."""

    contrast: float = Field(ge=-1e9, le=1e9)
    """What it adds to its surroundings, in the evidence's units (HU for CT). Negative is lower."""
    shape: Shape = "disc"
    """Even throughout, fading as a sphere seen through does, or a Gaussian of that half-height width."""
    aspect: float = Field(1, ge=1, le=4)
    """Its length over its width. The area stays that of the circle."""
    angle: float = Field(0, ge=-360, le=360)
    """The direction of its length, in degrees clockwise from the x axis."""

    @property
    def prompted(self) -> bool:
        return True


def stored_point(ground: Ground, at: tuple[float, ...]) -> Point:
    """A user's X,Y in pixels of the stored evidence."""
    (x, y), frame = at, frame_box(ground)
    if not (frame.left <= x <= frame.right and frame.top <= y <= frame.bottom):
        raise InputError(
            f"the point {x:g},{y:g} lies outside the image, which covers "
            f"x {frame.left} to {frame.right} and y {frame.top} to {frame.bottom}"
        )
    return x - frame.left, y - frame.top


def stretch(aspect: float, angle: float) -> tuple[float, float]:
    """An ellipse as two numbers that are zero for a circle: its stretch along x and diagonally."""
    amount, turn = math.log(aspect), math.radians(2 * angle)
    return amount * math.cos(turn), amount * math.sin(turn)


def draw(outlines: Tensor, x: Tensor, y: Tensor, pixel: float, shape: Shape = "disc") -> Tensor:
    """Lesions of contrast 1, (N, H, W), at the positions ``x`` (W,) and ``y`` (H, 1).

    A row of ``outlines`` is x, y, the diameter, the two numbers of `stretch`, and the standard
    deviation of a disc's edge. Lengths, the ``pixel`` of the positions too, are in millimetres.
    """
    left, top, diameter, along, diagonal, edge = outlines.T[:, :, None, None]
    amount = torch.hypot(along, diagonal).clamp(min=1e-6)
    even, odd = amount.cosh(), amount.sinh() / amount
    x, y = x - left, y - top
    squared = torch.addcmul((even - odd * along) * x * x, -2 * odd * diagonal * x, y)
    squared = squared.add_((even + odd * along) * y * y).clamp_(min=0)
    radius2, blur2 = diameter.square() / 4, edge.square() + pixel**2 / 12
    if shape == "gaussian":
        spread = radius2 / math.log(2)
        return squared.div_(-(spread + 2 * blur2)).exp_().mul_(spread / (spread + 2 * blur2))
    if shape == "sphere":
        widened = radius2 + 2 * blur2
        return squared.div_(-widened).add_(1).clamp_(min=0).sqrt_().mul_(radius2 / widened)
    # Softening an edge must not change what the lesion adds up to.
    inner = torch.maximum(radius2 - blur2, radius2 / 4)
    beyond = squared.sqrt_().sub_(inner.sqrt()).mul_((2 * blur2).rsqrt())
    return beyond.erf_().sub_(1).mul_(-0.5 * radius2 / (inner + blur2))

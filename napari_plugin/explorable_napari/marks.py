"""What is drawn on the canvas, and the parameters that it stands for."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic.fields import FieldInfo

from explorable.coordinates import numbers, rectangle
from explorable_audit.errors import InputError

Kind = Literal["rectangle", "ellipse", "polygon", "path", "line", "point"]
Point = tuple[float, float]
_DRAWN = ("region", "box", "polygon", "quad", "at", "points")
SHADES = 11
"""Paint has this many labels, for the style map's steps from 0 to 1. A mask uses the last."""
_DECIMALS = 2
_AROUND_A_POINT = 12
_ELLIPSE_CORNERS = 48


def drawn(fields: Collection[str]) -> set[str]:
    """Those of a declaration's fields that a mark fills, so that its form leaves them out."""
    return {*_DRAWN, *["shape"] * ("points" in fields)} & set(fields)


def modes_for(fields: Mapping[str, FieldInfo]) -> tuple[str, ...]:
    """The ways to mark a place for a declaration with these fields, the usual one first."""
    if "at" in fields and fields["at"].is_required():
        return ("point",)
    offers = {
        "at": ("point",),
        "points": ("pen", "line"),
        "quad": ("corners",),
        "region": ("box",),
        "box": ("box",),
        "polygon": ("ellipse", "polygon"),
        "mask": ("brush", "erase"),
    }
    return tuple(mode for name, modes in offers.items() if name in fields for mode in modes)


def painted(labels: NDArray[np.uint8], fields: Collection[str]) -> dict[str, Any]:
    """The values that paint gives: a mask, and for a style painted in shades, a map."""
    mask = labels > 0
    if "map" in fields and (labels[mask] < SHADES).any():
        # The edge of the paint must not fade towards the 0 of what is unpainted.
        shares = (np.where(mask, labels, labels[mask].max()) - 1) / np.float32(SHADES - 1)
        return {"mask": mask, "map": shares.astype(np.float32)}
    return {"mask": mask}


@dataclass(frozen=True)
class Mark:
    """A shape in evidence pixels, as (x, y).

    A rectangle or ellipse has the four corners of its box, clockwise from its own top left.
    """

    kind: Kind
    points: tuple[Point, ...]

    @classmethod
    def of(cls, kind: Kind, points: ArrayLike) -> Self:
        rounded = np.round(np.asarray(points, float), _DECIMALS) + 0.0
        return cls(kind, tuple((x, y) for x, y in rounded.tolist()))

    @classmethod
    def box(cls, x: float, y: float, width: float, height: float) -> Self:
        right, bottom = x + width, y + height
        return cls("rectangle", ((x, y), (right, y), (right, bottom), (x, bottom)))

    @classmethod
    def typed(cls, text: str, *, line: bool = False) -> Self | None:
        """X,Y is a point, X,Y,W,H a box or else a ``line``'s ends, and more are a polygon's corners."""
        values = numbers(text)
        if not values:
            return None
        if len(values) == 4 and not line:
            return cls.box(*rectangle(values))
        if len(values) % 2 or not all(abs(value) < 1e6 for value in values):
            raise InputError(f"{text!r} is not X,Y, nor X,Y,W,H, nor the X,Y of several corners")
        points = tuple(zip(values[::2], values[1::2], strict=True))
        return cls(
            "polygon" if len(points) > 2 else "line" if len(points) == 2 else "point", points
        )

    def __str__(self) -> str:
        if self.kind == "rectangle" and not self.angle:
            return ",".join(f"{value:.10g}" for value in self.bounds)
        return " ".join(f"{x:.10g},{y:.10g}" for x, y in self.points)

    @property
    def upright(self) -> bool:
        return all(len({point[axis] for point in self.points}) <= 2 for axis in (0, 1))

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        (x, y), (width, height) = np.min(self.points, 0).tolist(), np.ptp(self.points, 0).tolist()
        return x, y, round(width, 9), round(height, 9)

    @property
    def surroundings(self) -> tuple[float, float, float, float]:
        """X, Y, W, H of a view that shows it well."""
        x, y, width, height = self.bounds
        margin = max(width, height) / 8 or _AROUND_A_POINT
        return x - margin, y - margin, width + 2 * margin, height + 2 * margin

    def lies_in(self, box: tuple[float, float, float, float]) -> bool:
        inside = np.subtract(self.points, box[:2])
        return bool(((inside >= 0) & (inside <= box[2:])).all())

    def whole(self) -> Self:
        """The box around it, on the nearest edges of pixels."""
        (left, top), (right, bottom) = np.round(
            [np.min(self.points, 0), np.max(self.points, 0)]
        ).tolist()
        return self.box(left, top, max(right - left, 1), max(bottom - top, 1))

    def moved(self, right: float, down: float) -> Self:
        return self.of(self.kind, np.add(self.points, (right, down)))

    @property
    def angle(self) -> float:
        """How far a rectangle is turned clockwise, in degrees."""
        return self._turned()[1]

    def facing(self, angle: float) -> Self:
        """Its four corners listed clockwise, from the start of the side that points most like ``angle``."""
        x, y = (np.array(self.points) - np.mean(self.points, 0)).T
        ring = np.array(self.points)[np.argsort(np.arctan2(y, x))]
        sides = np.roll(ring, -1, 0) - ring
        top = np.cos(np.arctan2(sides[:, 1], sides[:, 0]) - math.radians(angle)).argmax()
        return self.of(self.kind, np.roll(ring, -top, 0))

    def turned_to(self, angle: float) -> Self:
        """A rectangle at another angle, about its middle."""
        corners = np.array(self.box(*self._turned()[0]).points)
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        middle = corners.mean(0)
        return self.of("rectangle", middle + (corners - middle) @ [[cos, sin], [-sin, cos]])

    def parameters(self, fields: Collection[str]) -> dict[str, Any]:
        """The values that it gives a declaration with these fields."""
        kind, area = self.kind, next((name for name in ("region", "box") if name in fields), None)
        outline = next((name for name in ("quad", "polygon") if name in fields), None)
        closed = kind not in ("line", "path")
        if "shape" in fields and "points" in fields and kind != "point":
            return self._stroke()
        if kind == "point":
            if "at" in fields:
                return {"at": self.points[0]}
        elif area and kind == "rectangle" and not self.angle:
            return {area: self.bounds}
        elif area and kind == "rectangle" and "rotate" in fields:
            box, angle = self._turned()
            return {area: box, "rotate": angle}
        elif outline and closed and (outline == "polygon" or len(self._outline()) == 4):
            return {outline: self._outline()}
        raise InputError(f"a {kind} is marked, which cannot be used here; mark the place again")

    def suits(self, fields: Mapping[str, FieldInfo]) -> bool:
        try:
            given = self.parameters(fields)
        except InputError:
            return False
        return "at" in given or modes_for(fields) != ("point",)

    def _stroke(self) -> dict[str, Any]:
        if self.kind in ("rectangle", "ellipse") and self.upright:
            return {"shape": self.kind, "points": (min(self.points), max(self.points))}
        shape = {"path": "pen", "line": "line"}.get(self.kind, "polygon")
        return {"shape": shape, "points": self._outline()}

    def _outline(self) -> tuple[Point, ...]:
        if self.kind != "ellipse":
            return self.points
        first, second, _, fourth = np.array(self.points)
        turn = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)[:, None]
        along, across = (1 + np.cos(turn)) / 2, (1 + np.sin(turn)) / 2
        outline = first + (second - first) * along + (fourth - first) * across
        return self.of("polygon", outline).points

    def _turned(self) -> tuple[tuple[float, ...], float]:
        """The upright box, and how far it is turned clockwise about its middle."""
        corners = np.array(self.points)
        along, across = corners[1] - corners[0], corners[3] - corners[0]
        size = np.array([np.hypot(*along), np.hypot(*across)])
        box = np.round([*(corners.mean(0) - size / 2), *size], _DECIMALS)
        return tuple(box.tolist()), round(math.degrees(math.atan2(along[1], along[0])), 1)

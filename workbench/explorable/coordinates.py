"""Rectangles and points as users type them, in evidence pixels."""

import math
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from explorable_audit.box import Box
from explorable_audit.errors import InputError


def numbers(value: Any) -> Any:
    """``"1,2 3;4"`` as a list of numbers. Anything but text is left for pydantic to judge."""
    if not isinstance(value, str):
        return (value,) if isinstance(value, int | float) else value
    try:
        return [float(part) for part in re.split(r"[\s,;()\[\]]+", value) if part]
    except ValueError:
        raise InputError(f"{value!r} is not a list of numbers separated by commas") from None


def rectangle(value: Any) -> tuple[float, float, float, float]:
    """X, Y, W, H from text or a sequence."""
    try:
        x, y, width, height = map(float, numbers(value))
    except (TypeError, ValueError):
        raise InputError(
            f"{value!r} is not four numbers X,Y,W,H (write fractions with a point, as in 2.5)"
        ) from None
    if not all(abs(n) < 1e9 for n in (x, y, width, height)) or width <= 0 or height <= 0:
        raise InputError(f"{value!r} needs a finite corner, and a width and height above zero")
    return x, y, width, height


def _pairs(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    flat = numbers(value)
    if len(flat) % 2:
        raise InputError(f"{value!r} has an odd count of numbers; give X,Y for every point")
    return list(zip(flat[::2], flat[1::2], strict=True))


def _near(points: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
    if any(abs(n) > 1e6 for point in points for n in point):
        raise InputError("a point lies over a million pixels from the image")
    return points


Rectangle = Annotated[tuple[float, float, float, float], BeforeValidator(rectangle)]
Points = Annotated[tuple[tuple[float, float], ...], BeforeValidator(_pairs), AfterValidator(_near)]
Numbers = Annotated[tuple[float, ...], BeforeValidator(numbers)]


def covering(rect: tuple[float, float, float, float], image: Box, what: str) -> Box:
    """The whole pixels of ``image`` that ``rect`` touches. Both are in the frame's coordinates."""
    x, y, width, height = rect
    box = Box(math.floor(y), math.floor(x), math.ceil(y + height), math.ceil(x + width)) & image
    if not box.area:
        raise InputError(
            f"{what} {x:g},{y:g},{width:g},{height:g} lies outside the image, which covers "
            f"x {image.left} to {image.right} and y {image.top} to {image.bottom}"
        )
    return box

"""Which pixels a tool may work on: a rectangle, polygon, mask or stroke, or what several share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from explorable.coordinates import covering
from explorable.engine.ground import Ground
from explorable.picture import Picture
from explorable_audit.box import Box
from explorable_audit.errors import InputError

Mask = NDArray[np.float32]
Point = tuple[float, float]
Rect = tuple[float, float, float, float]


@dataclass(frozen=True)
class Selection:
    box: Box
    """Around everything selected, in pixels of the stored evidence."""
    mask: Callable[[Box], Mask]
    """How much of each output pixel in a box is selected, from 0 to 1."""

    def __and__(self, other: "Selection") -> "Selection":
        if not (self.box & other.box).area:
            raise InputError("the region, polygon, mask and stroke that were given do not overlap")
        return Selection(self.box & other.box, lambda box: self.mask(box) * other.mask(box))


def frame_box(ground: Ground) -> Box:
    """The stored evidence in the user's coordinates, which count from the uncropped frame."""
    (x, y), (height, width) = ground.record.origin, ground.box.shape
    return Box(y, x, y + height, x + width)


def stored_box(ground: Ground, rect: Rect, what: str) -> Box:
    frame = frame_box(ground)
    return covering(rect, frame, what).relative_to(frame)


def everything(ground: Ground) -> Selection:
    return Selection(ground.box, lambda box: np.ones(box.shape, np.float32))


def rectangle(ground: Ground, rect: Rect) -> Selection:
    def share(first: int, end: int, start: float, length: float) -> Mask:
        edges = np.arange(first, end + 1) - start * ground.scale
        return np.diff(edges.clip(0, length * ground.scale)).astype(np.float32)

    x, y, width, height = rect
    x, y = x - ground.record.origin[0], y - ground.record.origin[1]
    return Selection(
        stored_box(ground, rect, "the region"),
        lambda box: np.outer(
            share(box.top, box.bottom, y, height), share(box.left, box.right, x, width)
        ),
    )


def bounds(points: Sequence[Point], margin: float = 0) -> Rect:
    (left, top), (right, bottom) = np.min(points, 0) - margin, np.max(points, 0) + margin
    return float(left), float(top), float(right - left), float(bottom - top)


def drawn(ground: Ground, points: Sequence[Point], width: float, *, filled: bool) -> Selection:
    """A line of ``width`` through ``points``, with round joints, and its inside if ``filled``."""
    samples = 3

    def mask(box: Box) -> Mask:
        zoom = ground.scale * samples
        corner = np.array([box.left, box.top]) * samples + np.array(ground.record.origin) * zoom
        path = [tuple(point) for point in np.array(points) * zoom - corner - 0.5]
        page = Image.new("L", (box.shape[1] * samples, box.shape[0] * samples))
        pen = ImageDraw.Draw(page)
        if filled:
            pen.polygon([(round(x), round(y)) for x, y in path], 255)
        if width:
            thickness = max(1, round(width * zoom))
            pen.line([(round(x), round(y)) for x, y in path], 255, thickness)
            for point in path:
                pen.circle(point, (thickness - 1) / 2, 255)
        shares: Mask = np.asarray(page.reduce(samples), np.float32) / np.float32(255)
        return shares

    return Selection(stored_box(ground, bounds(points, width / 2), "the shape within"), mask)


def registered(
    ground: Ground, picture: Picture, what: str
) -> Callable[[Box], tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """For a picture that overlays the evidence or a variant: its indices for a box of output pixels."""
    shape, scale = picture.pixels.shape[:2], ground.scale
    x, y = ground.record.origin
    options = {
        ground.record.full_shape: (scale, y * scale, x * scale),
        ground.box.finer(scale).shape: (1, 0, 0),
        ground.box.shape: (scale, 0, 0),
    }
    if shape not in options:
        sizes = " or ".join(f"{width}x{height}" for height, width in reversed(options))
        raise InputError(f"{what} is {shape[1]}x{shape[0]} pixels, and must be {sizes}")
    step, top, left = options[shape]
    return lambda box: (
        (np.arange(box.top, box.bottom)[:, None] + top) // step,
        (np.arange(box.left, box.right) + left) // step,
    )


def painted(ground: Ground, picture: Picture) -> Selection:
    """Whatever is not black, so that labels serve; in a picture with transparency, the paint."""
    index = registered(ground, picture, "the mask")
    chosen = picture.opacity >= 0.5
    if chosen.all():
        brightest = picture.colour.max(2)
        # JPEG and soft brushes leave faint values around white paint.
        chosen = brightest > (127 if brightest.dtype == np.uint8 and brightest.max() > 239 else 0)
    rows, columns = index(ground.box.finer(ground.scale))
    inside: NDArray[Any] = chosen[rows[0, 0] : rows[-1, 0] + 1, columns[0] : columns[-1] + 1]
    if not inside.any():
        raise InputError("the mask is empty: it is black wherever it covers the evidence")
    (y,), (x,) = (
        np.nonzero(inside.max(1)[rows[:, 0] - rows[0, 0]]),
        np.nonzero(inside.max(0)[columns - columns[0]]),
    )
    box = Box(int(y[0]), int(x[0]), int(y[-1]) + 1, int(x[-1]) + 1).coarser(ground.scale)
    return Selection(box, lambda box: chosen[index(box)].astype(np.float32))

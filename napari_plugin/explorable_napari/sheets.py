"""Pictures for the canvas. They are read-only copies, so nothing on screen is the record."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explorable.evidence.decoded import colour_channels
from explorable_audit.arrays import Pixels, TiledArray
from explorable_audit.box import Box
from explorable_audit.evidence import Display
from explorable_audit.history import Variant
from explorable_audit.store import Store

_THUMBNAIL_SIDE = 160
_THUMBNAIL_READ = 1024**2
"""Past this many output pixels a thumbnail is too small to show an edit, and shows the evidence."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """Pixels, and where they lie in the user's coordinates."""

    pixels: Pixels
    display: Display
    corner: tuple[float, float] = (0, 0)
    """x and y, in evidence pixels from the corner of the whole frame."""
    scale: int = 1
    """How many of its pixels go to an evidence pixel, each way."""
    caption: str = ""

    @property
    def data(self) -> NDArray[Any]:
        """Grey as (height, width), or RGB."""
        colour = colour_channels(self.pixels.shape[2]) == 3
        view = self.pixels[..., :3] if colour else self.pixels[..., 0]
        view.flags.writeable = False
        return view

    @property
    def pitch(self) -> tuple[float, float]:
        """An evidence pixel's height and width: in millimetres where they are known."""
        return self.display.spacing_mm or (1, self.display.pixel_aspect)

    def reading(self, x: float, y: float) -> str | None:
        """The value at a place, in the evidence's unit, or None off the sheet."""
        row, column = np.floor((np.array([y, x]) - self.corner[::-1]) * self.scale).astype(int)
        if not (0 <= row < self.pixels.shape[0] and 0 <= column < self.pixels.shape[1]):
            return None
        values = np.ravel(self.data[row, column]) * float(self.display.slope)
        numbers = ", ".join(f"{value + self.display.intercept:.5g}" for value in values)
        return f"{numbers} {self.display.unit}".strip()


@dataclass(frozen=True)
class Comparison:
    sheets: list[Sheet]
    """The evidence, then each variant."""
    focus: tuple[float, float, float, float]
    """X, Y, W, H around what their steps changed."""
    caption: str


def sheet_of(store: Store, frame: int, pixels: Pixels, scale: int = 1, caption: str = "") -> Sheet:
    """``pixels``, laid over the whole of a session's frame or slice."""
    evidence = store.history.opened.evidence
    # A clip's crop follows its subject, so its frames are all shown in the place of the first.
    return Sheet(pixels, evidence.frames[frame].display, evidence.origin, scale, caption)


def placed(sheet: Sheet, window: Box) -> Sheet:
    """``sheet``, moved to a window of the stored evidence."""
    return replace(sheet, corner=(sheet.corner[0] + window.left, sheet.corner[1] + window.top))


class Mirror:
    """A copy of one stored array at a time. Only the tiles that differ are read again."""

    def __init__(self, store: Store, scale: int) -> None:
        self._store, self._scale = store, scale
        self._held: tuple[TiledArray, Sheet] | None = None
        self._asked: tuple[str, int, str] | None = None

    def sheet(self, root: str, frame: int, caption: str) -> Sheet:
        """The same object for as long as nothing changes, so that the canvas need not draw again."""
        if self._held and self._asked == (root, frame, caption):
            return self._held[1]
        array = self._store.array(root)
        if self._held is None:
            pixels = array.read()
        else:
            pixels = self._held[1].pixels
            if changed := array.difference(self._held[0]):
                pixels[changed.slices] = array.read(changed)
        self._held = array, sheet_of(self._store, frame, pixels, self._scale, caption)
        self._asked = root, frame, caption
        return self._held[1]


def thumbnail(store: Store, variant: Variant) -> Pixels:
    """The part of ``variant`` that its step changed."""
    opened, step = store.history.opened, variant.step
    fine = step.window.finer(opened.camera.scale)
    if fine.area > _THUMBNAIL_READ:
        pixels = store.evidence(step.frame).read(step.window)
    else:
        pixels = store.array(variant.state.pixels).read(fine)
    stride = ceil(max(pixels.shape[:2]) / _THUMBNAIL_SIDE)
    return pixels[::stride, ::stride].copy()

"""Stored values as they are shown to people."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explorable.evidence.decoded import Evidence, colour_channels
from explorable_audit.arrays import Pixels
from explorable_audit.errors import InputError
from explorable_audit.evidence import Display

CT_WINDOWS = {
    "lung": (-600, 1500),
    "soft tissue": (40, 400),
    "mediastinum": (50, 350),
    "liver": (60, 150),
    "bone": (400, 1800),
    "brain": (40, 80),
    "subdural": (75, 215),
    "stroke": (35, 30),
    "vessels": (300, 600),
}
"""Customary centres and widths, in HU."""


def shown(pixels: Pixels, display: Display) -> NDArray[np.uint8]:
    """8-bit grey or RGB, through the evidence's window."""
    low, high = display.window[::-1] if display.inverted else display.window
    colours = pixels[..., : colour_channels(pixels.shape[2])].astype(np.float32)
    image: NDArray[np.uint8] = (
        ((colours - low) * (255 / (high - low))).clip(0, 255).round().astype(np.uint8)
    )
    return image


def display_of(evidence: Evidence) -> Display:
    """How evidence that is not in a session yet is shown."""
    return Display.model_validate({"window": evidence.span} | evidence.display)


def windowed(display: Display, centre: float, width: float) -> Display:
    """``display`` with a window that is given in its unit, such as HU."""
    if not width > 0:
        raise InputError(f"a window's width must be above 0, not {width:g}")
    ends = [
        (centre + side * width - display.intercept) / (display.slope or 1) for side in (-0.5, 0.5)
    ]
    return display.model_copy(update={"window": tuple(ends)})


def presets(display: Display) -> dict[str, Display]:
    """The source's own window as ``default``, then those that suit its unit."""
    named = CT_WINDOWS if display.unit == "HU" else {}
    return {"default": display} | {name: windowed(display, *pair) for name, pair in named.items()}


def padding(pixels: Pixels, facts: Mapping[str, Any]) -> NDArray[np.bool_]:
    """Where DICOM evidence was filled in and not measured, as a (height, width) mask."""
    first = facts.get("PixelPaddingValue")
    ends = [first, facts.get("PixelPaddingRangeLimit", first)]
    if pixels.shape[2] > 1 or not all(isinstance(end, int) for end in ends):
        return np.zeros(pixels.shape[:2], bool)
    # Files often give a negative value as its unsigned twin.
    values = np.array(ends)
    low, high = np.sort(values.astype(pixels.dtype) if pixels.itemsize == 2 else values)
    mask: NDArray[np.bool_] = (pixels[..., 0] >= low) & (pixels[..., 0] <= high)
    return mask


def blocks(pixels: Pixels, factor: int) -> Pixels:
    """Nearest-neighbour enlargement: every pixel a square, nothing invented."""
    return pixels.repeat(factor, 0).repeat(factor, 1)


def heat(values: Pixels, full: float) -> NDArray[np.uint8]:
    """Magnitudes from black through red and yellow to white at ``full``."""
    # numpy's own max is slow along so short an axis.
    share = reduce(np.maximum, np.abs(values).transpose(2, 0, 1))[..., None] / np.float32(full)
    image: NDArray[np.uint8] = (
        (3 * share - np.arange(3, dtype=np.float32)).clip(0, 1) * 255
    ).astype(np.uint8)
    return image

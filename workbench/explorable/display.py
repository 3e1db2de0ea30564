"""Stored values as they are shown to people."""

import numpy as np
from numpy.typing import NDArray

from explorable.evidence.decoded import colour_channels
from explorable_audit.arrays import Pixels
from explorable_audit.evidence import Display


def shown(pixels: Pixels, display: Display) -> NDArray[np.uint8]:
    """8-bit grey or RGB, through the evidence's window."""
    low, high = display.window[::-1] if display.inverted else display.window
    colours = pixels[..., : colour_channels(pixels.shape[2])].astype(np.float32)
    image: NDArray[np.uint8] = (
        ((colours - low) * (255 / (high - low))).clip(0, 255).round().astype(np.uint8)
    )
    return image


def blocks(pixels: Pixels, factor: int) -> Pixels:
    """Nearest-neighbour enlargement: every pixel a square, nothing invented."""
    return pixels.repeat(factor, 0).repeat(factor, 1)


def heat(values: Pixels, full: float) -> NDArray[np.uint8]:
    """Magnitudes from black through red and yellow to white at ``full``."""
    share = np.abs(values).max(2, keepdims=True) / np.float32(full)
    image: NDArray[np.uint8] = (
        (3 * share - np.arange(3, dtype=np.float32)).clip(0, 1) * 255
    ).astype(np.uint8)
    return image

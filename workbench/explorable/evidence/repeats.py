"""Telling a frame that was written twice from a second exposure."""

import numpy as np

from explorable_audit.arrays import Pixels


def repeats(pixels: Pixels, earlier: Pixels) -> bool:
    return np.array_equal(pixels, earlier)

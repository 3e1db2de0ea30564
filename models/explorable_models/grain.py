"""The fixed random field from which a network draws texture."""

import numpy as np
import torch
from torch import Tensor

from explorable_models.networks import GRAIN_CHANNELS


def grain(top: int, left: int, height: int, width: int) -> Tensor:
    """Uniform noise of unit variance, (1, GRAIN_CHANNELS, height, width).

    Each value is a hash (SplitMix64) of its position, so any window, on any machine, sees the
    same field, and the field never repeats.
    """
    y, x, channel = np.ogrid[top : top + height, left : left + width, :GRAIN_CHANNELS]
    bits = ((y << 32) + (x << 8) + channel + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    uniform = (bits >> np.uint64(40)).astype(np.float32) / 2**24
    return torch.from_numpy((uniform - 0.5) * 12**0.5).permute(2, 0, 1)[None]

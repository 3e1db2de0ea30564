"""The rounding that JPEG left in a region, found from the pixels, so a lossless copy serves too."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import dct

from explorable.camera.diagnosis import jpeg_steps
from explorable.verdicts.patterns.typeface import Array

_SIDE = 8
_BASIS = np.kron(*[dct(np.eye(_SIDE), axis=0, norm="ortho")] * 2)
_MOST_PIXELS = 96
_DECODING = 0.5
"""How far rounding to whole levels moves a coefficient."""
_CLIPPED = 0.2
"""The share of coefficients that clipping is taken to have moved further."""
_CONVINCING = 12.0
_DEAD_ZONE = 20
"""Coarser steps round most detail to nothing, which says less than an even error would."""


@dataclass(frozen=True)
class Rounding:
    corner: tuple[int, int]
    """The row and column at which a block starts."""
    steps: Array
    """For each of a block's 64 coefficients."""

    @classmethod
    def found_in(cls, luma: Array) -> Self | None:
        """The grid and the table of libjpeg's that the coefficients keep to, if there is one."""
        top, left = (max(side - _MOST_PIXELS, 0) // 2 for side in luma.shape)
        middle = luma[top : top + _MOST_PIXELS, left : left + _MOST_PIXELS]
        if min(middle.shape) < _SIDE:
            return None
        blocks = sliding_window_view(middle, (_SIDE, _SIDE))
        sizes = np.abs(blocks.reshape(*blocks.shape[:2], -1) @ _BASIS[1:].T)
        vanishing = (sizes < 2 * _DECODING).mean(2)
        corners = np.ndindex(*np.minimum(vanishing.shape, _SIDE))
        y, x = max(corners, key=lambda at: vanishing[at[0] :: _SIDE, at[1] :: _SIDE].mean())
        sizes = sizes[y::_SIDE, x::_SIDE].reshape(-1, _SIDE**2 - 1)
        block, place = np.nonzero(sizes > 4 * _DECODING)
        steps = _tables()[:, 1 + place]
        off = (sizes[block, place] + steps / 2) % steps - steps / 2
        fitting = steps / (_DECODING * (2 * np.pi) ** 0.5) * np.exp(-0.5 * (off / _DECODING) ** 2)
        scores = np.log(_CLIPPED + (1 - _CLIPPED) * fitting).sum(1)
        if scores.max() < _CONVINCING:
            return None
        return cls((top + y, left + x), _tables()[scores.argmax()])

    def covariance(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Array:
        """Of the errors in these pixels, in levels squared."""
        variances = (self.steps * (self.steps / _DEAD_ZONE).clip(1, 1.7)) ** 2 / 12
        down, y = np.divmod(rows - self.corner[0], _SIDE)
        across, x = np.divmod(columns - self.corner[1], _SIDE)
        within = (_BASIS.T * variances @ _BASIS)[np.ix_(*[y * _SIDE + x] * 2)]
        return np.asarray(within * ((down == down[:, None]) & (across == across[:, None])))


@cache
def _tables() -> Array:
    """libjpeg's steps for luma at each quality, upright and turned."""
    tables = map(jpeg_steps, range(5, 97))
    return np.array([each.ravel() for table in tables for each in (table, table.T)], float)

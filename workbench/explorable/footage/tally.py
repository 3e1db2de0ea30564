"""What a fused variant's record says of the frames that went into it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explorable.footage.views import Weights

_DISREGARDED = 0.25
"""A pixel of less weight than this hardly counts."""
_NOISY = 2.0
"""In grey levels. Above this, the noise that a variant must reproduce is plain to see."""
_WORSE = 1.5


class Tally:
    """Sums over tiles, for each frame. The first is the reference frame."""

    def __init__(self, numbers: Sequence[int]) -> None:
        self._numbers = numbers
        self._pixels, self._squares, self._disregarded, self._noise = np.zeros((4, len(numbers)))

    def add(
        self, place: int, errors: NDArray[np.floating[Any]], weights: Weights, noise: float
    ) -> None:
        """``errors`` is (colours, pixels), in grey levels. Their mean is the change of light."""
        if count := len(weights):
            self._pixels[place] += count
            self._squares[place] += count * errors.var(1).mean()
            self._disregarded[place] += np.count_nonzero(weights < _DISREGARDED)
            self._noise[place] += count * noise

    def figures(self) -> dict[str, float]:
        return {f"misfit to frame {number}": misfit for number, misfit in self._misfits.items()}

    def remarks(self, tolerance: int) -> list[str]:
        if not (misfits := self._misfits) or not self._pixels[0]:
            return []
        first, worst = self._numbers[0], max(misfits, key=misfits.__getitem__)
        remarks = [
            f"Fuses {len(misfits) + 1} frames, taken to show one unchanging subject, and is held "
            f"to frame {first} alone. It misses the others "
            f"by {np.median(list(misfits.values())):.3g} levels RMS at the median, and by "
            f"{misfits[worst]:.3g} at most (frame {worst})."
        ]
        if (share := self._disregarded[1:].sum() / self._pixels[1:].sum()) >= 0.01:
            remarks.append(
                f"{share:.0%} of the other frames' pixels disagree with frame {first}, and were "
                "disregarded."
            )
        own, *others = self._noise[self._pixels > 0] / self._pixels[self._pixels > 0]
        if own > _WORSE * np.median(others) > 0:
            best = list(misfits)[np.argmin(others)]
            remarks.append(
                f"Frame {first} agrees with the rest less well than most do. If it is blurred or "
                "noisy, that stays in every variant: start a session on another frame, such as "
                f"{best}."
            )
        elif own > _NOISY and not tolerance:
            remarks.append(
                f"Frame {first} departs from what the frames agree on by about {own:.2g} levels, and "
                f"every variant reproduces that. --tolerance {round(2 * own)} would let it average out."
            )
        return remarks

    @property
    def _misfits(self) -> dict[int, float]:
        rows = list(zip(self._numbers, self._squares, self._pixels, strict=True))[1:]
        return {
            n: round(float(squares / pixels) ** 0.5, 2) for n, squares, pixels in rows if pixels
        }

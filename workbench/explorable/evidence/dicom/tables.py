"""A modality look-up table, which takes the place of a rescale (PS3.3 C.11.1)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

TABLE = "ModalityLUTSequence"
"""Among the facts it is the first stored value that is mapped, followed by the entries."""
_LEVELS = 2**16


def vetted_table(values: Sequence[Any]) -> list[int] | None:
    """A table only rises or only falls: any other has no inverse, and could spell a name."""
    if not 2 < len(values) <= _LEVELS + 1 or not all(type(value) is int for value in values):
        return None
    first, *entries = values
    if not (-_LEVELS // 2 <= first < _LEVELS and 0 <= min(entries) < max(entries) < _LEVELS):
        return None
    return list(values) if sorted(entries) in (entries, entries[::-1]) else None


@dataclass(frozen=True)
class Table:
    stored: NDArray[np.int64]
    entries: NDArray[np.int64]

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> Self | None:
        if not isinstance(values := facts.get(TABLE), list) or not vetted_table(values):
            return None
        return cls(values[0] + np.arange(len(values) - 1), np.array(values[1:]))

    def apply(self, stored: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(np.interp(np.asarray(stored, float), self.stored, self.entries))

    def invert(self, values: ArrayLike) -> NDArray[np.float64]:
        """Where several stored values share an entry, it stands for the first of them."""
        entries, first = np.unique(self.entries, return_index=True)
        return np.asarray(np.interp(np.asarray(values, float), entries, self.stored[first]))

    def rescale(self) -> tuple[float, float] | None:
        """Its slope and intercept, if it is a straight line but for rounding."""
        slope, intercept = np.polyfit(self.stored, self.entries, 1).tolist()
        straight = np.abs(slope * self.stored + intercept - self.entries).max() <= 1
        return (slope, intercept) if straight else None

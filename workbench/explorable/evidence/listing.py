"""What each frame of a clip is: its time and type, and whether it is damaged or a repeat."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from explorable.evidence.decoded import Evidence
from explorable.evidence.repeats import LONGEST_PAUSE, change, is_pause
from explorable.evidence.source import Footage, Unusable

Row = dict[str, Any]

_FACTS = ("time", "picture_type", "field", "file")


def list_frames(footage: Footage, numbers: Iterable[int]) -> Iterator[Row]:
    """A row for each frame, decoded one at a time."""
    waiting: deque[tuple[Row, int | None]] = deque()
    changes: deque[float] = deque(maxlen=2 * LONGEST_PAUSE + 1)

    def judged() -> Row:
        row, previous = waiting.popleft()
        if previous is not None:
            later = sum(other is not None for _, other in waiting)
            if is_pause(list(changes), len(changes) - 1 - later):
                row["nearly_repeats"] = previous
        return row

    for row, previous, step in _decoded(footage, numbers):
        waiting.append((row, previous))
        changes += [step] * (previous is not None)
        if len(waiting) > LONGEST_PAUSE:
            yield judged()
    while waiting:
        yield judged()


def _decoded(footage: Footage, numbers: Iterable[int]) -> Iterator[tuple[Row, int | None, float]]:
    """Each row, and for a frame that may be a near repeat, which one it follows by what change."""
    last: dict[object, Evidence] = {}
    for number in numbers:
        row: Row = {"number": number, "repeats": None, "nearly_repeats": None, "damage": None}
        try:
            frame = footage.frame(number)
        except Unusable as error:
            yield row | {"damage": error.reason}, None, 0
            continue
        row |= {name: frame.facts[name] for name in _FACTS if name in frame.facts}
        earlier = last.get(field := frame.facts.get("field"))
        if earlier and np.array_equal(frame.pixels, earlier.pixels):
            yield row | {"repeats": earlier.frame}, None, 0
            continue
        last[field] = frame
        if earlier and frame.lossy:
            yield row, earlier.frame, change(frame, earlier)
        else:
            yield row, None, 0

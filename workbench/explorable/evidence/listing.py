"""What each frame of a clip is: its time and type, and whether it is damaged or a repeat."""

from collections.abc import Iterable, Iterator
from typing import Any

from explorable.evidence.decoded import Evidence
from explorable.evidence.repeats import repeats
from explorable.evidence.source import Footage, Unusable

_FACTS = ("time", "picture_type", "field", "file")


def list_frames(footage: Footage, numbers: Iterable[int]) -> Iterator[dict[str, Any]]:
    """A row for each frame, decoded one at a time."""
    original: Evidence | None = None
    for number in numbers:
        row: dict[str, Any] = {"number": number, "repeats": None, "damage": None}
        try:
            frame = footage.frame(number)
        except Unusable as error:
            yield row | {"damage": error.reason}
            continue
        if original and repeats(frame.pixels, original.pixels):
            row["repeats"] = original.frame
        else:
            original = frame
        yield row | {name: frame.facts[name] for name in _FACTS if name in frame.facts}

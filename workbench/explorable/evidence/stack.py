"""The frames or slices that one session holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from explorable.evidence.decoded import Evidence, levels_of
from explorable_audit.arrays import Blobs
from explorable_audit.box import Box
from explorable_audit.errors import InputError
from explorable_audit.evidence import MAX_FRAMES, MAX_STACK_PIXELS, EvidenceRecord, LeftOut

Frames = int | str | Sequence[int] | None
"""A number, text such as ``10-20`` or ``3,5,8-9``, or the numbers themselves. They count from 0."""


@dataclass
class Stack:
    frames: list[Evidence]
    """All of one shape and type. The first speaks for the source, and is the reference frame."""
    axis: Literal["frames", "slices"]
    left_out: list[LeftOut] = field(default_factory=list)

    def record(self, blobs: Blobs) -> EvidenceRecord:
        """Describe the evidence for a session, and put its pixels into ``blobs``."""
        own = {
            "frames": tuple(frame.record(blobs) for frame in self.frames),
            "levels": levels_of(self.frames),
            "lossy": any(frame.lossy for frame in self.frames),
            "axis": self.axis,
            "left_out": tuple(self.left_out),
        }
        names = EvidenceRecord.model_fields.keys() - own
        return EvidenceRecord.model_validate(own | {n: getattr(self.frames[0], n) for n in names})


def require_room(box: Box, count: int) -> None:
    if box.area * count > MAX_STACK_PIXELS:
        raise InputError(
            f"{count} frames of {box.shape[1]}x{box.shape[0]} are over the limit of "
            f"{MAX_STACK_PIXELS:,} pixels in a session; use --crop or fewer frames"
        )


def frame_numbers(frames: Frames) -> list[int] | None:
    """The numbers in the order given, each once."""
    if frames is None:
        return None
    parts: list[Sequence[int]] = []
    if isinstance(frames, str):
        for part in frames.split(","):
            if not (ends := re.fullmatch(r"\s*(\d{1,9})\s*(?:[-\u2013]\s*(\d{1,9})\s*)?", part)):
                raise InputError(f"{frames!r} is not a frame such as 12, or a range such as 10-20")
            first, last = int(ends[1]), int(ends[2] or ends[1])
            parts.append(range(first, last + 1) if first <= last else range(first, last - 1, -1))
    else:
        parts.append([frames] if isinstance(frames, int) else frames)
    if not 0 < sum(map(len, parts)) <= MAX_FRAMES:
        raise InputError(f"a session holds 1 to {MAX_FRAMES:,} frames or slices")
    return list(dict.fromkeys(number for part in parts for number in part))

"""Telling a frame that was written twice from a second exposure.

A change of frame rate repeats frames, and a codec then codes each copy a little differently. Such a
copy shows as a pause: far less change than in the steps before and after it.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from explorable.evidence.decoded import Evidence
from explorable_audit.box import Box

LONGEST_PAUSE = 4
_PAUSE = 0.25
_COMPARED = 250_000


def fingerprint(frame: Evidence) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(frame.pixels).data).digest()


def change(frame: Evidence, earlier: Evidence) -> float:
    """The RMS difference where two frames, or crops of them, cover the same place."""
    boxes = [_place(frame), _place(earlier)]
    shared = boxes[0] & boxes[1]
    if not shared.area or frame.pixels.shape[2] != earlier.pixels.shape[2]:
        return np.inf
    step = int((shared.area / _COMPARED) ** 0.5) + 1
    now, before = (
        each.pixels[shared.within(box)][::step, ::step].astype(np.float32)
        for each, box in zip((frame, earlier), boxes, strict=True)
    )
    return float(np.square(now - before).mean() ** 0.5)


def is_pause(changes: Sequence[float], place: int) -> bool:
    """Whether one of the changes between successive frames is that of a repeat."""
    before = changes[max(place - LONGEST_PAUSE, 0) : place]
    after = changes[place + 1 : place + 1 + LONGEST_PAUSE]
    sides = [max(side) for side in (before, after) if side]
    return bool(sides) and changes[place] < _PAUSE * min(sides) < np.inf


def _place(frame: Evidence) -> Box:
    (left, top), (height, width) = frame.origin, frame.pixels.shape[:2]
    return Box(top, left, top + height, left + width)

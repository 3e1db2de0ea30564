"""Filling a session's stack: each frame is cropped where the region has gone, or left out."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from explorable.evidence.decoded import Evidence, cut
from explorable.evidence.repeats import change, fingerprint, is_pause
from explorable.evidence.source import Footage, Unusable
from explorable.evidence.stack import Stack, require_room
from explorable.footage import warps
from explorable.footage.registering import grey
from explorable.footage.tracking import Tracker
from explorable.footage.warps import moved, shift
from explorable_audit.box import Box
from explorable_audit.errors import InputError
from explorable_audit.evidence import LeftOut

_STILL = 0.1
"""In pixels. A frame that has moved further than this is no copy."""


def follow(
    stack: Stack,
    footage: Footage,
    reference: Evidence,
    box: Box,
    numbers: Sequence[int],
    progress: Callable[[float], object] | None,
) -> None:
    """Add the frames ``numbers`` to a stack that holds ``box`` of the whole frame ``reference``."""
    require_room(box, len(numbers) + 1)
    follower, first = _Follower(reference, box), reference.frame
    found: dict[int, Evidence | str] = {}
    later, earlier = [n for n in numbers if n > first], [n for n in numbers if n < first]
    for run in (sorted(later), sorted(earlier, reverse=True)):
        follower.tracker.restart()
        for number in run:
            try:
                found[number] = follower.take(footage.frame(number))
            except Unusable as error:
                found[number] = error.reason
            if progress:
                progress(len(found) / len(numbers))
    kept = [each for each in found.values() if isinstance(each, Evidence)]
    found |= dict(_near_repeats(stack.frames[0], kept))
    for number in numbers:
        if isinstance(outcome := found[number], str):
            stack.left_out.append(LeftOut(number=number, reason=outcome))
        else:
            stack.frames.append(outcome)
    if len(stack.frames) == 1:
        stack.frames[0].warnings.append("No other frame could be used, so nothing is fused.")


class _Follower:
    def __init__(self, reference: Evidence, box: Box) -> None:
        self._reference, self._box = reference, box
        self.tracker = Tracker(grey(reference.pixels), box)
        self._seen = {fingerprint(cut(reference, box)): reference.frame}

    def take(self, frame: Evidence) -> Evidence | str:
        """The frame's crop with its warp, or why it is left out."""
        reference, box = self._reference, self._box
        (height, width), (rows, columns) = box.shape, frame.pixels.shape[:2]
        layouts = [(each.pixels.shape[2], each.pixels.dtype) for each in (frame, reference)]
        if layouts[0] != layouts[1] or rows < height or columns < width:
            return "its size, depth or channels do not match the first frame's"
        found = self.tracker.find(grey(frame.pixels), frame.frame - reference.frame)
        if not found:
            return "it does not register (the region was not found)"
        x, y = moved(found.warp, warps.middle(box))[:, 0]
        left = min(max(round(x - width / 2), 0), columns - width)
        top = min(max(round(y - height / 2), 0), rows - height)
        try:
            crop = cut(frame, Box(top, left, top + height, left + width))
        except InputError as error:
            return str(error)
        if (first := self._seen.setdefault(fingerprint(crop), frame.frame)) != frame.frame:
            return f"it repeats frame {first}"
        if found.fault:
            return found.fault
        warp = shift(-left, -top) @ found.warp @ shift(box.left, box.top)
        crop.warp = tuple((warp / warp[2, 2]).ravel().tolist())
        crop.facts |= {
            "likeness": round(found.likeness, 3),
            "position_error": round(found.error, 3),
        }
        return crop


def _near_repeats(reference: Evidence, others: list[Evidence]) -> Iterator[tuple[int, str]]:
    """The frames that a codec has coded a second time, each with the reason to leave it out."""
    frames = sorted([reference, *others], key=lambda frame: frame.frame)
    for field in (None, "top", "bottom") if reference.lossy else ():
        pairs = list(pairwise(frame for frame in frames if frame.facts.get("field") == field))
        changes = [change(*pair) for pair in pairs]
        for place, pair in enumerate(pairs):
            if is_pause(changes, place) and math.dist(*map(_position, pair)) < _STILL:
                original, copy = pair[::-1] if pair[1] is reference else pair
                yield copy.frame, f"it repeats frame {original.frame}, but for the codec's errors"


def _position(frame: Evidence) -> tuple[float, float]:
    """Where the middle of the region lies in the whole frame."""
    warp = shift(*frame.origin) @ warps.of(frame.warp)
    x, y = moved(warp, warps.middle(Box.of(frame.pixels.shape)))[:, 0]
    return x, y

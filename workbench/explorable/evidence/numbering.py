"""Frame numbers: the order of display, the same after a seek as from the start."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from explorable.evidence.index import REORDER
from explorable.evidence.packets import Packets
from explorable.evidence.pictures import Decoding, Picture

_PROBED = 8


class Numbering:
    """Frame 0 is the first key frame. What is shown before it cannot be decoded.

    Where the file times every picture, a frame's number is the rank of its time. Elsewhere frames
    are counted as they leave the decoder, and the count is set right at each key frame.
    """

    def __init__(self, packets: Packets) -> None:
        self._packets, first = packets, int(packets.keys[0])
        decoding = Decoding(packets, first, gappy=True)
        probed = list(islice(decoding, _PROBED))
        self.sample = next((picture.frame for picture in probed), None)
        """The first picture that decodes."""
        places = np.sort([picture.place for picture in probed])
        self._gappy = len(probed) == _PROBED and not (np.diff(places) == 1).any()
        self._gappy &= not decoding.broken
        self._timed = packets.timed and not self._gappy
        self.skipped = first + len(decoding.silent) * (not self._gappy)
        """Pictures at the start that build on others which the file lacks."""
        self.count = len(packets) - self.skipped
        if self._timed:
            self._rank(first)
        elif self._gappy:
            self.count = sum(1 for _ in Decoding(packets, first, gappy=True))

    def _rank(self, first: int) -> None:
        packets = self._packets
        shown = np.flatnonzero(~packets.hidden & (packets.pts >= packets.pts[first]))
        order = shown[np.argsort(packets.pts[shown])]
        self.skipped = int((~packets.hidden).sum()) - len(order)
        self._numbers = np.full(len(packets), -1)
        self._numbers[order] = np.arange(len(order))
        self._times, self.count = packets.pts[order], len(order)

    def start_for(self, number: int) -> int:
        """The key packet from which decoding reaches frame ``number``, and knows it."""
        keys = self._packets.keys
        if self._timed:
            return int(
                keys[max(int((self._packets.pts[keys] <= self._times[number]).sum()) - 1, 0)]
            )
        if self._gappy:
            return int(keys[0])
        # The count is known from the second key frame on, whose leading B-frames need the first.
        return int(keys[max(int((keys - self.skipped + REORDER <= number).sum()) - 2, 0)])

    def number_at(self, place: int) -> int:
        """Roughly, the frame that a packet holds."""
        return place - self.skipped

    def from_key(self, start: int) -> Iterator[tuple[int, Picture]]:
        """Numbered pictures from the key packet ``start`` on. Those that are lost are missing."""
        keys = self._packets.keys
        pictures = iter(Decoding(self._packets, start, gappy=self._gappy, wary=True))
        if start != keys[0]:
            first = next(pictures, None)
            if not (first and first.place == start and first.stands_alone and not first.fault):
                # A recovery point, or damage: only the pictures before it can tell.
                earlier = keys[keys < start]
                yield from self.from_key(int(earlier[-1] if first and first.fault else keys[0]))
                return
            pictures = chain([first], pictures)
        if self._timed:
            yield from ((int(n), p) for p in pictures if (n := self._numbers[p.place]) >= 0)
        else:
            yield from self._counted(pictures, start, set(keys.tolist()))

    def _counted(
        self, pictures: Iterator[Picture], start: int, keys: set[int]
    ) -> Iterator[tuple[int, Picture]]:
        number = 0 if start == min(keys) else None
        recent: list[int] = []
        for picture in pictures:
            if picture.place > start and picture.place in keys and not self._gappy:
                # Before a key frame come all packets stored before it, and its leading B-frames.
                leading = max(recent, default=0) - picture.place
                number = picture.place + max(leading, 0) - self.skipped
            if number is not None:
                yield number, picture
                number += 1
            recent = [*recent[-REORDER:], picture.place]

    def time(self, number: int, place: int) -> float:
        """Seconds: the file's own timestamp, or else as its frame rate implies."""
        packets = self._packets
        if packets.timed:
            return float(int(packets.pts[place]) * packets.tick)
        if packets.format.name in ("avi", "asf") and not self._gappy:
            # These leave gaps in their clock for frames that were dropped in recording.
            return float(
                int(packets.dts[min(number + self.skipped, len(packets) - 1)]) * packets.tick
            )
        return number * packets.interval

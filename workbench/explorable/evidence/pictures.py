"""Decoding a clip's packets, and following damage from picture to picture."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import av
from av.video.frame import PictureType

from explorable.evidence.garbling import Garbling
from explorable.evidence.index import REORDER
from explorable.evidence.packets import Packets
from explorable.evidence.units import NAL_CODECS


@dataclass
class Picture:
    place: int
    frame: av.VideoFrame
    fault: str | None = None

    @property
    def stands_alone(self) -> bool:
        return bool(self.frame.key_frame and self.frame.pict_type == PictureType.I)


class Decoding:
    """The pictures from one key packet on, in the order of display.

    Parameters
    ----------
    gappy
        Whether sound packets may give no picture, as the second of two fields does.
    wary
        Whether to look for garbled pictures too, which takes a few times as long.
    """

    def __init__(self, packets: Packets, start: int, *, gappy: bool, wary: bool = False) -> None:
        self._packets, self._start, self._gappy = packets, start, gappy
        self._wary = wary and packets.codec.canonical_name in NAL_CODECS
        self._by_count = False
        """Whether a picture's number depends on pictures that are stored after it."""
        self._awaited: set[int] = set()
        self._ready: deque[Picture] = deque()
        self.broken: set[int] = set()
        """Packets known to be damaged, since the last key frame."""
        self.silent: list[int] = []
        """The first few packets that gave neither a picture nor an error."""

    def __iter__(self) -> Iterator[Picture]:
        codec, packets = self._packets.starting(self._start)
        # With threads, an error is reported late, against another packet.
        codec.thread_count = 1
        # H.264's decoder flags what it conceals, and its strict mode refuses a sound open GOP.
        name = self._packets.codec.canonical_name
        strict = "+explode" * (name != "h264")
        codec.options = {**codec.options, "err_detect": f"crccheck{strict}"}
        self._by_count = codec.has_b_frames and not self._packets.timed
        garbling = Garbling(name, codec.extradata, self._packets.samples) if self._wary else None
        for place, packet in packets:
            if packet is None:
                self.broken.add(place)
                continue
            # The decoder hands a packet's time on to its picture, so the place travels as that.
            packet.pts, packet.dts = place, None
            garbled = garbling and garbling.finds(bytes(packet), packet.is_keyframe)
            if garbled or packet.is_corrupt or self._packets.unsound[place]:
                self.broken.add(place)
            if not self._packets.hidden[place]:
                self._awaited.add(place)
            try:
                self._take(codec.decode(packet))
            except av.FFmpegError:
                self.broken.add(place)
            yield from self._release(REORDER)
        certain = len(self._ready)
        try:
            self._take(codec.decode(None))
        except av.FFmpegError:
            self.broken |= self._awaited
        if self._packets.incomplete or len(self._packets) - 1 in self.broken:
            # The decoder held these back for B-frames that may be among what is missing.
            for picture in list(self._ready)[certain:]:
                picture.fault = "the clip is cut short here, so its number is uncertain"
        yield from self._release(0)

    def _take(self, frames: list[av.VideoFrame]) -> None:
        for frame in frames:
            if frame.pts in self._awaited:
                self._awaited.remove(frame.pts)
                self._ready.append(Picture(frame.pts, frame))
                if frame.is_corrupt:
                    self.broken.add(frame.pts)

    def _release(self, patience: int) -> Iterator[Picture]:
        """A B-frame is shown before the picture it builds on, so it waits for news of that one."""
        while self._ready:
            picture = self._ready[0]
            earlier = {place for place in self._awaited if place < picture.place}
            if earlier and len(self._ready) <= patience:
                return
            self._give_up(earlier)
            yield self._judged(self._ready.popleft())

    def _give_up(self, places: set[int]) -> None:
        self._awaited -= places
        for place in sorted(places - self.broken):
            if place == self._start + 1 + len(self.silent) and self._start not in self.broken:
                # In an open GOP, the pictures after the first build on ones that were not read.
                self.silent.append(place)
            elif not self._gappy:
                self.broken.add(place)

    def _judged(self, picture: Picture) -> Picture:
        if self._packets.orphaned[picture.place]:
            picture.fault = "it builds on a frame that is missing"
        elif picture.place in self.broken:
            picture.fault = "its data is damaged"
        elif picture.stands_alone:
            # Pictures stored after a key frame but shown before it have been judged already.
            self.broken = {place for place in self.broken if place > picture.place}
        elif any(place < picture.place for place in self.broken):
            picture.fault = "it may be predicted from a damaged frame"
        if self.broken and self._by_count and not picture.fault:
            picture.fault = "it is next to a damaged frame, so its number is uncertain"
        return picture

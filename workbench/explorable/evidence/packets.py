"""A clip's coded pictures, before any is decoded."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NoReturn

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from explorable.evidence.decoded import require_size
from explorable.evidence.index import NO_TIME, Packet, index_of, is_timed
from explorable_audit.errors import InputError
from explorable_audit.evidence import MAX_EVIDENCE_PIXELS

_UNTIMED = ("avi", "asf", "h264", "hevc")
"""These give no time of display, so with B-frames only the decoder knows the order."""
_SAMPLES = 7
_TRAILER = 64
_LAST_PARTS = (
    rb"\x1c\x53\xbb\x6b|\x12\x54\xc3\x67|\x11\x4d\x9b\x74|\x10\x43\xa7\x70|\x19\x41\xa4\x69"
)
"""What may follow Matroska's last packet: cues, tags, a seek head, chapters or attachments."""


class Packets:
    """The video packets of one file. A packet's place is its rank in the file, from 0."""

    def __init__(self, path: Path, kind: str) -> None:
        self._file, self._kind = path.open("rb"), kind
        self._container: InputContainer | None = None
        try:
            self._index()
        except BaseException:
            self.close()
            raise

    def _index(self) -> None:
        stream = self._open()
        self.format = stream.container.format
        declared = stream.frames
        self.tick = stream.time_base or 0
        self.aspect = float(stream.sample_aspect_ratio or 1)
        self.interval = 1 / float(stream.average_rate or stream.guessed_rate or 25)
        self.codec = stream.codec_context.codec
        self.field_order: int = getattr(stream.codec_context, "field_order", 0)
        self.samples: dict[bool, list[bytes]] = {True: [], False: []}
        """The first few key packets, and the first few others."""
        self._end = 0
        rows = index_of(self._sampled(), stream, self._kind)
        self.pts, self.dts = rows["pts"], rows["dts"]
        self._positions, self._sizes = rows["position"], rows["size"]
        self.keys = np.flatnonzero(rows["key"] if rows["key"].any() else rows["size"][:1])
        self.hidden = rows["hidden"] > 0
        """Pictures that an edit list cuts off. They are decoded, since others build on them."""
        self.orphaned = rows["orphaned"] > 0
        self.unsound = (rows["holed"] > 0) | (rows["size"] == 0) | self.orphaned
        # An AVI file counts the frames that were dropped in recording, and leaves gaps for them.
        held = int(self.dts[-1]) + 1 if self._kind == "avi" else len(rows)
        edited = self._kind == "mov" and len(stream.index_entries) <= held
        self.incomplete = (declared > held and not edited) or self._segment_is_cut()
        self.timed = self.format.name not in _UNTIMED and is_timed(rows)

    def _sampled(self) -> Iterator[Packet]:
        for packet in self._rest(every_stream=True):
            self._end = max(self._end, packet.pos or 0) + packet.size
            kept = self.samples[packet.is_keyframe]
            if len(kept) < _SAMPLES and packet.stream_index == self._stream.index:
                kept.append(bytes(packet))
            yield packet

    def _segment_is_cut(self) -> bool:
        """Matroska declares no count of frames, but it does declare its length."""
        self._file.seek(0)
        segment = re.search(rb"\x18\x53\x80\x67\x01(?!\xff)(.{7})", self._file.read(256), re.DOTALL)
        if not segment:
            return False
        end = segment.end() + int.from_bytes(segment[1])
        self._file.seek(self._end)
        unread = end - self._end > _TRAILER and not re.search(
            _LAST_PARTS, self._file.read(_TRAILER)
        )
        return unread or end > self._file.seek(0, os.SEEK_END)

    def __len__(self) -> int:
        return len(self.pts)

    def starting(self, place: int) -> tuple[av.VideoCodecContext, Iterator[tuple[int, Packet]]]:
        """A fresh decoder, and the packets from ``place`` on. A lost one is None."""
        rest = self._sought(place) if place else None
        if not rest:
            self._open()
            rest = islice(self._rest(), int(np.count_nonzero(self._sizes[:place])), None)
        places = range(place, len(self))
        packets = ((n, next(rest, None) if self._sizes[n] else None) for n in places)
        return self._stream.codec_context, packets

    def _sought(self, place: int) -> Iterator[Packet] | None:
        """Demuxers land in different places, so the packet is known by its bytes' position."""
        stream, position = self._open(), self._positions[place]
        time = int(self.pts[place] if self.dts[place] == NO_TIME else self.dts[place])
        if time != NO_TIME and position and self._container:
            with suppress(av.FFmpegError):
                self._container.seek(time, stream=stream)
                for packet in (rest := self._rest()):
                    if (packet.pos, packet.size) == (position, self._sizes[place]):
                        return chain([packet], rest)
                    if (packet.pos or 0) > position:
                        break
        return None

    def close(self) -> None:
        if self._container:
            self._container.close()
        self._file.close()

    def _open(self) -> VideoStream:
        if self._container:
            self._container.close()
        self._file.seek(0)
        # FFmpeg gets an open file, one family of formats, and no way to open anything else.
        self._container = av.open(
            self._file,
            "r",
            format=None if "," in self._kind else self._kind,
            options={"max_pixels": str(MAX_EVIDENCE_PIXELS)},
            container_options={"format_whitelist": self._kind, "protocol_whitelist": "none"},
            metadata_errors="replace",
            io_open=_refuse,
        )
        stream = self._container.streams.best("video")
        if not isinstance(stream, VideoStream):
            raise InputError("it holds no video")
        if not stream.codec_context:
            raise InputError("FFmpeg has no decoder for its video")
        require_size(stream.height, stream.width)
        self._stream = stream
        return stream

    def _rest(self, *, every_stream: bool = False) -> Iterator[Packet]:
        assert self._container
        packets = self._container.demux() if every_stream else self._container.demux(self._stream)
        with suppress(av.InvalidDataError):
            yield from (packet for packet in packets if packet.size)


def _refuse(*request: object) -> NoReturn:
    raise InputError("it refers to another file, and only the file given is read")

"""A clip's coded pictures, before any is decoded."""

import os
import re
from array import array
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from explorable.evidence.decoded import require_size
from explorable_audit.errors import InputError
from explorable_audit.evidence import MAX_EVIDENCE_PIXELS

Packet = Any
"""An ``av.Packet``, which only some releases of PyAV make generic."""

_NONE = np.iinfo(np.int64).min
_UNTIMED = ("avi", "asf", "h264", "hevc")
"""These give no time of display, so with B-frames only the decoder knows the order."""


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
        rows, escaped = array("q"), self.codec.canonical_name in ("h264", "hevc")
        for p in self._rest():
            times = (_NONE if time is None else time for time in (p.pts, p.dts))
            rows.extend((*times, p.pos or 0, p.size, p.is_keyframe, p.is_discard))
            rows.append(escaped and _has_hole(bytes(p)))
        table = np.frombuffer(rows, np.int64).reshape(-1, 7)
        if not len(table):
            raise ValueError("it holds no frames")
        self.pts, self.dts, self._where = table[:, 0], table[:, 1], table[:, 2:4]
        self.keys = np.flatnonzero(table[:, 4]) if table[:, 4].any() else np.zeros(1, np.int64)
        self.hidden = table[:, 5] > 0
        """Pictures that an edit list cuts off. They are decoded, since others build on them."""
        # Zeros in most packets are a recorder's own padding.
        self.holed = (table[:, 6] > 0) & (table[:, 6].mean() < 0.5)
        """Packets with a stretch wiped to zero, which decoders read without complaint."""
        # An AVI file counts the frames that were dropped in recording, and leaves gaps for them.
        held = int(self.dts[-1]) + 1 if self._kind == "avi" else len(table)
        edited = self._kind == "mov" and len(stream.index_entries) <= held
        self.incomplete = (declared > held and not edited) or self._segment_is_cut()
        self.timed = self.format.name not in _UNTIMED and self._in_order()

    def _segment_is_cut(self) -> bool:
        """Matroska declares no count of frames, but it does declare its length."""
        self._file.seek(0)
        segment = re.search(rb"\x18\x53\x80\x67\x01(?!\xff)(.{7})", self._file.read(256), re.DOTALL)
        size = self._file.seek(0, os.SEEK_END)
        return bool(segment and segment.end() + int.from_bytes(segment[1]) > size)

    def _in_order(self) -> bool:
        """Whether every picture has a time of its own, and the clock never starts again."""
        if (self.pts == _NONE).any() or len(np.unique(self.pts)) < len(self.pts):
            return False
        ranks = np.argsort(np.argsort(self.pts))
        return bool(np.abs(ranks - np.arange(len(ranks))).max() <= 32)

    def __len__(self) -> int:
        return len(self.pts)

    def starting(self, place: int) -> tuple[av.VideoCodecContext, Iterator[tuple[int, Packet]]]:
        """A fresh decoder, and the packets from ``place`` on."""
        stream = self._open()
        time = int(self.pts[place] if self.dts[place] == _NONE else self.dts[place])
        if place and time != _NONE and self._container:
            with suppress(av.FFmpegError):
                self._container.seek(time, stream=stream)
                # Demuxers land in different places, so the packet is known by its bytes' position.
                for packet in (rest := self._rest()):
                    if (packet.pos or 0) > self._where[place, 0]:
                        break
                    if self._is_at(packet, place):
                        return stream.codec_context, enumerate(chain([packet], rest), place)
            stream = self._open()
        return stream.codec_context, (p for p in enumerate(self._rest()) if p[0] >= place)

    def close(self) -> None:
        if self._container:
            self._container.close()
        self._file.close()

    def _is_at(self, packet: Packet, place: int) -> bool:
        return bool(packet.pos) and (packet.pos, packet.size) == tuple(self._where[place])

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

    def _rest(self) -> Iterator[Packet]:
        assert self._container
        with suppress(av.InvalidDataError):
            yield from (packet for packet in self._container.demux(self._stream) if packet.size)


def _has_hole(data: bytes) -> bool:
    """H.264 and H.265 escape their zeros, so a run of them can only pad the end of a unit."""
    start = data.find(bytes(8))
    return start >= 0 and data[start:].lstrip(b"\0")[:1] > b"\x01"


def _refuse(*request: object) -> NoReturn:
    raise InputError("it refers to another file, and only the file given is read")

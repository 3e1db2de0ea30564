"""Finding garbled H.264 and H.265 pictures, which FFmpeg decodes without a word.

Arithmetic coding turns any bytes into a picture, but from a wrong bit on it reads them at the wrong
pace. So a garbled slice seldom ends where its data does. FFmpeg does not say how far it has read;
a second decoder finds that out, by whether other bytes around the end give another picture.
"""

import hashlib
import re
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import av
import numpy as np

from explorable.evidence.index import REORDER
from explorable.evidence.units import Framing

_TAIL = 5
"""A sound slice needs its last few bytes. Fewer than this may hold only its end mark."""
_HEADER = 12
_RUN_ON = 64
_TRIES, _TRIES_IN_CONTEXT = 12, 4
"""Without the pictures that it builds on, other motion does not show, and takes several tries."""
_NEAR, _CONTEXT_BYTES = 5, 1 << 25
"""A suspect is tried after this many packets, and then after all that it may build on."""
_LEADING = (8, 9)
"""H.265's RASL units, which a decoder skips after a fresh start. Types 0 and 1 are coded alike."""


class Garbling:
    """Judges the packets of one stream, in the order of the file.

    Parameters
    ----------
    samples
        The first few packets that are key frames (under True), and the first few others.
    """

    def __init__(self, codec: str, setup: bytes | None, samples: dict[bool, list[bytes]]) -> None:
        self._hevc, self._samples = codec == "hevc", samples
        self._framing = Framing(codec, setup)
        self._decoder = cast(av.VideoCodecContext, av.CodecContext.create(codec, "r"))
        self._decoder.extradata, self._decoder.thread_count = setup, 1
        self._decoder.options = {
            "flags": "+output_corrupt",
            "flags2": "+showall+ignorecrop",
            "skip_loop_filter": "all",
        }
        self._context: deque[bytes] = deque()
        self._held = self._since_key = 0
        self._habits: dict[bool, bool] = {}

    def finds(self, packet: bytes, key: bool) -> bool:
        """Whether ``packet`` is garbled. The quick trial, of the packet alone, is confirmed."""
        self._since_key = 0 if key else self._since_key
        found = self._ends_wrongly(packet, (), _TRIES) and not self._is_habit(key)
        if found and not key:
            contexts = list(self._context)[-_NEAR:], self._context
            found = all(self._ends_wrongly(packet, each, _TRIES_IN_CONTEXT) for each in contexts)
        self._context.append(packet)
        self._held, self._since_key = self._held + len(packet), self._since_key + 1
        # The first pictures after a key frame may build on those before it.
        needed = self._since_key if self._since_key > REORDER else len(self._context)
        while len(self._context) > needed or self._held > _CONTEXT_BYTES:
            self._held -= len(self._context.popleft())
        return found

    def _is_habit(self, key: bool) -> bool:
        """Some recorders put bytes of their own after each picture, or each key frame."""
        if key not in self._habits:
            failed = sum(self._ends_wrongly(packet, (), _TRIES) for packet in self._samples[key])
            self._habits[key] = failed > max(len(self._samples[key]) / 2, 1)
        return self._habits[key] or (key and self._is_habit(False))

    def _ends_wrongly(self, packet: bytes, context: Sequence[bytes], tries: int) -> bool:
        units = list(self._framing.units(packet))
        slices = [place for place, unit in enumerate(units) if self._is_slice(unit)]
        if not slices:
            return False
        units = [self._as_trailing(unit) if not context else unit for unit in units]
        *before, last = units[: slices[-1] + 1]
        # Zeros, plain or escaped, are the standard's own padding.
        last = re.sub(rb"\A(?:\0|\x03\0\0)+", b"", last[::-1])[::-1]

        def ending(unit: bytes) -> bytes | None:
            return self._seen(self._framing.packet([*before, unit]), context)

        # FFmpeg itself notices an H.264 slice that runs past its end.
        if not (plain := ending(last + _filling(-1) * self._hevc)):
            return False
        if self._hevc and ending(last + _filling(-2)) != plain:
            return True
        others = (ending(last[:-_TAIL] + _filling(seed)) for seed in range(tries))
        return len(last) > _HEADER + _TAIL and all(other == plain for other in others)

    def _seen(self, packet: bytes, context: Sequence[bytes]) -> bytes | None:
        """The samples of the picture in ``packet``, after a fresh start and ``context``."""
        self._decoder.flush_buffers()
        for earlier in context:
            with suppress(av.FFmpegError):
                self._decoder.decode(av.Packet(earlier))
        marked = av.Packet(packet)
        marked.pts = 1
        try:
            frames = self._decoder.decode(marked) + self._decoder.decode(None)
        except av.FFmpegError:
            return None
        return b"".join(_samples(frame) for frame in frames if frame.pts == 1)

    def _is_slice(self, unit: bytes) -> bool:
        """Of the base layer, which is all that is shown."""
        if self._hevc:
            return unit[0] < 64 and not int.from_bytes(unit[:2]) & 0x1F8
        return unit[0] & 31 in (1, 5)

    def _as_trailing(self, unit: bytes) -> bytes:
        return bytes([unit[0] - 16]) + unit[1:] if self._hevc and unit[0] >> 1 in _LEADING else unit


def _filling(seed: int) -> bytes:
    """Bytes that look random, and hold no start code."""
    return hashlib.shake_128(str(seed).encode()).digest(_RUN_ON).replace(b"\0", b"U")


def _samples(frame: av.VideoFrame) -> bytes:
    """Without the slack at the end of each row, which holds anything."""
    depth = 1 + (frame.format.components[0].bits > 8)
    planes: Sequence[Any] = frame.planes
    return b"".join(
        np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width * depth].tobytes()
        for plane in planes
    )

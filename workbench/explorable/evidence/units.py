"""The units that H.264 and H.265 packets consist of, and the count that H.264 keeps in them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

NAL_CODECS = ("h264", "hevc")

_START = b"\0\0\1"
_LENGTH_BYTE = {"h264": 4, "hevc": 21}
"""Where an MP4 configuration gives the size of each unit's length (ISO/IEC 14496-15)."""
_SLICE, _IDR, _SEQUENCE = 1, 5, 7
_INTRA = 2
_PLAIN_PROFILES = (66, 77, 88)
"""Baseline, Main and Extended, whose sequence header lacks the format of the samples."""


class Framing:
    """How a stream sets its units apart: by their lengths, as MP4 does, or by start codes."""

    def __init__(self, codec: str, setup: bytes | None) -> None:
        self._length = (setup[_LENGTH_BYTE[codec]] & 3) + 1 if setup and setup[0] == 1 else 0

    def units(self, packet: bytes) -> Iterator[bytes]:
        start, size = self._length, len(packet)
        while start < len(packet):
            if self._length:
                size = int.from_bytes(packet[start - self._length : start])
            # Some muxers leave start codes inside a unit of stated length.
            parts = packet[start : start + size].split(_START)
            yield from filter(None, parts[not self._length :])
            start += size + self._length

    def packet(self, units: Iterable[bytes]) -> bytes:
        if not self._length:
            return b"".join(_START + unit for unit in units)
        units = (unit[: 256**self._length - 1] for unit in units)
        return b"".join(len(unit).to_bytes(self._length) + unit for unit in units)


class Counting:
    """Follows H.264's ``frame_num``, which counts the pictures that others may build on.

    Where one is missing, FFmpeg silently builds on a copy of the one before.
    """

    def __init__(self, setup: bytes | None) -> None:
        self._framing, self._bits = Framing("h264", setup), 0
        self._expected: tuple[int, ...] = ()
        if setup and setup[0] == 1 and len(setup) > 8:
            self._read_sequence(setup[8:])

    def skips(self, packet: bytes) -> bool:
        """Whether a picture is missing between the last packet and this one."""
        for unit in self._framing.units(packet):
            if (kind := unit[0] & 31) == _SEQUENCE:
                self._read_sequence(unit)
            elif kind in (_SLICE, _IDR) and self._bits:
                with suppress(ValueError):
                    return self._skips(_Bits(unit[:16]), referred_to=unit[0] > 31)
        return False

    def _skips(self, bits: "_Bits", *, referred_to: bool) -> bool:
        _, kind, _ = (bits.golomb() for _ in range(3))
        number, expected, intra = bits.take(self._bits), self._expected, kind % 5 == _INTRA
        # The second field of a picture repeats its number, and an intra picture may start again.
        self._expected = (number, (number + referred_to) % 2**self._bits, 1 if intra else number)
        return bool(expected) and number not in expected and not intra

    def _read_sequence(self, unit: bytes) -> None:
        """H.264, 7.3.2.1.1. A stream that allows itself gaps is not followed."""
        bits, self._bits = _Bits(unit[:512]), 0
        with suppress(ValueError):
            profile, _, _ = bits.take(8), bits.take(16), bits.golomb()
            if profile not in _PLAIN_PROFILES:
                if (full_colour := bits.golomb() == 3) and bits.take(1):
                    return
                _ = bits.golomb(), bits.golomb(), bits.take(1)
                for table in range(bits.take(1) * (12 if full_colour else 8)):
                    _skip_scaling(bits, 16 if table < 6 else 64)
            width, order = bits.golomb() + 4, bits.golomb()
            if order == 1:
                _ = bits.take(1), bits.golomb(), bits.golomb()
            for _ in range(bits.golomb() if order == 1 else order == 0):
                bits.golomb()
            _, gaps_allowed = bits.golomb(), bits.take(1)
            self._bits = 0 if gaps_allowed else width


class _Bits:
    """A unit's payload. Reading past its end raises ValueError."""

    def __init__(self, unit: bytes) -> None:
        payload = unit[1:].replace(b"\0\0\3", b"\0\0")
        self._value, self._left = int.from_bytes(payload), 8 * len(payload)

    def take(self, count: int) -> int:
        self._left -= count
        taken, self._value = self._value >> self._left, self._value & ((1 << self._left) - 1)
        return taken

    def golomb(self) -> int:
        return self.take(2 * (self._left - self._value.bit_length()) + 1) - 1


def _skip_scaling(bits: _Bits, size: int) -> None:
    scale = 8
    for _ in range(size * bits.take(1)):
        code = bits.golomb()
        if not (scale := (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256):
            break

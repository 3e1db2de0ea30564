"""Video, through PyAV."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import numpy as np
from av.video.frame import PictureType
from pydantic import JsonValue

from explorable.evidence.decoded import Evidence
from explorable.evidence.numbering import Numbering
from explorable.evidence.packets import Packets
from explorable.evidence.pictures import Picture
from explorable.evidence.source import Footage, Unusable, name_of
from explorable_audit.files import sha256_of

_KEPT_PIXELS = 48_000_000
"""Pictures just decoded are kept up to this size, so that stepping backwards is cheap."""
_KEPT_FRAMES = 64
_BOTTOM_FIRST = (3, 5)
"""FFmpeg's AV_FIELD_BB and AV_FIELD_BT."""
_MATRICES = {1: "BT.709", 4: "FCC", 5: "BT.601", 6: "BT.601", 7: "SMPTE 240M", 9: "BT.2020"}
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
"""The display matrix's upper left, as EXIF's orientation tag."""


class Clip(Footage):
    """Any frame of a clip, by its number. Only the last few decoded are held in memory."""

    def __init__(self, path: Path, kind: str, fields: bool | None) -> None:
        self._packets = packets = Packets(path, kind)
        try:
            self._numbering = numbering = Numbering(packets)
            if numbering.sample is None or not numbering.count:
                raise ValueError("none of its frames can be decoded")
        except BaseException:
            packets.close()
            raise
        interlaced = bool(numbering.sample.interlaced_frame)
        super().__init__(path, interlaced if fields is None else fields)
        self._top_first = packets.field_order not in _BOTTOM_FIRST
        self._orientation = _orientation(numbering.sample)
        self._kept: dict[int, Picture] = {}
        self._ahead: Iterator[tuple[int, Picture]] | None = None
        self._reached = -1
        if interlaced and not self.fields:
            self.warnings.append("The clip is interlaced: alternate rows show different moments.")
        if numbering.skipped:
            self.warnings.append(
                f"The clip starts with {numbering.skipped} pictures that build on others which it "
                "lacks. Frame 0 is its first key frame."
            )
        if packets.incomplete:
            self.warnings.append(
                "The clip is cut short, or damaged near its end: it holds less than its header "
                "declares."
            )

    def identity(self, frames: Sequence[Evidence]) -> tuple[str, int]:
        return sha256_of(self.path), self.path.stat().st_size

    def close(self) -> None:
        self._ahead, self._kept = None, {}
        self._packets.close()

    @property
    def _pictures(self) -> int:
        return self._numbering.count

    def _picture(self, number: int) -> Evidence:
        picture = self._kept.get(number) or self._decoded(number)
        if not picture or picture.fault:
            fault = picture and picture.fault
            raise Unusable(self.path, number, fault or "its data is damaged or missing")
        frame, codec = picture.frame, self._packets.codec
        pixels, facts = _samples(frame)
        facts = {
            "time": round(self._numbering.time(number, picture.place), 6),
            "duration": round(
                float(frame.duration * self._packets.tick) or self._packets.interval, 6
            ),
            "picture_type": PictureType(frame.pict_type).name if frame.pict_type else "I",
            "codec": codec.canonical_name,
            **facts,
        }
        evidence = Evidence(
            pixels,
            f"{self._packets.format.long_name}, {codec.canonical_name}",
            f"PyAV {av.__version__}, FFmpeg {av.ffmpeg_version_info}",
            lossy=bool(codec.lossy),
            name=name_of(self.path),
            facts=facts,
        )
        if pixels.ndim == 2:
            evidence.notes.append(f"grey, with its range ({facts['range']}) kept as stored")
        elif not frame.format.is_rgb:
            evidence.notes.append(
                f"converted from {frame.format.name} to RGB; "
                f"range {facts['range']}, colour matrix {facts['colour_matrix']}"
            )
        if self._packets.aspect != 1:
            evidence.display["pixel_aspect"] = self._packets.aspect
        return evidence

    def _decoded(self, number: int) -> Picture | None:
        numbering, start = self._numbering, self._numbering.start_for(number)
        if self._kept and min(self._kept) < number < self._reached:
            return None
        if not self._ahead or not numbering.number_at(start) - 1 <= self._reached < number:
            self._ahead, self._kept = numbering.from_key(start), {}
        # If decoding is interrupted, the next call starts afresh.
        ahead, self._ahead = self._ahead, None
        for self._reached, picture in ahead:
            self._kept[self._reached] = picture
            room = min(_KEPT_PIXELS // (picture.frame.width * picture.frame.height), _KEPT_FRAMES)
            while len(self._kept) > max(room, 2):
                del self._kept[next(iter(self._kept))]
            if self._reached >= number:
                break
        self._ahead = ahead
        return self._kept.get(number)


def _samples(frame: av.VideoFrame) -> tuple[np.ndarray, dict[str, JsonValue]]:
    """The pixels that FFmpeg's own conversion gives, in 8 or 16 bits, and what it went by."""
    layout = frame.format
    deep = max(component.bits for component in layout.components) > 8
    grey = len(layout.components) < 3 and not layout.has_palette
    plain = grey or layout.is_rgb or layout.has_palette
    full = plain or layout.name.startswith("yuvj")
    stated = {1: "limited", 2: "full"}.get(frame.color_range)
    matrix = _MATRICES.get(frame.colorspace, "unstated, taken as BT.601")
    target = ("gray16le" if deep else "gray") if grey else ("rgb48le" if deep else "rgb24")
    return frame.to_ndarray(format=target, threads=1).copy(), {
        "pixel_format": layout.name,
        "range": stated or ("full" if full else "unstated, taken as limited"),
        "colour_matrix": "none" if plain else matrix,
    }


def _orientation(frame: av.VideoFrame) -> int:
    if (side := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    corner = np.frombuffer(bytes(side), np.int32)[[0, 1, 3, 4]].astype(float)
    return _ORIENTATIONS.get(tuple(np.sign(corner).astype(int).tolist()), 1)

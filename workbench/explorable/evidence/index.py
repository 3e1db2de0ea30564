"""A row for each coded picture of a clip, including those that damage has swallowed."""

from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np
from av.video.stream import VideoStream
from numpy.typing import NDArray

from explorable.evidence.units import NAL_CODECS, Counting

Packet = Any
"""An ``av.Packet``, which only some releases of PyAV make generic."""
Rows = NDArray[np.void]

NO_TIME = np.iinfo(np.int64).min
REORDER = 17
"""No picture is shown further than this from its place in the file (H.264 buffers 16)."""

_COLUMNS = ("pts", "dts", "position", "size", "key", "hidden", "holed", "orphaned", "marked")
"""A lost picture has size 0. An edit list cuts off the ``hidden``. ``holed`` ones have bytes wiped
to zero, which decoders read without complaint. ``orphaned`` ones follow a picture that is missing.
At ``marked`` ones the demuxer met damage."""
_ROW = np.dtype([(name, np.int64) for name in _COLUMNS])
_MATROSKA_OVERHEAD = 64
_AVI_HEADER = 8


def index_of(packets: Iterable[Packet], stream: VideoStream, kind: str) -> Rows:
    """The rows of ``stream`` in the order of the file, from the packets of all its streams."""
    listed = [(e.pos, e.timestamp) for e in stream.index_entries if e.size] if kind == "avi" else []
    codec = stream.codec_context.codec.canonical_name
    counting = Counting(stream.codec_context.extradata) if codec == "h264" else None
    values, end, passed_over = array("q"), 0, False
    for p in packets:
        position = p.pos or 0
        passed_over |= kind == "matroska" and 0 < end < position - _MATROSKA_OVERHEAD
        end = max(end, position) + p.size
        if p.stream_index == stream.index:
            values.extend(NO_TIME if time is None else time for time in (p.pts, p.dts))
            values.extend((position, p.size, p.is_keyframe, p.is_discard))
            data = bytes(p) if codec in NAL_CODECS else b""
            orphaned = bool(counting and counting.skips(data))
            values.extend((_has_hole(data), orphaned, passed_over or p.is_corrupt))
            passed_over = False
    rows = np.frombuffer(values, _ROW).copy()
    if not len(rows):
        raise ValueError("it holds no frames")
    # What most packets show is a recorder's own habit.
    for sign in ("holed", "orphaned"):
        rows[sign] *= rows[sign].mean() < 0.5
    if kind == "mpegts":
        rows["marked"] |= rows["orphaned"]
        _hide_fragments(rows)
    if listed:
        return _as_listed(rows, np.array(listed))
    return _gaps_filled(rows) if kind in ("matroska", "mpegts") and is_timed(rows) else rows


def is_timed(rows: Rows) -> bool:
    """Whether every picture has a time of its own, and the clock never starts again."""
    times = rows["pts"]
    if (times == NO_TIME).any() or len(np.unique(times)) < len(times):
        return False
    return bool(np.abs(np.argsort(times) - np.arange(len(times))).max() <= 2 * REORDER)


def _has_hole(data: bytes) -> bool:
    """H.264 and H.265 escape their zeros, so a run of them can only pad the end of a unit."""
    start = data.find(bytes(8))
    return start >= 0 and data[start:].lstrip(b"\0")[:1] > b"\x01"


def _hide_fragments(rows: Rows) -> None:
    """Damage can split a picture's data, and the second piece has no time."""
    for place in np.flatnonzero(rows["pts"][1:] == NO_TIME) + 1:
        before, row = rows[place - 1], rows[place]
        if before["marked"] and before["pts"] != NO_TIME:
            row["pts"], row["key"] = before["pts"] + 1, False
            row["hidden"] = row["holed"] = row["marked"] = True


def _as_listed(rows: Rows, listed: NDArray[np.int64]) -> Rows:
    """With the chunks that an AVI file's index lists, and that the demuxer did not find."""
    positions = listed[:, 0] + _AVI_HEADER
    found = np.isin(positions, rows["position"])
    if found.all() or found.sum() != len(rows):
        return rows
    whole = np.zeros(len(listed), _ROW)
    whole[found] = rows
    whole["dts"] = listed[:, 1]
    return whole


def _gaps_filled(rows: Rows) -> Rows:
    """With a lost picture for each beat that the clock skips next to damage."""
    marked = np.flatnonzero(rows["marked"] | rows["holed"])
    if not len(marked) or len(rows) < 3:
        return rows
    order = np.argsort(rows["pts"])
    times = rows["pts"][order]
    gaps = np.diff(times)
    beats = np.round(gaps / np.median(gaps)).astype(int)
    places, lost = [], []
    for rank in np.flatnonzero((beats > 1) & (beats < 10_000)):
        nearest = marked[np.abs(marked - order[rank + 1]).argmin()]
        if abs(nearest - order[rank + 1]) <= REORDER:
            missing = np.linspace(times[rank], times[rank + 1], beats[rank] + 1)[1:-1]
            places += [nearest] * len(missing)
            lost += missing.round().tolist()
    added = np.zeros(len(lost), _ROW)
    added["pts"] = added["dts"] = lost
    return np.insert(rows, np.array(places, int), added)

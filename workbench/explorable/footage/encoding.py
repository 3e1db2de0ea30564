"""Making clips from arrays, for benchmarks and tests."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from explorable_audit.arrays import Pixels
from explorable_audit.files import StrPath

_RATE = 25
_ALWAYS = {
    # With AVX-512, x264 gives other pixels on each run.
    "libx264": {"x264-params": "cpu-independent=1"},
    "libx265": {"x265-params": "log-level=none:pools=none:frame-threads=1"},
}


def write_clip(
    path: StrPath,
    frames: Iterable[Pixels],
    *,
    crf: int = 23,
    codec: str = "libx264",
    pixel_format: str = "yuv420p",
    times: Sequence[float] | None = None,
    options: dict[str, str] | None = None,
    prepare: Callable[[Any], object] | None = None,
) -> Path:
    """Encode grey or RGB frames of 8 or 16 bits, in the container that the suffix names.

    Parameters
    ----------
    times
        Each frame's time in seconds. By default there are 25 frames a second.
    options
        The encoder's own.
    prepare
        Called with PyAV's stream before the first frame, to set tags.
    """
    settings = _ALWAYS.get(codec, {}) | {"crf": str(crf), "threads": "1"}
    for name, value in (options or {}).items():
        settings[name] = f"{settings[name]}:{value}" if name in _ALWAYS.get(codec, {}) else value
    tick = Fraction(1, _RATE if times is None else 1000)
    with av.open(str(Path(path).absolute()), "w") as container:
        stream: Any = container.add_stream(codec, _RATE, settings)
        for number, pixels in enumerate(frames):
            colours = np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3))
            layout = "rgb24" if pixels.dtype == np.uint8 else "rgb48le"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(colours), layout)
            frame.pts, frame.time_base = (
                number if times is None else round(times[number] / tick),
                tick,
            )
            if number == 0:
                stream.height, stream.width = pixels.shape[:2]
                stream.pix_fmt, stream.codec_context.time_base = pixel_format, tick
                if prepare:
                    prepare(stream)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return Path(path)

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from explorable import read_evidence
from explorable.evidence import Unusable, open_footage
from support import photograph

av = pytest.importorskip("av")
from explorable.footage.encoding import write_clip  # noqa: E402

COUNT = 56
OPEN = {"x264-params": "keyint=12:scenecut=0:bframes=3:b-adapt=0:open-gop=1"}
CLOSED = {"x264-params": "keyint=12:scenecut=0:bframes=3:b-adapt=0"}
HEVC = {"x265-params": "keyint=12:scenecut=0:bframes=3:b-adapt=0:open-gop=1"}
UNEVEN = np.cumsum(np.random.default_rng(0).choice([0.02, 0.04, 0.3], COUNT)).round(3).tolist()


@cache
def pan():
    scene, random = photograph("chelsea") // 2, np.random.default_rng(0)
    views = (scene[n : n + 48, 100 + 2 * n : 164 + 2 * n] for n in range(COUNT))
    return [view + random.integers(0, 16, (48, 64, 1), np.uint8) for view in views]


def played(path):
    """Every frame, by plain decoding from the start."""
    with av.open(str(path)) as container:
        return [(f.to_ndarray(format="rgb24"), f) for f in container.decode(video=0)]


def packets(path):
    with av.open(str(path)) as container:
        return [(p.pos, p.size) for p in container.demux(video=0) if p.size]


def sound_frames(path):
    """The frames that are handed out, each read after a fresh seek."""
    found = {}
    with open_footage(path) as footage:
        count = footage.count
    for number in range(count):
        with open_footage(path) as footage:
            try:
                found[number] = footage.frame(number).pixels
            except Unusable as error:
                assert f"frame {number} " in str(error)  # noqa: PT017
    return found


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("open.mp4", {"options": OPEN}),
        ("uneven.mov", {"options": CLOSED, "times": UNEVEN}),
        ("uneven.mkv", {"options": OPEN, "times": UNEVEN}),
        ("open.avi", {"options": OPEN}),
        ("open.ts", {"options": OPEN}),
        ("open.h264", {"options": OPEN}),
        ("refresh.mp4", {"options": {"x264-params": "keyint=12:intra-refresh=1"}}),
        ("hevc.mp4", {"codec": "libx265", "options": HEVC}),
        ("open.hevc", {"codec": "libx265", "options": HEVC}),
        ("mpeg4.avi", {"codec": "mpeg4", "options": {"bf": "2", "g": "12"}}),
        ("mpeg2.mpg", {"codec": "mpeg2video", "options": {"bf": "2", "g": "12"}}),
        ("mjpeg.avi", {"codec": "mjpeg", "pixel_format": "yuvj420p"}),
    ],
)
def test_a_frame_by_seeking_is_the_frame_by_decoding_from_the_start(name, settings):
    expected = played(write_clip(name, pan(), **settings))
    assert len(expected) == COUNT
    renamed = Path(name).rename("clip é 1.DAT")
    for number in range(0, COUNT, 1):
        frame = read_evidence(renamed, frame=number)
        assert np.array_equal(frame.pixels, expected[number][0]), number
        assert frame.facts["picture_type"] == " IPB"[expected[number][1].pict_type]
        if not name.endswith((".ts", ".mpg")):
            time = settings["times"][number] if "times" in settings else number / 25
            assert frame.facts["time"] == pytest.approx(time, abs=1e-3)
    with open_footage(renamed) as footage:
        assert (footage.count, footage.warnings) == (COUNT, [])
        for number in np.random.default_rng(1).permutation(COUNT).tolist():
            assert np.array_equal(footage.frame(number).pixels, expected[number][0]), number


@pytest.mark.parametrize(
    ("name", "fill"), [("c.mp4", 255), ("c.h264", 0), ("c.avi", 255), ("hevc.mp4", 0)]
)
@pytest.mark.parametrize("place", [0, 24, 25, 28])
def test_a_damaged_clip_yields_its_good_frames_and_names_the_bad(name, fill, place):
    settings = {"codec": "libx265", "options": HEVC} if "hevc" in name else {"options": OPEN}
    expected = played(write_clip(name, pan(), crf=10, **settings))
    start, size = packets(name)[place]
    data = bytearray(Path(name).read_bytes())
    length = size // 4
    data[start + size - 2 * length : start + size - length] = bytes([fill]) * length
    Path(name).write_bytes(data)
    found = sound_frames(name)
    assert COUNT - 20 <= len(found) < COUNT
    for number, pixels in found.items():
        assert np.array_equal(pixels, expected[number][0]), number


@pytest.mark.parametrize("name", ["c.mp4", "c.mkv", "c.h264", "c.avi"])
@pytest.mark.parametrize("place", [41, 42, 43])
def test_a_clip_cut_short_keeps_its_numbers(name, place):
    def index_first(stream):
        stream.container.container_options["movflags"] = "faststart"

    expected = played(write_clip(name, pan(), crf=10, options=CLOSED, prepare=index_first))
    start, size = packets(name)[place]
    Path(name).write_bytes(Path(name).read_bytes()[: start + size // 2])
    found = sound_frames(name)
    assert len(found) >= 36
    for number, pixels in found.items():
        assert np.array_equal(pixels, expected[number][0]), number

import gc
import hashlib
import struct
import subprocess
import sys
from contextlib import nullcontext
from fractions import Fraction
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from explorable import InputError, Session, read_evidence
from explorable.evidence import Unusable, open_footage, read_stack
from support import photograph

av = pytest.importorskip("av")
from explorable.evidence.packets import Packets  # noqa: E402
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


def sound_frames(path, afresh=True):
    """The frames that are handed out, in one pass but for a fresh seek to every fifth."""
    found = {}
    with open_footage(path) as whole:
        for number in range(whole.count):
            with (
                open_footage(path) if afresh and number % 5 == 0 else nullcontext(whole) as footage
            ):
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
        ("open.flv", {"options": OPEN}),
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
    for number in (*range(15), *range(22, 26), *range(46, COUNT)):
        frame = read_evidence(renamed, frame=number)
        assert np.array_equal(frame.pixels, expected[number][0]), number
        assert frame.facts["picture_type"] == " IPB"[expected[number][1].pict_type]
        if not name.endswith((".ts", ".mpg", ".flv")):
            time = settings["times"][number] if "times" in settings else number / 25
            assert frame.facts["time"] == pytest.approx(time, abs=1e-3)
    with open_footage(renamed) as footage:
        assert (footage.count, footage.warnings) == (COUNT, [])
        for number in np.random.default_rng(1).permutation(COUNT)[:24].tolist():
            assert np.array_equal(footage.frame(number).pixels, expected[number][0]), number


@pytest.mark.parametrize(
    ("name", "fill"), [("c.mp4", 255), ("c.h264", 0), ("c.avi", 255), ("hevc.mp4", 0)]
)
@pytest.mark.parametrize("place", [0, 25, 28])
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


@pytest.mark.parametrize("name", ["hevc.mp4", "c.hevc", "c.mp4", "c.h264"])
def test_garbled_frames_are_named_though_the_decoder_says_nothing(name):
    settings = {"codec": "libx265", "options": HEVC} if "hevc" in name else {"options": OPEN}
    expected = [pixels for pixels, _ in played(write_clip(name, pan()[:20], crf=10, **settings))]
    data, random, silent, named = Path(name).read_bytes(), np.random.default_rng(0), 0, 0
    for start, size in packets(name)[1:] * 2:
        at = start + size // 2
        Path("garbled").write_bytes(data[:at] + random.bytes(4) + data[at + 4 :])
        if not any(frame.is_corrupt for _, frame in played("garbled")):
            found = sound_frames("garbled", afresh=False).items()
            silent += 1
            named += all(np.array_equal(pixels, expected[number]) for number, pixels in found)
    assert named >= 0.7 * silent > 3


@pytest.mark.parametrize("name", ["c.h264", "c.hevc"])
@pytest.mark.parametrize(("after", "count"), [("every frame", 10), ("key frames", 30)])
def test_a_recorders_own_bytes_after_its_frames_are_no_damage(name, after, count):
    settings = {"codec": "libx265", "options": HEVC} if "hevc" in name else {"options": CLOSED}
    with av.open(str(write_clip(name, pan()[:count], **settings))) as container:
        coded = [(bytes(p), p.is_keyframe or after == "every frame") for p in container.demux()]
    Path(name).write_bytes(b"".join(data + b"camera 7 " * 3 * marked for data, marked in coded))
    assert len(sound_frames(name, afresh=False)) == count


@pytest.mark.parametrize("name", ["c.h264", "c.mp4", "c.ts"])
@pytest.mark.parametrize("more", ["", ":cqm4=" + ",".join(map(str, range(10, 26))), ":cabac=0"])
def test_frames_that_build_on_one_that_the_network_dropped_are_named(name, more):
    options = {"x264-params": "keyint=20:scenecut=0:bframes=0" + more}
    expected = [pixels for pixels, _ in played(write_clip(f"a{name}", pan()[:24], options=options))]
    with av.open(f"a{name}") as whole, av.open(name, "w") as lossy:
        stream = lossy.add_stream_from_template(whole.streams[0])
        for place, packet in enumerate(whole.demux()):
            if packet.size and place != 16:
                packet.stream, packet.pts, packet.dts = (
                    stream,
                    *[place * (packet.duration or 1)] * 2,
                )
                lossy.mux(packet)
    found = sound_frames(name, afresh=False)
    assert np.array_equal(list(found.values()), expected[:16] + expected[20:])
    # Only a transport stream's clock is trusted to show what was lost.
    assert max(found) == 22 + (name == "c.ts")


def test_a_piece_of_a_frame_does_not_upset_the_numbers_of_a_transport_stream():
    expected = played(write_clip("c.ts", pan(), codec="libx265", crf=10, options=HEVC))
    data, places = Path("c.ts").read_bytes(), [start for start, _ in packets("c.ts")]
    for first in range(14, 22):
        start, end = places[first] + 200, places[first + 2] + 200
        Path("c.ts").write_bytes(data[:start] + bytes(end - start) + data[end:])
        found = sound_frames("c.ts", afresh=False)
        assert COUNT - 1 in found
        assert all(np.array_equal(pixels, expected[n][0]) for n, pixels in found.items())


def test_an_end_that_damage_has_swallowed_is_warned_of():
    start, size = packets(write_clip("c.mkv", pan(), options=CLOSED))[-6]
    data = bytearray(Path("c.mkv").read_bytes())
    data[start + size : start + size + 40] = b"\xff" * 40
    Path("c.mkv").write_bytes(data)
    assert len(played("c.mkv")) < COUNT
    assert "damaged near its end" in read_evidence("c.mkv", frame=0).warnings[0]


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


@pytest.mark.parametrize("name", ["c.mkv", "c.ts", "c.avi"])
def test_frames_that_damage_swallowed_whole_keep_their_numbers(name):
    expected = played(write_clip(name, pan(), crf=10, options=CLOSED))
    (start, _), _, (end, _) = packets(name)[15:18]
    data = bytearray(Path(name).read_bytes())
    data[start - 8 : end - 20] = bytes(end - 12 - start)
    Path(name).write_bytes(data)
    found = sound_frames(name)
    assert len(played(name)) < COUNT
    assert COUNT - 1 in found
    for number, pixels in found.items():
        assert np.array_equal(pixels, expected[number][0]), number


def test_frames_that_an_edit_list_cuts_off_are_not_counted():
    expected = played(write_clip("c.mp4", pan(), times=np.arange(-5, COUNT) / 25, options=OPEN))
    found = sound_frames("c.mp4")
    assert len(expected) == COUNT - 5
    assert np.array_equal(list(found.values()), [pixels for pixels, _ in expected])


def test_an_end_in_the_middle_of_a_frame_is_warned_of_and_a_lost_index_is_refused(cli):
    for name in ("c.mkv", "c.mp4"):
        data = write_clip(name, pan()).read_bytes()
        Path(name).write_bytes(data[: len(data) * 2 // 3])
    assert "cut short" in read_evidence("c.mkv", frame=0).warnings[0]
    assert "cut short" in cli("new", "c.mp4", "c.xsr", "--frames", "0", status=2)


@pytest.mark.parametrize("options", [OPEN, CLOSED])
def test_a_stream_that_starts_between_key_frames_counts_as_a_player_does(options):
    whole = write_clip("whole.h264", pan(), options=options)
    Path("c.h264").write_bytes(whole.read_bytes()[packets(whole)[5][0] :])
    expected, found = [pixels for pixels, _ in played(whole)[12:]], sound_frames("c.h264")
    assert np.array_equal([found[n] for n in range(len(found))], expected)


def test_the_record_names_the_file_and_how_each_frame_was_coded(cli):
    def tag(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = 1, 2

    data = write_clip("c.mp4", pan()[:9], options=CLOSED, prepare=tag).read_bytes()
    assert "9 frames, 0 to 8" in cli("new", "c.mp4", "c.xsr", status=2)
    assert "past the end of c.mp4 (9 frames" in cli(
        "new", "c.mp4", "c.xsr", "--frames", "7-9", status=2
    )
    cli("new", "c.mp4", "c.xsr", "--frames", "0-4", "--crop", "24,16,16,16", "--model", "none")
    with Session.open("c.xsr", read_only=True) as case:
        evidence = case.history.opened.evidence
    assert (evidence.sha256, evidence.size) == (hashlib.sha256(data).hexdigest(), len(data))
    assert [frame.facts["picture_type"] for frame in evidence.frames] == list("IBBBP")
    assert [frame.origin for frame in evidence.frames] == [(24 - 2 * n, 16 - n) for n in range(5)]
    facts = evidence.frames[2].facts
    named = [facts[name] for name in ("time", "codec", "range", "colour_matrix")]
    assert named == [0.08, "h264", "full", "BT.709"]


@pytest.mark.parametrize(("matrix", "red", "blue"), [(1, 0.2126, 0.0722), (6, 0.299, 0.114)])
@pytest.mark.parametrize("full", [False, True])
def test_colours_follow_the_clips_matrix_and_range(matrix, red, blue, full):
    y, u, v = 110, 100, 170
    with av.open("c.mkv", "w") as container:
        stream = container.add_stream("libx264", 25, {"qp": "0"}, width=16, height=16)
        planes = np.repeat(np.uint8([y] * 4 + [u, v]), 64).reshape(24, 16)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        for tagged in (frame, stream.codec_context):
            tagged.colorspace, tagged.color_range = matrix, 1 + full
        container.mux(stream.encode(frame) + stream.encode(None))
    luma, gain = (y, 1) if full else ((y - 16) * 255 / 219, 255 / 224)
    r, b = (luma + 2 * (1 - k) * gain * (c - 128) for k, c in ((red, v), (blue, u)))
    expected = [r, (luma - red * r - blue * b) / (1 - red - blue), b]
    assert read_evidence("c.mkv").pixels[8, 8] == pytest.approx(expected, abs=2.5)


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_the_same_frames_are_coded_the_same_each_time(codec):
    frames = [frame[:44, :56] for frame in pan()[:12]]
    assert len({write_clip("c.mp4", frames, codec=codec).read_bytes() for _ in range(6)}) == 1


def test_ten_bits_are_not_cut_to_eight():
    ramp = np.tile(np.linspace(20000, 24000, 64).astype(np.uint16), (16, 1))
    pixels = read_evidence(
        write_clip("c.mkv", [ramp], codec="ffv1", pixel_format="yuv420p10le")
    ).pixels
    assert pixels.dtype == np.uint16
    assert len(np.unique(pixels[..., 1])) > 45
    assert np.abs(pixels[..., 1].astype(int) - ramp).max() < 200


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_rotation_tag_is_applied_once_and_turns_the_pixels_shape_too(degrees, mirrored):
    def tag(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    turned = np.rot90(played(write_clip("c.mp4", pan()[:1], prepare=tag))[0][0], degrees // 90)
    evidence = read_evidence("c.mp4")
    assert np.array_equal(evidence.pixels, turned[:, ::-1] if mirrored else turned)
    assert evidence.pixel_aspect == pytest.approx(0.75 if degrees % 180 else 4 / 3)
    assert "not square" in evidence.warnings[0]


@pytest.mark.parametrize("order", ["tff", "bff"])
@pytest.mark.parametrize("name", ["c.mp4", "c.ts", "c.h264"])
def test_the_fields_of_an_interlaced_clip_are_frames_in_the_order_of_time(order, name):
    moments, woven, lead = (
        [np.full((48, 64), 40 + 20 * n, np.uint8) for n in range(8)],
        [],
        order == "bff",
    )
    for first, second in zip(moments[::2], moments[1::2], strict=True):
        woven.append(second.copy())
        woven[-1][lead::2] = first[lead::2]

    write_clip(name, woven, crf=5, options={"x264-params": f"{order}=1"})
    with open_footage(name) as footage:
        fields = [footage.frame(n) for n in range(footage.count)]
    assert [f.pixels.mean() for f in fields] == pytest.approx([m.mean() for m in moments], abs=3)
    assert np.diff([f.facts["time"] for f in fields]) == pytest.approx([0.02] * 7)
    assert (fields[0].pixels.shape, fields[0].pixel_aspect) == ((24, 64, 3), 0.5)
    whole = read_stack(name, frames=3, fields=False).frames[0]
    assert (len(whole.pixels), "interlaced" in whole.warnings[0]) == (48, True)


@pytest.mark.parametrize("codec", ["ffv1", "libx264"])
def test_repeated_frames_count_once_even_when_coded_again(cli, codec):
    write_clip("c.mkv", [pan()[n] for n in (0, 0, 1, 2, 2, 2, 3, 4, 4, 5)], codec=codec, crf=20)
    stack = read_stack("c.mkv", frames="0-9", crop="24,12,32,24")
    assert [frame.frame for frame in stack.frames] == [0, 2, 3, 6, 7, 9]
    assert all("repeats frame" in out.reason for out in stack.left_out)
    rows = cli("frames", "c.mkv", "--json")["frames"]
    repeated = [r["number"] for r in rows if (r["repeats"], r["nearly_repeats"]) != (None, None)]
    assert repeated == [out.number for out in stack.left_out] == [1, 4, 5, 8]


def test_a_damaged_frame_is_listed_and_left_out_on_record(cli):
    start, size = packets(write_clip("c.avi", pan()[:5], codec="mjpeg", pixel_format="yuvj420p"))[2]
    data = bytearray(Path("c.avi").read_bytes())
    data[start : start + size] = bytes(size)
    Path("c.avi").write_bytes(data)
    assert "0 repeated, 1 damaged" in cli("frames", "c.avi")
    assert "frame 2 " in cli("new", "c.avi", "c.xsr", "--frames", "2-4", status=2)
    made = cli(
        "new", "c.avi", "c.xsr", "--frames", "0-4", "--crop", "24,16,16,16", "--model", "none"
    )
    assert "Frame 2 was left out: its data is damaged" in made


def test_the_camera_command_takes_the_options_that_its_refusal_names(cli):
    write_clip("c.mp4", pan()[:2])
    assert "--frames" in cli("camera", "c.mp4", status=2)
    assert cli("camera", "c.mp4", "--frames", 3, "--fields", "--kernel", "box", "--json")["fits"]


def test_a_note_that_starts_as_a_bitmap_does_is_not_a_frame():
    Path("stills").mkdir()
    Path("stills/0 notes.txt").write_text("BMW, seen at the north gate")
    Image.fromarray(pan()[0]).save("stills/1", "BMP")
    assert np.array_equal(read_evidence("stills").pixels, pan()[0])


def test_a_list_of_other_files_is_not_followed():
    write_clip("other.ts", pan()[:3])
    lists = {
        "list.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n",
        "list.mp4": "ffconcat version 1.0\nfile other.ts\n",
    }
    for name, text in lists.items():
        Path(name).write_text(text)
        assert played(name)
        with pytest.raises(InputError, match="not a PNG"):
            read_evidence(name, frame=0)
        # Even taken for a bare stream, whose format FFmpeg works out, it leads nowhere.
        with pytest.raises((av.FFmpegError, ValueError)):
            Packets(Path(name), "h264,hevc")


def test_few_decoded_frames_are_held_however_long_the_clip():
    write_clip("c.mp4", pan() * 5, options={"preset": "ultrafast"})
    with open_footage("c.mp4") as footage:
        for number in range(footage.count):
            footage.frame(number)
        held = sum(type(each).__name__ == "Picture" for each in gc.get_objects())
    assert 0 < held < 100


def test_a_picture_needs_no_video_library_and_a_clip_names_the_extra(evidence):
    write_clip("c.mp4", pan()[:1])
    script = (
        "import sys; sys.modules.update(av=None, pydicom=None)\n"
        "from explorable import read_evidence\n"
        "print(read_evidence('evidence.png').format); read_evidence('c.mp4')"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert done.stdout == "PNG\n"
    assert "pip install 'explorable[video]'" in done.stderr


def test_a_heic_photograph_is_turned_once():
    def box(kind, *parts):
        return (8 + len(body := b"".join(parts))).to_bytes(4) + kind + body

    picture = photograph("chelsea")[:64, :96]
    # With B-frames allowed, x265 leaves the decoding time of a lone frame uninitialised.
    intra = {"x265-params": "bframes=0"}
    clip = write_clip("c.mp4", [picture], codec="libx265", crf=8, options=intra)
    with av.open(str(clip)) as container:
        setup, coded = container.streams[0].codec_context.extradata, bytes(next(container.demux()))
    properties = (
        box(b"hvcC", setup),
        box(b"ispe", struct.pack(">3I", 0, 96, 64)),
        box(b"irot", b"\1"),
    )
    links = box(b"ipma", struct.pack(">IIH4B", 0, 1, 1, 3, 0x81, 2, 0x83))
    head = box(b"ftyp", b"heic", bytes(4), b"mif1heic")
    meta = box(
        b"meta",
        bytes(4),
        box(b"hdlr", bytes(8), b"pict", bytes(13)),
        box(b"pitm", bytes(5), b"\1"),
        box(b"iinf", bytes(5), b"\1", box(b"infe", struct.pack(">B3xHH4sx", 2, 1, 0, b"hvc1"))),
        box(b"iloc", struct.pack(">IBBHHHHII", 0, 0x44, 0, 1, 1, 0, 1, len(head) + 8, len(coded))),
        box(b"iprp", box(b"ipco", *properties), links),
    )
    Path("IMG.jpg").write_bytes(head + box(b"mdat", coded) + meta)
    evidence = read_evidence("IMG.jpg")
    assert evidence.format == "HEIF"
    assert np.corrcoef(evidence.pixels.ravel(), np.rot90(picture).ravel())[0, 1] > 0.99

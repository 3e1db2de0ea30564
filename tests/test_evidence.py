import hashlib
import io
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pi_heif
import pytest
import tifffile
from PIL import Image, ImageOps

from explorable import InputError, Session, read_evidence
from explorable.evidence import open_footage, read_stack
from support import load, photograph, save

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("suffix", "dtype"), [("png", "u1"), ("png", "u2"), ("tif", "u2"), ("tif", "i2"), ("tif", "f4")]
)
def test_every_bit_survives_reading_and_exporting(channels, suffix, dtype):
    pixels = RANDOM.integers(0, 65536, (5, 7, channels)).astype(dtype)
    file = save(f"in.{suffix}", pixels)
    before = file.read_bytes()
    with Session.create(file, "c.xsr", kernel="box", model="none") as case:
        assert case.history.opened.evidence.sha256 == hashlib.sha256(before).hexdigest()
        written = load(case.export(f"out.{suffix}", what="evidence"))
    assert written.dtype == pixels.dtype
    assert np.array_equal(written, pixels)
    assert file.read_bytes() == before


@pytest.mark.parametrize("kind", ["BMP", "WEBP", "PNG", "TIFF"])
@pytest.mark.parametrize("mode", ["RGB", "P", "1"])
def test_formats_are_known_by_content_and_palettes_become_colour(kind, mode):
    image = Image.fromarray(photograph("chelsea")[:20, :30]).convert(mode)
    image.save("wrong name é.JPG", kind, lossless=True)
    pixels = read_evidence("wrong name é.JPG").pixels
    assert np.array_equal(np.broadcast_to(pixels, (20, 30, 3)), image.convert("RGB"))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_orientation_is_applied_once_and_noted(orientation, suffix):
    pixels, exif = photograph("chelsea")[:16, :24], Image.Exif()
    exif[274] = orientation
    Image.fromarray(pixels).save("in.jpg", exif=exif)
    tifffile.imwrite(
        "in.tif", np.asarray(Image.open("in.jpg")), extratags=[(274, "H", 1, orientation)]
    )
    evidence = read_evidence(f"in.{suffix}")
    assert np.array_equal(evidence.pixels, ImageOps.exif_transpose(Image.open("in.jpg")))
    assert len(evidence.notes) == (orientation > 1)


def test_twelve_bit_jpeg_keeps_its_depth_and_is_not_padded_when_cut():
    ramp = (np.indices((64, 64)).sum(0) * 32).astype(np.uint16)
    encoded = imagecodecs.jpeg8_encode(ramp, 100, bitspersample=12)
    Path("deep.jpg").write_bytes(encoded)
    evidence = read_evidence("deep.jpg")
    assert evidence.levels.limits == (0, 4095)
    assert np.abs(evidence.pixels[..., 0].astype(int) - ramp).max() <= 2
    Path("cut.jpg").write_bytes(encoded[:-60])
    with pytest.raises(InputError, match="cut short"):
        read_evidence("cut.jpg")


def test_a_crop_is_clipped_and_keeps_the_frames_coordinates(evidence):
    cropped = read_evidence(evidence, crop="40.5, -3, 100, 10")
    assert np.array_equal(cropped.pixels, load(evidence)[:7, 40:])
    assert (cropped.origin, cropped.full_shape) == ((40, 0), (48, 56))


def test_one_of_several_pages_must_be_chosen():
    pages = RANDOM.integers(0, 255, (5, 6, 7), np.uint8)
    tifffile.imwrite("stack.tif", pages, photometric="minisblack")
    assert np.array_equal(read_evidence("stack.tif", frame=2).pixels[..., 0], pages[2])
    for frame, cause in ((None, "5 frames"), (5, "0 to 4")):
        with pytest.raises(InputError, match=cause):
            read_evidence("stack.tif", frame=frame)


def test_a_nan_is_refused_by_its_place():
    pixels = np.ones((6, 8), np.float32)
    pixels[2, 5] = np.nan
    with pytest.raises(InputError, match="x=5, y=2"):
        read_evidence(save("nan.tif", pixels))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "BMP", "WEBP"])
@pytest.mark.parametrize("share", [0, 0.002, 0.5, 0.95])
def test_a_file_cut_short_is_refused_in_one_line(cli, kind, share):
    whole = io.BytesIO()
    Image.fromarray(photograph("chelsea")).save(whole, kind)
    Path("cut").write_bytes(whole.getvalue()[: int(share * len(whole.getvalue()))])
    assert "cut" in cli("new", "cut", "c.xsr", status=2)
    assert [path.name for path in Path().iterdir()] == ["cut"]


def test_an_oversized_image_is_refused_from_its_header():
    header = bytearray(save("small.png", np.zeros((2, 2), np.uint8)).read_bytes())
    header[16:24] = (60000).to_bytes(4) * 2
    header[29:33] = zlib.crc32(header[12:29]).to_bytes(4)
    Path("huge.png").write_bytes(header)
    with pytest.raises(InputError, match="limit"):
        read_evidence("huge.png")


def test_every_public_sample_matches_a_second_decoder(data):
    files = [
        f for kind in ("png", "jpeg", "tiff") for f in sorted((data / "formats" / kind).iterdir())
    ]
    assert len(files) > 40
    for file in files:
        evidence = read_evidence(file, frame=0)
        if evidence.levels.limits == (0, 4095):
            assert evidence.pixels.max() > 255
            continue
        theirs = ImageOps.exif_transpose(Image.open(file))
        theirs = (
            np.asarray(theirs) >> 8 if theirs.mode == "I;16" else np.asarray(theirs.convert("RGB"))
        )
        ours = evidence.colour >> (8 * evidence.pixels.itemsize - 8)
        assert np.abs(ours.astype(int) - np.atleast_3d(theirs)).max() <= 1, file.name


def test_heic_samples_keep_their_depth(data):
    folder = data / "formats/heic"
    for kind in ("L", "RGB", "RGBA"):
        for bits in (8, 10, 12):
            evidence = read_evidence(file := folder / f"{kind}_{bits}__29x100.heif")
            assert evidence.pixels.shape == (100, 29, len(kind))
            assert evidence.levels.limits == (0, 2**bits - 1)
            theirs = np.atleast_3d(np.array(pi_heif.open_heif(file)))
            assert np.abs(evidence.pixels / 2**bits - theirs / 256**theirs.itemsize).max() < 0.02
    turned = read_evidence(folder / "arrow.heic")
    assert (turned.pixels.shape, len(turned.notes)) == ((4032, 3024, 3), 1)
    Path("cut.HEIC").write_bytes((folder / "arrow.heic").read_bytes()[:300_000])
    with pytest.raises(InputError, match="cut short"):
        read_evidence("cut.HEIC")


def test_a_read_only_folder_of_stills_is_numbered_as_people_count():
    folder, scene = Path("Müller's stills"), photograph("chelsea")
    folder.mkdir()
    views = [
        scene[100 + n : 140 + n, 150:200] + RANDOM.integers(0, 3, (40, 50, 3), "u1")
        for n in range(11)
    ]
    for number, view in enumerate(views, 1):
        Image.fromarray(view).save(folder / f"Vue {number}.JPG", "PNG")
    for name in ("notes.txt", "._Vue 1.JPG", "Vue 4.JPG"):
        (folder / name).write_text("not a picture")
    folder.chmod(0o555)
    with open_footage(folder) as footage:
        assert footage.count == 11
        assert np.array_equal(footage.frame(9).pixels, views[9])
    with Session.create(folder, "c.xsr", frames="2,0-4", crop="10,10,20,20", model="none") as case:
        evidence = case.history.opened.evidence
    assert [frame.origin[1] for frame in evidence.frames] == [10, 12, 11, 8]
    assert [(out.number, "Vue 4.JPG" in out.reason) for out in evidence.left_out] == [(3, True)]
    digests = [
        hashlib.sha256((folder / f"Vue {n}.JPG").read_bytes()).hexdigest() for n in (3, 1, 2, 5)
    ]
    assert [frame.file_sha256 for frame in evidence.frames] == digests
    assert "ller" not in evidence.model_dump_json()
    folder.chmod(0o755)


def test_an_empty_folder_and_too_many_pixels_are_refused(monkeypatch):
    Path("empty").mkdir()
    with pytest.raises(InputError, match="no pictures"):
        read_evidence("empty")
    tifffile.imwrite("pages.tif", np.zeros((5, 6, 7), np.uint8), photometric="minisblack")
    monkeypatch.setattr("explorable.evidence.stack.MAX_STACK_PIXELS", 200)
    with pytest.raises(InputError, match="limit"):
        read_stack("pages.tif", frames="0-4")

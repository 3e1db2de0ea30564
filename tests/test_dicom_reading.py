import hashlib
import io
import shutil
import subprocess
import sys
import zlib
from collections import Counter
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.pixels import apply_color_lut, apply_modality_lut

from dicom_support import (
    OBLIQUE,
    TILTED,
    enhanced,
    image,
    item,
    lookup,
    sample,
    texture,
    write,
    write_compressed,
    write_series,
)
from explorable import InputError, read_evidence
from explorable.benchmark import dicom as conformance
from explorable.display import display_of, padding, presets, shown
from explorable.evidence import dicom, read_stack
from support import photograph, save

ROOT = "1.2.840.10008.1.2"


def grey(stack):
    return [frame.pixels[..., 0] for frame in stack.frames]


def warned(path, **options):
    return " ".join(read_stack(path, **options).frames[0].warnings)


def test_every_small_installed_file_gives_pydicoms_values_or_a_cause():
    files = [*conformance.installed("pydicom"), *conformance.installed("data_store")]
    outcomes = {f: conformance.outcome(f) for f in files if f.stat().st_size < 60_000}
    counts = Counter(kind for kind, _ in outcomes.values())
    assert counts[conformance.SAME] > 100
    assert counts[conformance.DIFFERENT] == counts[conformance.MISSED] == 0
    causes = {file.name: cause for file, (kind, cause) in outcomes.items()}
    assert "cut short" in causes["MR_truncated.dcm"]
    assert "Number of Frames" in causes["badVR.dcm"]
    assert "RT Plan" in causes["rtplan.dcm"]
    assert "SR Storage" in causes["test-SR.dcm"]


def test_each_encoding_of_a_real_slice_gives_its_hounsfield_units(data):
    def units(evidence):
        return evidence.pixels * float(evidence.display["slope"]) + evidence.display["intercept"]

    first, *others = map(read_evidence, sorted((data / "medical/transfer_syntaxes").iterdir()))
    assert len(others) == 11
    for other in others:
        error = np.abs(units(other) - units(first)).mean()
        assert error <= (3 * other.display["slope"] if other.lossy else 0), other.format


def test_real_slices_with_shuffled_names_are_sorted(data):
    files = sorted(
        map(pydicom.dcmread, (data / "medical/ct_series").iterdir()),
        key=lambda dataset: dataset.ImagePositionPatient[2],
    )
    assert np.array_equal(
        grey(read_stack(data / "medical/ct_series")), [f.pixel_array for f in files]
    )


ENCODERS = {
    ".1.98": lambda values: values.tobytes(),
    ".8.1": lambda values: zlib.compress(values.tobytes(), wbits=-15),
    ".4.70": lambda v: imagecodecs.jpeg8_encode(v.view("u2"), lossless=True, bitspersample=16),
    ".4.80": lambda values: imagecodecs.jpegls_encode(values.view("u2")),
    ".4.90": lambda values: imagecodecs.jpeg2k_encode(values, codecformat="j2k"),
    ".4.92": lambda values: imagecodecs.jpeg2k_encode(values, codecformat="j2k"),
    ".4.110": lambda values: imagecodecs.jpegxl_encode(values.view("u2"), lossless=True),
    ".4.201": lambda values: imagecodecs.htj2k_encode(values, reversible=True),
    ".4.202": lambda values: imagecodecs.htj2k_encode(values, reversible=True),
}


@pytest.mark.parametrize("syntax", ENCODERS)
@pytest.mark.parametrize(("dtype", "low"), [("i2", -2000), ("u2", 0)])
def test_lossless_syntaxes_give_back_every_frame(syntax, dtype, low):
    values = texture(shape=(2, 13, 15), dtype=dtype, low=low)
    file = write_compressed("a", image(values), ROOT + syntax, map(ENCODERS[syntax], values))
    stack = read_stack(file)
    assert np.array_equal(grey(stack), values)
    assert stack.frames[0].pixels.dtype == dtype
    assert not stack.frames[0].lossy
    assert "private" not in stack.frames[0].format


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (".4.51", lambda values: imagecodecs.jpeg8_encode(values, level=98, bitspersample=12)),
        (".4.112", lambda v: imagecodecs.jpegxl_encode(v, distance=0.1, bitspersample=12)),
        (".4.203", lambda values: imagecodecs.htj2k_encode(values, level=1e-4, reversible=False)),
    ],
)
def test_lossy_twelve_bit_syntaxes_open_and_are_marked(syntax, encode):
    values = photograph("camera")[100:164, 200:264, 0].astype("u2") * 16
    file = write_compressed("a", image(values, BitsStored=12), ROOT + syntax, [encode(values)])
    evidence = read_evidence(file)
    assert np.abs(evidence.pixels[..., 0].astype(int) - values).mean() < 12
    assert evidence.lossy
    assert evidence.levels.limits == (0, 4095)


def test_colour_is_converted_exactly_once():
    colours = np.ascontiguousarray(photograph("astronaut")[100:164, 200:264])
    jpeg = imagecodecs.jpeg8_encode(colours, level=98, subsampling="422")
    coded = {
        ".4.50": ("YBR_FULL_422", jpeg),
        ".4.111": ("YBR_FULL_422", imagecodecs.jpegxl_encode_jpeg(jpeg)),
        ".4.112": ("XYB", imagecodecs.jpegxl_encode(colours, distance=0.3)),
        ".4.201": ("YBR_RCT", imagecodecs.htj2k_encode(colours, reversible=True, rgb=True)),
    }
    for syntax, (kind, frame) in coded.items():
        dataset = image(colours, colour=True, PhotometricInterpretation=kind)
        evidence = read_evidence(write_compressed(syntax, dataset, ROOT + syntax, [frame]))
        assert np.abs(evidence.pixels.astype(int) - colours).mean() < 3, syntax
        assert evidence.notes == [f"converted from {kind} to RGB"]
    bars = read_evidence(sample("SC_ybr_full_422_uncompressed.dcm")).pixels
    assert np.abs(bars[5, 50].astype(int) - (255, 0, 0)).max() <= 5
    palette = pydicom.dcmread(sample("examples_palette.dcm"))
    expected = apply_color_lut(palette.pixel_array, palette)
    assert np.array_equal(read_evidence(sample("examples_palette.dcm")).pixels, expected)


def test_video_gives_the_frames_that_are_asked_for():
    av = pytest.importorskip("av")
    frames = np.arange(20, 200, 30, dtype="u1").reshape(-1, 1, 1, 1) * np.ones((32, 48, 3), "u1")
    with av.open(clip := io.BytesIO(), "w", format="mp4") as container:
        stream = container.add_stream("libx264", 25, width=48, height=32)
        for frame in [*map(av.VideoFrame.from_ndarray, frames), None]:
            container.mux(stream.encode(frame))
    dataset = image(frames, colour=True, PhotometricInterpretation="YBR_PARTIAL_420")
    file = write_compressed("a", dataset, uid.MPEG4HP41, [clip.getvalue()])
    read = read_stack(file, frames=[4, 1]).frames
    assert [each.pixels.mean() for each in read] == pytest.approx([140, 50], abs=3)
    assert read[0].lossy


@pytest.mark.parametrize("start", [b"", b"DICM"])
def test_a_file_needs_no_preamble(start):
    whole = write("whole", image()).read_bytes()
    Path("bare").write_bytes(start + whole[132:])
    dataset = image()
    del dataset.file_meta
    dataset.save_as("barer", implicit_vr=True)
    for name in ("bare", "barer"):
        assert np.array_equal(read_evidence(name).pixels[..., 0], texture())


@pytest.mark.parametrize("name", ["CT_small.dcm", "MR_small_RLE.dcm", "SC_rgb_jpeg_dcmtk.dcm"])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_file_that_is_cut_short_is_refused(name, share):
    whole = sample(name).read_bytes()
    Path("cut").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match="cut short"):
        read_evidence("cut")


def test_bad_pixels_are_refused_by_cause():
    large = imagecodecs.jpeg8_encode(np.zeros((64, 64), "u1"))
    dataset = image(np.zeros((8, 8), "u1"))
    with pytest.raises(InputError, match="damaged"):
        read_evidence(write_compressed("a", dataset, uid.JPEGBaseline8Bit, [large]))
    with pytest.raises(InputError, match="private transfer syntax"):
        read_evidence(write_compressed("b", dataset, "1.2.3.4", [large]))
    with pytest.raises(InputError, match="over the limit"):
        read_evidence(write("c", image(Rows=60000, Columns=60000)))


@pytest.mark.parametrize(
    ("orientation", "step"), [(OBLIQUE, (0.96, -1.28, 1.2)), ([0, 1, 0, 0, 0, -1], (-2, 0, 0))]
)
def test_shuffled_files_are_sorted_along_the_normal(orientation, step):
    folder = write_series("s", 6, step, ImageOrientationPatient=orientation)
    stack = read_stack(folder, frames="1-4")
    assert np.array_equal(grey(stack), [texture(number) for number in range(1, 5)])
    assert [frame.frame for frame in stack.frames] == [1, 2, 3, 4]
    assert stack.frames[0].warnings == []
    hashes = sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in folder.iterdir())
    assert {frame.file_sha256 for frame in stack.frames} < set(hashes)
    assert stack.frames[0].sha256 == hashlib.sha256("\n".join([*hashes, ""]).encode()).hexdigest()


def test_tilt_gaps_and_damaged_neighbours_are_told():
    assert "20.0 degrees" in warned(write_series("tilted", ImageOrientationPatient=TILTED))
    folder = write_series("s", 5)
    middle = dicom.list_series(folder).choose().slices[2].file
    middle.write_bytes(middle.read_bytes()[:-10])
    with pytest.raises(InputError, match="in slice 2, it is cut short"):
        read_stack(folder)
    middle.write_bytes(middle.read_bytes()[:400])
    assert "2.5 to 5 mm apart" in warned(folder)
    assert "1 of the source's files could not be read" in warned(folder)


def test_echoes_follow_one_another_and_copies_count_once():
    write_series("s/late", 3, EchoNumbers=2)
    write_series("s/soon", 3, EchoNumbers=1)
    shutil.copytree("s/soon", "s/soon (copy)")
    slices = dicom.list_series("s").choose().slices
    assert [each.file.parent.name for each in slices] == ["soon"] * 3 + ["late"] * 3
    assert warned("s", frames="0-2") == ""
    assert "share a position" in warned("s")


def test_mixed_series_are_listed_for_the_user_to_choose(cli):
    write_series("s/a", 3, PatientName="Zebediah", SeriesDescription="Thin")
    write_series("s/b", 2, SeriesInstanceUID="1.2.3.9", SeriesNumber=7)
    write("s/a/scout", image(texture(9), ImageOrientationPatient=[1, 0, 0, 0, 0, -1]))
    write("s/c/other", image(PatientID="P2", SeriesNumber=9))
    shutil.copy(sample("rtplan.dcm"), "s")
    Path("s/notes.txt").write_text("not DICOM")
    listed = cli("series", "s", "--json")
    found = [(s["key"], s["slices"], s["plane"], s["patient"]) for s in listed["series"]]
    assert found == [
        ("2.1", 3, "axial", 1),
        ("2.2", 1, "coronal", 1),
        ("7", 2, "axial", 1),
        ("9", 1, "axial", 2),
    ]
    assert (listed["others"], listed["unreadable"]) == ({"RT Plan Storage": 1}, [])
    assert "Zebediah" not in cli("series", "s") + str(listed)
    assert "(Zebediah, P1)" in cli("series", "s", "--identify")
    assert "4 series of 2 patients; choose with --series from 2.1: CT axial" in cli(
        "new", "s", "c.xsr", status=2
    )
    assert "no series 3" in cli("new", "s", "c.xsr", "--series", "3", status=2)
    assert np.array_equal(grey(read_stack("s", series="2.2")), [texture(9)])
    assert (
        len(read_stack("s", series=7).frames) == len(read_stack("s", series="1.2.3.9").frames) == 2
    )
    picked = dicom.read_slice(dicom.list_series("s").choose("2.1"), 2)
    assert np.array_equal(picked.pixels[..., 0], texture(2))


def test_slices_of_another_pixel_size_are_another_stack():
    write("s/zoomed", image(PixelSpacing=[0.35, 0.25]))
    listing = dicom.list_series(write_series("s", 3))
    assert [(len(s), s.spacing_mm) for s in listing.series] == [(3, (0.7, 0.5)), (1, (0.35, 0.25))]


def test_a_dicomdir_finds_its_files_on_a_disc_mounted_in_lower_case():
    original = sample("DICOMDIR")
    expected = dicom.list_series(original)
    assert sum(map(len, expected.series)) == 31
    for file in (each.file for series in expected.series for each in series.slices):
        copy = Path("disc", file.relative_to(original.parent).as_posix().lower())
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    shutil.copy(original, "disc/dicomdir")
    assert list(map(str, dicom.list_series("disc/dicomdir").series)) == list(
        map(str, expected.series)
    )
    copy.unlink()
    assert list(dicom.list_series("disc/dicomdir").unreadable.values()) == ["it is missing"]


def test_a_large_series_asks_for_a_range():
    file = write("a", enhanced(range(33), [1] * 33))
    with pytest.raises(InputError, match=r"33 frames or slices.*--frames"):
        read_stack(file)
    with pytest.raises(InputError, match="0 to 32"):
        read_stack(file, frames="30-33")
    assert len(read_stack(file, frames="0-32").frames) == 33


@pytest.mark.parametrize(
    ("depths", "order"), [((0, 1, 2), (0, 1, 2)), ((2, 1, 0), (0, 1, 2)), ((0, 2, 1), (0, 2, 1))]
)
def test_each_enhanced_frame_takes_its_own_rescale_and_position(depths, order):
    slopes = (3, 7, 5)
    stack = read_stack(write("a", enhanced(depths, slopes)))
    for evidence, frame in zip(stack.frames, order, strict=True):
        display = display_of(evidence)
        assert (display.slope, display.intercept) == (slopes[frame], -slopes[frame])
        assert (display.unit, display.spacing_mm) == ("HU", (0.7, 0.5))
        assert evidence.facts["ImagePositionPatient"] == [10, 20, depths[frame]]
        assert np.array_equal(evidence.pixels[..., 0], texture(frame))


def test_a_dose_grid_places_its_frames_by_their_offsets():
    dataset, evidence = (
        pydicom.dcmread(sample("rtdose.dcm")),
        read_evidence(sample("rtdose.dcm"), frame=3),
    )
    depth = dataset.ImagePositionPatient[2] + dataset.GridFrameOffsetVector[3]
    assert evidence.facts["ImagePositionPatient"][2] == pytest.approx(depth)
    assert evidence.display["slope"] == dataset.DoseGridScaling


def test_monochrome1_is_inverted_for_display_only():
    values = np.array([[500, 512, 562, 612]], "u2")
    window = {"WindowCenter": 100, "WindowWidth": 200, "RescaleSlope": 2}
    file = write("a", image(values, PhotometricInterpretation="MONOCHROME1", **window))
    evidence = read_evidence(file)
    assert np.array_equal(evidence.pixels[..., 0], values)
    assert shown(evidence.pixels, display_of(evidence)).ravel().tolist() == [255, 255, 128, 0]


def test_a_straight_look_up_table_is_a_rescale_and_a_tangled_one_is_not_kept():
    dataset, evidence = pydicom.dcmread(sample("mlut_18.dcm")), read_evidence(sample("mlut_18.dcm"))
    display = display_of(evidence)
    values = display.slope * evidence.pixels[..., 0] + display.intercept
    assert np.abs(values - apply_modality_lut(dataset.pixel_array, dataset)).max() <= 1
    assert "look-up" not in " ".join(evidence.warnings)
    name = write("a", image(ModalityLUTSequence=lookup(list(b"ZEBEDIAH"))))
    assert "ModalityLUTSequence" not in read_evidence(name).facts
    assert "look-up table is malformed" in warned(name)


def test_presets_are_in_hounsfield_units_and_only_for_ct():
    windows = presets(display_of(read_evidence(write("a", image(RescaleSlope=2)))))
    assert windows["brain"].window == (1024 / 2, 1104 / 2)
    for other in ({"Modality": "MR"}, {"RescaleType": "Iodine"}, {"RescaleSlope": None}):
        assert list(presets(display_of(read_evidence(write("b", image(**other)))))) == ["default"]


@pytest.mark.parametrize(("vr", "value"), [("SS", -2000), ("US", 63536)])
def test_padding_is_kept_told_and_left_out_of_the_window(vr, value):
    values = texture()
    values[:3] = -2000
    dataset = image(values)
    dataset.add_new("PixelPaddingValue", vr, value)
    evidence = read_evidence(write("a", dataset))
    assert np.array_equal(padding(evidence.pixels, evidence.facts), values == -2000)
    assert display_of(evidence).window == (values[3:].min(), values.max())
    assert "padding" in evidence.warnings[0]


def test_millimetres_come_from_the_best_attribute_and_doubts_are_told():
    detector = write("a", image(PixelSpacing=None, ImagerPixelSpacing=[0.2, 0.1]))
    assert read_evidence(detector).display["spacing_mm"] == (0.2, 0.1)
    assert "magnified" in warned(detector)
    assert "pixel spacing is malformed" in warned(write("b", image(PixelSpacing=[0, 0])))
    units = {"PhysicalUnitsXDirection": 3, "PhysicalUnitsYDirection": 3}
    regions = [item(PhysicalDeltaX=0.025, PhysicalDeltaY=0.05, **units)]
    ultrasound = write("c", image(PixelSpacing=None, SequenceOfUltrasoundRegions=regions))
    assert read_evidence(ultrasound).display["spacing_mm"] == (0.5, 0.25)


def test_a_photograph_or_a_folder_of_them_does_not_import_pydicom():
    Path("stills").mkdir()
    save("stills/a.png", texture(dtype="u1"))
    code = (
        "import sys, pathlib, explorable; from explorable.evidence import dicom;"
        "explorable.read_evidence('stills/a.png');"
        "print(dicom.is_dicom(pathlib.Path('stills')), 'pydicom' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"False", b"False"]

import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK
import tifffile
from PIL import Image
from pydicom import uid
from pydicom.pixels import apply_modality_lut

from dicom_support import (
    CURVE,
    OBLIQUE,
    TILTED,
    enhanced,
    image,
    item,
    lookup,
    sample,
    texture,
    write,
    write_series,
)
from explorable import Camera, InputError, Session, read_evidence, tools
from explorable.benchmark.dicom import misplacement, validator_errors
from explorable.evidence import read_stack
from explorable_audit.verification import verify
from support import assert_gives_back, downsample, save

needs_validator = pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dicom3tools is missing")

FLAT = dict.fromkeys(
    (
        *("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"),
        *("RescaleSlope", "RescaleIntercept"),
    )
)
X_RAY = FLAT | {
    "ImagerPixelSpacing": [0.1, 0.1],
    "PatientOrientation": ["L", "F"],
    "PixelIntensityRelationship": "LIN",
    "PixelIntensityRelationshipSign": -1,
    "BitsStored": 12,
}
CRANIOCAUDAL = [item(CodeValue="R-10242", CodingSchemeDesignator="SRT", CodeMeaning="CC")]
MAMMOGRAM = X_RAY | {"ViewCodeSequence": CRANIOCAUDAL, "ImageLaterality": "L"}
PET = {
    "Units": "BQML",
    "CountsSource": "EMISSION",
    "DecayCorrection": "START",
    "RescaleIntercept": 0,
}
LOGARITHMIC = {"PixelIntensityRelationship": "LOG", "ModalityLUTSequence": lookup(CURVE)}
CLASSES = [
    (uid.CTImageStorage, "CT", {"BodyPartExamined": "KNEE", "Laterality": "L"}),
    (uid.MRImageStorage, "MR", {"ScanningSequence": ["SE", "IR"], "BodyPartExamined": "BRAIN"}),
    (uid.PositronEmissionTomographyImageStorage, "PT", PET | {"RescaleSlope": 0.37}),
    (uid.ComputedRadiographyImageStorage, "CR", FLAT | {"PixelAspectRatio": [4, 3]}),
    (uid.DigitalXRayImageStorageForPresentation, "DX", X_RAY | {"BodyPartExamined": "CHEST"}),
    (
        uid.DigitalXRayImageStorageForProcessing,
        "DX",
        X_RAY | {"PhotometricInterpretation": "MONOCHROME1"},
    ),
    (uid.DigitalMammographyXRayImageStorageForPresentation, "MG", MAMMOGRAM),
    (uid.DigitalMammographyXRayImageStorageForProcessing, "MG", MAMMOGRAM),
    (uid.XRayAngiographicImageStorage, "XA", X_RAY | {"RadiationSetting": "GR"}),
    (uid.XRayRadiofluoroscopicImageStorage, "RF", X_RAY | {"RadiationSetting": "SC"}),
    (uid.XRayAngiographicImageStorage, "XA", X_RAY | LOGARITHMIC | {"RadiationSetting": "GR"}),
    (uid.ComputedRadiographyImageStorage, "CR", FLAT | LOGARITHMIC),
    (uid.UltrasoundImageStorage, "US", FLAT),
    (uid.SecondaryCaptureImageStorage, "OT", {"WindowCenter": 0, "WindowWidth": 0.5}),
]


def session(source, **options):
    return Session.create(source, "case.xsr", **{"model": "none", "scale": 3} | options)


def of_class(sop_class, modality, attributes):
    values = texture(dtype="u1" if modality == "US" else "u2", low=60, high=200)
    return write("in", image(values, SOPClassUID=sop_class, Modality=modality, **attributes))


@pytest.mark.parametrize(("sop_class", "modality", "attributes"), CLASSES)
def test_an_export_keeps_its_class_and_its_consistency(sop_class, modality, attributes):
    source = of_class(sop_class, modality, attributes)
    with session(source, kernel="bicubic") as case:
        written = pydicom.dcmread(case.export("out.dcm"))
        assert_gives_back(np.atleast_3d(written.pixel_array), case)
    assert (written.SOPClassUID, written.Modality) == (sop_class, modality)
    assert written.ImageType[:2] == ["DERIVED", "PRIMARY" if modality == "PT" else "SECONDARY"]
    assert written.SyntheticData == "YES"
    assert "hypothesis, not for diagnosis" in written.SeriesDescription
    before, after = read_evidence(source), read_evidence("out.dcm")
    assert after.levels == before.levels
    for name in ("slope", "intercept", "unit", "inverted", "pixel_aspect"):
        assert after.display.get(name) == pytest.approx(before.display.get(name)), name
    assert any("synthetic" in line for line in after.warnings)


@needs_validator
@pytest.mark.parametrize(("sop_class", "modality", "attributes"), CLASSES)
def test_dciodvfy_finds_no_errors(sop_class, modality, attributes):
    source = of_class(sop_class, modality, attributes)
    assert validator_errors(source), "the source lacks much that the export must supply"
    with session(source, kernel="box") as case:
        assert validator_errors(case.export("variant.dcm")) == []
        assert validator_errors(case.export("evidence.dcm", what="evidence")) == []
        assert validator_errors(case.export("filed.dcm", file_with=source)) == []


def test_a_ct_says_what_it_is_and_drops_what_is_stale():
    dataset = image(RescaleSlope=0.5, LossyImageCompression="01", LossyImageCompressionRatio=12)
    dataset.IconImageSequence = [item(Rows=1)]
    stale = ["SmallestImagePixelValue", "LargestImagePixelValue", "PixelPaddingValue"]
    for keyword in stale:
        dataset.add_new(keyword, "SS", -200)
    dataset.add_new(0x60003000, "OW", bytes(24))
    with session(write("in", dataset)) as case:
        head = case.history.head
        written = pydicom.dcmread(case.export("out.dcm"))
        evidence = pydicom.dcmread(case.export("evidence.dcm", what="evidence"))
    assert written.pixel_array.min() < 0
    assert (written.RescaleSlope, written.RescaleIntercept) == (0.5, -1024)
    assert (written.LossyImageCompression, written.LossyImageCompressionRatio) == ("01", 12)
    assert head in written.DerivationDescription
    assert "exactly consistent" in written.ImageComments
    assert not any(name in written for name in [*stale, "IconImageSequence", 0x60003000])
    assert np.array_equal(evidence.pixel_array, texture())
    assert (evidence.PixelPaddingValue, evidence.get("SyntheticData")) == (-200, None)
    assert written.SeriesInstanceUID not in (evidence.SeriesInstanceUID, dataset.SeriesInstanceUID)


@pytest.mark.parametrize("orientation", [TILTED, OBLIQUE])
@pytest.mark.parametrize(("scale", "corner"), [(2, (0, 0)), (3, (5, 2)), (8, (1, 4))])
def test_simpleitk_places_an_export_on_its_source(orientation, scale, corner):
    source = write("in", image(ImageOrientationPatient=orientation))
    with session(source, scale=scale, crop=(*corner, 9, 7)) as case:
        assert misplacement(case.export("out.dcm"), source, corner, scale) < 1e-5
        assert misplacement(case.export("evidence.dcm", what="evidence"), source, corner, 1) < 1e-5
    written = pydicom.dcmread("out.dcm")
    assert written.PixelSpacing == pytest.approx([0.7 / scale, 0.5 / scale], abs=1e-12)
    for element in written.iterall():
        if element.VR == "DS":
            assert all(len(str(text)) <= 16 for text in np.ravel(np.array(element.value, object)))


def ramps(file):
    """Each pixel's place in the patient by SimpleITK, as (height, width, 3)."""
    read = SimpleITK.ReadImage(str(file), imageIO="GDCMImageIO")
    place = read.TransformIndexToPhysicalPoint
    return np.array(
        [[place((x, y, 0)) for x in range(read.GetWidth())] for y in range(read.GetHeight())]
    )


@pytest.mark.parametrize("kernel", [np.ones((3, 3)), [[0, 1, 3], [0, 0, 1]], np.ones((4, 4))])
def test_the_position_follows_the_cameras_phase(kernel):
    source, camera = (
        write("in", image(ImageOrientationPatient=OBLIQUE)),
        Camera.from_kernel(kernel, 4),
    )
    with session(source, kernel=camera) as case:
        seen = downsample(ramps(case.export("out.dcm")), camera)
    assert np.abs(seen - ramps(source))[1:-1, 1:-1].max() < 1e-5


def test_a_spot_stays_in_place_under_the_default_mr_camera():
    y, x = np.indices((24, 32))
    spot = (20000 * np.exp(-((x - 14.3) ** 2 + (y - 11.6) ** 2) / 12) + 100).round().astype("u2")
    mr = {"SOPClassUID": uid.MRImageStorage, "Modality": "MR", "ImageOrientationPatient": OBLIQUE}
    source = write("in", image(spot, **mr))
    with session(source, scale=4) as case:
        assert case.history.opened.camera.kind == "kspace"
        case.export("out.dcm")

    def centre(file):
        weights = (pydicom.dcmread(file).pixel_array - 100.0) ** 2
        return np.average(ramps(file), (0, 1), weights)

    assert np.abs(centre("out.dcm") - centre(source)).max() < 1e-3


def test_a_series_holds_each_slices_latest_variant_in_place(cli):
    folder = write_series("s", 4, ImageOrientationPatient=TILTED)
    cli("new", folder, "case.xsr", "--frames", "3,1,2", "--model", "none", "--crop", "2,1,12,10")
    with Session.open("case.xsr") as case:
        case.apply(tools.Variance(amount=0.5), parent=case.on_slice(2))
        case.select(case.on_slice(1))
        expected, camera = (
            [case.pixels(case.on_slice(n)) for n in (1, 2, 3)],
            case.history.opened.camera,
        )
    cli("export", "case.xsr", "out", "--all-slices")
    files = sorted(Path("out").iterdir())
    assert np.array_equal([frame.pixels for frame in read_stack("out").frames], expected)
    sources = sorted(folder.iterdir(), key=lambda f: pydicom.dcmread(f).ImagePositionPatient[2])
    for number, file in enumerate(files, 1):
        assert misplacement(file, sources[number], (2, 1), 4) < 1e-5
        small = downsample(np.atleast_3d(pydicom.dcmread(file).pixel_array), camera).round()
        assert np.array_equal(small[..., 0], texture(number)[1:11, 2:14])
    written = [pydicom.dcmread(file) for file in files]
    assert (
        len({(d.SeriesInstanceUID, d.StudyInstanceUID, d.FrameOfReferenceUID) for d in written})
        == 1
    )
    assert len({d.SOPInstanceUID for d in written}) == 3
    assert len({d.SourceImageSequence[0].ReferencedSOPInstanceUID for d in written}) == 3
    assert not verify("case.xsr", files=[*files, sources[2]]).problems


def test_an_enhanced_frame_becomes_a_ct_slice_with_its_own_rescale():
    with session(write("in", enhanced((0, 5), (3, 7)))) as case:
        written = pydicom.dcmread(case.export("out.dcm", case.on_slice(1)))
    assert (written.SOPClassUID, written.RescaleSlope) == (uid.CTImageStorage, 7)
    assert written.ImagePositionPatient == pytest.approx([10 - 0.5 / 3, 20 - 0.7 / 3, 5])
    assert written.SourceImageSequence[0].ReferencedFrameNumber == 2


@pytest.mark.parametrize(
    "name", ["JPGExtended.dcm", "SC_rgb_jpeg_dcmtk.dcm", "MR_small_bigendian.dcm"]
)
def test_the_transfer_syntax_is_that_of_the_pixels_written(name):
    with session(sample(name), crop="20,20,9,7", kernel="box") as case:
        written = pydicom.dcmread(case.export("out.dcm"))
        assert np.array_equal(np.atleast_3d(written.pixel_array), case.pixels())
    assert written.file_meta.TransferSyntaxUID == uid.ExplicitVRLittleEndian
    assert written.PhotometricInterpretation in ("RGB", "MONOCHROME2")
    assert written.LossyImageCompression == ("00" if name.startswith("MR") else "01")


def test_what_would_be_invalid_in_its_class_becomes_secondary_capture():
    with session(write("in", image(ImagePositionPatient=None))) as case:
        written = pydicom.dcmread(case.export("out.dcm"))
    assert written.SOPClassUID == uid.SecondaryCaptureImageStorage
    assert (written.RescaleIntercept, written.RescaleType) == (-1024, "HU")
    assert "ImagePositionPatient" not in written


@pytest.mark.parametrize(
    ("sop_class", "attributes"),
    [
        (uid.DigitalXRayImageStorageForPresentation, X_RAY | {"RescaleSlope": 2}),
        (uid.PositronEmissionTomographyImageStorage, PET | {"RescaleIntercept": 5}),
    ],
)
def test_a_class_is_given_up_before_the_meaning_of_the_values(sop_class, attributes):
    source = of_class(sop_class, "OT", attributes)
    with session(source) as case:
        assert pydicom.dcmread(case.export("out.dcm")).SOPClassUID != sop_class
    for name in ("slope", "intercept"):
        assert read_evidence("out.dcm").display[name] == read_evidence(source).display[name]


@pytest.mark.parametrize("name", ["curved", "falling", "mlut_18.dcm"])
def test_a_look_up_table_comes_back_with_its_window(name):
    table = lookup(CURVE if name == "curved" else CURVE[::-1], -300 * (name == "falling"))
    window = {"WindowCenter": 900, "WindowWidth": 600}
    source = (
        sample(name) if ".dcm" in name else write("in", image(ModalityLUTSequence=table, **window))
    )
    with session(source, crop="0,0,12,12", kernel="box") as case:
        after = pydicom.dcmread(case.export("out.dcm"))
    before, every = pydicom.dcmread(source), np.arange(-2048, 4096)
    assert np.array_equal(apply_modality_lut(every, after), apply_modality_lut(every, before))
    assert "RescaleSlope" not in after
    assert after.ModalityLUTSequence[0]["LUTDescriptor"].VR == "SS"
    if "WindowCenter" in before:
        assert after.WindowCenter == pytest.approx(before.WindowCenter, abs=1)


def test_a_table_of_eight_bits_is_packed_and_read_back():
    source = write("in", image(ModalityLUTSequence=lookup(np.sqrt(np.arange(1501)))))
    with session(source, kernel="box") as case:
        (table,) = pydicom.dcmread(case.export("out.dcm")).ModalityLUTSequence
    assert (table.LUTDescriptor, len(table.LUTData)) == ([1501, 0, 8], 1502)
    before, after = (read_evidence(f).facts["ModalityLUTSequence"] for f in (source, "out.dcm"))
    assert before == after


def test_a_photograph_exports_as_secondary_capture(case):
    written = pydicom.dcmread(case.export("out.dcm"))
    assert written.SOPClassUID == uid.SecondaryCaptureImageStorage
    assert_gives_back(written.pixel_array, case)
    with pytest.raises(InputError, match="DICOM evidence"):
        case.export("folder", all_slices=True)


def test_png_and_tiff_say_that_pixels_are_not_square():
    with session(write("in", image(texture(dtype="u2", low=300)))) as case:
        assert Image.open(case.export("out.png")).info["aspect"] == (7, 5)
        with tifffile.TiffFile(case.export("out.tif")) as file:
            assert file.pages[0].resolution == (7, 5)


def test_a_refused_export_leaves_no_file_and_no_record():
    with session(write_series("s", 2)) as case:
        before = set(Path().iterdir()), case.history.head
        for name, options, words in [
            ("out.dcm", {"what": "residual"}, "variant or the evidence"),
            ("out.tif", {"all_slices": True}, "folder"),
            ("out.tif", {"file_with": "s"}, r"\.dcm"),
            ("out", {"all_slices": True, "file_with": "s/IM0"}, "does not hold"),
            ("out.dcm", {"file_with": "nowhere"}, "cannot read"),
            ("s", {"all_slices": True}, "already exists"),
        ]:
            with pytest.raises(InputError, match=words):
                case.export(name, **options)
        assert (set(Path().iterdir()), case.history.head) == before
    floats = save("floats.tif", texture(dtype="f4"))
    with (
        Session.create(floats, "floats.xsr", model="none") as case,
        pytest.raises(InputError, match="floating-point"),
    ):
        case.export("out.dcm")


def test_a_series_does_not_appear_unless_it_is_on_record(monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with session(write_series("s", 2)) as case:
        before = set(Path().iterdir())
        monkeypatch.setattr(case, "_append", full_disk)
        with pytest.raises(InputError, match="No space"):
            case.export("out", all_slices=True)
        assert set(Path().iterdir()) == before

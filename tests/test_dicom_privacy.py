import logging
import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import pydicom
import pytest
from pydicom import config, uid
from pydicom.datadict import DicomDictionary

from dicom_support import image, item, texture, write, write_series
from explorable import InputError, Session, read_evidence, tools
from support import rewrite

NAME, DATE, TIME, ROOT = "ZEBEDIAH", "19570314", "213141", "1.2.826.0.1.77665544"
PLANTED = {
    **dict.fromkeys(("AE", "CS", "LO", "LT", "PN", "SH", "ST", "UC", "UR", "UT"), NAME),
    "DA": DATE,
    "DT": DATE + TIME,
    "TM": TIME + ".5926",
    "AS": "087Y",
    "UI": f"{ROOT}.5",
}
NEEDLES = [NAME, NAME.lower(), NAME.title(), DATE, "1957-03-14", f"{TIME}.5926", ROOT, "77665544"]


def plant(dataset):
    """An identifier in every attribute of the standard that can hold one, nested and private too."""
    kept = (
        "SOPClassUID",
        "PhotometricInterpretation",
        "SpecificCharacterSet",
        "PixelDataProviderURL",
    )
    for tag, (vr, _, _, _, keyword) in DicomDictionary.items():
        if vr in PLANTED and 0x00080000 < tag < 0x7FE00000 and keyword not in kept:
            dataset.add_new(tag, vr, f"{ROOT}.{tag}" if vr == "UI" else PLANTED[vr])
    dataset.Modality, dataset.ImageType = "CT", ["ORIGINAL", "PRIMARY", NAME]
    inner = item(PatientName=NAME, ReferencedSOPInstanceUID=f"{ROOT}.6")
    dataset.RequestAttributesSequence = [item(ReferencedStudySequence=[inner])]
    dataset.SourceImageSequence = [inner]
    dataset.ViewCodeSequence = [item(CodeValue="77665544")]
    block = dataset.private_block(0x0029, NAME, create=True)
    block.add_new(1, "OB", NAME.encode())
    block.add_new(2, "SQ", [inner])
    dataset.preamble = NAME.encode().ljust(128)
    dataset.file_meta.SourceApplicationEntityTitle = NAME
    return dataset


def found_in(data):
    """The needles in some bytes, or in anything that they hold deflated, as PDF and HDF5 do."""
    layers = [data]
    for start in re.finditer(rb"\x78[\x01\x5e\x9c\xda]", data):
        with suppress(zlib.error):
            layers.append(zlib.decompressobj().decompress(memoryview(data)[start.start() :]))
    forms = [(n, n.encode(code)) for n in NEEDLES for code in ("ascii", "utf-16-le")]
    return {needle for needle, form in forms if any(form in layer for layer in layers)}


def test_no_planted_identifier_reaches_a_session_report_bundle_or_default_export(cli):
    folder = Path(f"{NAME}_{DATE}")
    for number in range(2):
        dataset = image(texture(number, dtype="u2", low=300), ImagePositionPatient=[0, 0, number])
        source = write(folder / f"{NAME.title()}.{ROOT}.{number}", plant(dataset))
    assert found_in(source.read_bytes()) >= {NAME, DATE, ROOT, f"{TIME}.5926"}
    Path("made").mkdir()
    case = f"made/{NAME}.xsr"
    printed = cli("series", folder).replace(str(folder), "")
    printed += cli("new", folder, case, "--model", "none", "--scale", "2")
    with Session.open(case) as opened:
        opened.apply(tools.Variance(amount=0.3))
        with pytest.raises(InputError):
            opened.export("made/failed.dcm", file_with=folder / "missing")
        opened.export(f"made/{NAME}-filed.dcm", file_with=folder)
    for name, *flags in [
        ("a.dcm",),
        ("b.dcm", "--evidence"),
        ("c.tif",),
        ("d.png", "--figure"),
        ("e.series", "--all-slices"),
    ]:
        cli("export", case, f"made/{NAME}{name}", *flags)
    for suffix in ("html", "json", "pdf"):
        cli("report", case, f"made/report.{suffix}")
    cli("bundle", case, "made/bundle.zip")
    with zipfile.ZipFile("made/bundle.zip") as archive:
        archive.extractall("made/unpacked")
    files = [file for file in Path("made").rglob("*") if file.is_file()]
    assert len(files) > 15
    leaking = [file.name for file in files if found_in(file.read_bytes())]
    assert leaking == [f"{NAME}-filed.dcm"]
    assert not found_in(printed.encode())


def test_pseudonyms_agree_within_a_study_and_differ_between_patients():
    def exported(name, **attributes):
        with Session.create(write(name, image(**attributes)), f"{name}.xsr", model="none") as case:
            written = pydicom.dcmread(case.export(f"{name}.dcm"))
        assert written.PatientIdentityRemoved == "YES"
        reference = written.SourceImageSequence[0].ReferencedSOPInstanceUID
        return written.PatientID, written.StudyInstanceUID, written.FrameOfReferenceUID, reference

    first, again, other = exported("a"), exported("b"), exported("c", SeriesInstanceUID="1.2.3.8")
    assert first == again
    assert first[:3] == other[:3]
    assert first[3] != other[3]
    assert not set(first) & set(exported("d", PatientID="P2"))


def test_filing_takes_the_patient_and_study_from_the_very_source():
    patient = {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Zoë", "StudyDate": DATE}
    patient["OtherPatientIDsSequence"] = [item(PatientID="Ærø", TypeOfPatientID="TEXT")]
    folder, twin = write_series("s", 3, **patient), write_series("t", 3, PatientName="Other")
    with Session.create(folder, "case.xsr", model="none", frames="1-2") as case:
        with pytest.raises(InputError, match="does not hold"):
            case.export("wrong.dcm", file_with=twin)
        case.export("out", all_slices=True, file_with=folder)
    sources = {d.SOPInstanceUID: d for d in map(pydicom.dcmread, folder.iterdir())}
    for written in map(pydicom.dcmread, Path("out").iterdir()):
        source = sources[written.SourceImageSequence[0].ReferencedSOPInstanceUID]
        assert written.ImagePositionPatient[2] == source.ImagePositionPatient[2]
        for name in (
            "PatientName",
            "PatientID",
            "StudyDate",
            "StudyInstanceUID",
            "FrameOfReferenceUID",
        ):
            assert written.get(name) == source.get(name)
        assert written.OtherPatientIDsSequence[0].PatientID == "Ærø"
        assert written.SeriesInstanceUID != source.SeriesInstanceUID
        assert "PatientIdentityRemoved" not in written


def test_an_export_takes_no_more_from_a_session_than_the_allow_list():
    Session.create(write("in", image()), "case.xsr", model="none").close()

    def forge(records):
        frame = records[0]["event"]["evidence"]["frames"][0]
        frame["display"]["unit"] = records[0]["event"]["evidence"]["modality"] = NAME
        frame["facts"] |= {
            **dict.fromkeys(("PatientName", "Modality", "KVP", "BodyPartExamined"), NAME),
            "StudyInstanceUID": ROOT,
            "SyntheticData": "NO",
            "ImageType": ["ORIGINAL"],
            "PixelSpacing": [{"a": 1}, None],
            "Exposure": 10**400,
            "ViewCodeSequence": [[]],
        }

    rewrite("case.xsr", forge, rehash=True)
    with Session.open("case.xsr") as case:
        written = pydicom.dcmread(case.export("out.dcm"))
    assert not found_in(Path("out.dcm").read_bytes())
    assert (written.SyntheticData, written.ImageType[0]) == ("YES", "DERIVED")


@pytest.mark.parametrize(
    ("attributes", "doubtful"),
    [
        ({}, False),
        ({"BurnedInAnnotation": "YES"}, True),
        ({"Modality": "US"}, True),
        ({"Modality": "US", "BurnedInAnnotation": "NO"}, False),
        ({"SOPClassUID": uid.SecondaryCaptureImageStorage}, True),
        ({"ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]}, True),
    ],
)
def test_text_that_may_be_burned_in_is_warned_of(cli, attributes, doubtful):
    write("s/a", image(ImagePositionPatient=[0, 0, 0], BurnedInAnnotation="NO"))
    write("s/b", image(ImagePositionPatient=[0, 0, 1], **attributes))
    assert ("burned into" in cli("new", "s", "case.xsr", "--model", "none")) == doubtful
    cli("export", "case.xsr", "out.dcm", "--slice", "1")
    assert pydicom.dcmread("out.dcm").PatientIdentityRemoved == ("NO" if doubtful else "YES")


def test_malformed_values_reach_no_warning_or_log(caplog, recwarn):
    with config.disable_value_validation():
        write("in", image(StudyInstanceUID=f"1.2.{NAME}"))
    with caplog.at_level(logging.DEBUG):
        read_evidence("in")
        assert NAME not in caplog.text + "".join(str(each.message) for each in recwarn)
        assert NAME in pydicom.dcmread("in").StudyInstanceUID
        assert NAME in caplog.text

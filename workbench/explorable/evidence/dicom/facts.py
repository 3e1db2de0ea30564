"""What a header says of one frame: the facts that a session keeps, and how to show the values."""

import hashlib
import math
import uuid
from typing import Any

import numpy as np
from pydicom import Dataset, uid

from explorable.evidence.dicom.allowed import KEYWORDS, PSEUDONYMS, Facts, vetted
from explorable.evidence.dicom.header import Attributes, Header
from explorable.evidence.dicom.tables import TABLE, Table, vetted_table

SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
"""In order of preference."""
_PLANE = ("ImagePositionPatient", "ImageOrientationPatient")
# Enhanced objects have names of their own for some attributes.
_ENHANCED = {
    "ImageType": "FrameType",
    "EchoTime": "EffectiveEchoTime",
    "ImageLaterality": "FrameLaterality",
}
_UNITS = {"BQML": "Bq/ml", "CNTS": "counts", "CPS": "counts/s", "GML": "g/ml", "1CM": "1/cm"}
_CENTIMETRES = 3  # PS3.3 C.8.5.5.1.15


def facts_of(header: Header, attributes: Attributes) -> Facts:
    found = {keyword: attributes.values(keyword) for keyword in KEYWORDS}
    for keyword, other in _ENHANCED.items():
        found[keyword] = attributes.values(other) or found[keyword]
    # The key is not kept, so a UID made of a date and a serial number cannot be found by trial.
    key = f"{attributes.text('PatientID')}\\{attributes.text('StudyInstanceUID')}"
    for keyword in PSEUDONYMS:
        found[keyword] = [pseudonym(f"{key}\\{keyword}\\{value}") for value in found[keyword][:1]]
    found["SOPClassUID"] = [header.kind]
    found["ReferencedFrameNumber"] = [attributes.frame + 1] * (header.frames > 1)
    found["ViewCodeSequence"] = [
        view.get("CodeValue") for view in found["ViewCodeSequence"] if view
    ]
    if found[TABLE]:
        found |= _table(header, found[TABLE][0])
    if found["RescaleType"] and "RescaleType" not in vetted(found):
        found["RescaleType"] = ["US"]  # Unspecified, which in a CT is not the same as absent.
    if dose_step := attributes.values("DoseGridScaling"):
        found["RescaleSlope"], found["RescaleIntercept"] = dose_step, [0]
    found["PixelSpacing"] = found["PixelSpacing"] or _ultrasound_spacing(attributes)
    return vetted(found | dict.fromkeys(_PLANE)) | plane_of(header, attributes)


def _table(header: Header, item: Dataset) -> dict[str, list[Any]]:
    """A modality look-up table and its unit, in place of any rescale."""
    try:
        (count, first, bits), data = item.LUTDescriptor, item.LUTData
        count = count or 2**16
        if isinstance(data, bytes):
            order = ">" if header.syntax == uid.ExplicitVRBigEndian else "<"
            data = np.frombuffer(
                data, "u1" if bits == 8 and len(data) < 2 * count else f"{order}u2"
            )
            data = data[:count].tolist()
        if header.dataset.get("PixelRepresentation") and first >= 2**15:
            first -= 2**16
        table = [first, *data] if len(data) == count else []
        unit = item.get("ModalityLUTType") or "US"
    except Exception:  # pydicom has an error for each way to be malformed.
        table, unit = [], "US"
    if not vetted_table(table):
        return {TABLE: []}
    return {TABLE: table, "RescaleType": [unit], "RescaleSlope": [], "RescaleIntercept": []}


def pseudonym(text: str) -> str:
    """A UID that is the same for the same text, and does not reveal it (PS3.5 B.2)."""
    digest = hashlib.sha256(text.encode(errors="replace")).digest()
    return f"2.25.{uuid.UUID(bytes=digest[:16], version=5).int}"


def plane_of(header: Header, attributes: Attributes) -> Facts:
    """The frame's position and orientation: both, or neither."""
    plane = vetted({keyword: attributes.values(keyword) for keyword in _PLANE})
    if len(plane) < len(_PLANE):
        return {}
    if header.frames == 1 or attributes.values("ImagePositionPatient", own=True):
        return plane
    # The image's position is its first frame's. Only a dose grid says where the others lie.
    offsets = attributes.values("GridFrameOffsetVector")
    if len(offsets) != header.frames:
        return {}
    along = float(offsets[attributes.frame]) - float(offsets[0])
    position = plane["ImagePositionPatient"] + along * normal(plane["ImageOrientationPatient"])
    return plane | {"ImagePositionPatient": position.tolist()}


def normal(orientation: list[float]) -> np.ndarray:
    (a, b, c), (d, e, f) = orientation[:3], orientation[3:]
    return np.array([b * f - c * e, c * d - a * f, a * e - b * d])


def spacing_of(facts: Facts) -> tuple[float, float] | None:
    return next((tuple(facts[keyword]) for keyword in SPACINGS if keyword in facts), None)


def display_of(attributes: Attributes, facts: Facts) -> dict[str, object]:
    """The fields of `Display` that the header gives for a grey frame."""
    slope, intercept = facts.get("RescaleSlope") or 1, facts.get("RescaleIntercept", 0)
    if (table := Table.of(facts)) and (line := table.rescale()):
        slope, intercept = line
        facts = facts | {"RescaleSlope": slope, "RescaleIntercept": intercept}
    display: dict[str, object] = {"slope": slope, "intercept": intercept}
    display["inverted"] = attributes.text("PhotometricInterpretation") == "MONOCHROME1"
    display["unit"] = _unit(attributes, facts)
    centre, width = attributes.number("WindowCenter"), attributes.number("WindowWidth")
    if not width > 0 and (tables := attributes.values("VOILUTSequence")) and tables[0]:
        entries, first = (tables[0].get("LUTDescriptor") or (1, 0))[:2]
        width = entries or 2**16
        centre = first + width / 2
    ends = [(centre + side * width - intercept) / slope for side in (-0.5, 0.5)]
    if table and not line:
        ends = table.invert(ends).tolist()
    if width > 0 and all(map(math.isfinite, ends)) and ends[0] != ends[1]:
        display["window"] = tuple(ends)
    return display


def _unit(attributes: Attributes, facts: Facts) -> str:
    if not facts.get("RescaleSlope") or "RescaleIntercept" not in facts:
        return ""
    if attributes.text("DoseUnits") == "GY":
        return "Gy"
    # PS3.3 C.8.2.1: a CT that names no type of rescale is in HU, unless it is a localizer.
    section = facts.get("Modality") == "CT" and "LOCALIZER" not in facts.get("ImageType", ())
    if facts.get("RescaleType", "HU" * section) == "HU":
        return "HU"
    return _UNITS.get(facts.get("Units", ""), "")


def _ultrasound_spacing(attributes: Attributes) -> list[float]:
    """The spacing of an ultrasound image, if all its regions show tissue at one scale."""
    keywords = ("PhysicalUnitsYDirection", "PhysicalUnitsXDirection")
    scales = {
        tuple(region.get(keyword) for keyword in (*keywords, "PhysicalDeltaY", "PhysicalDeltaX"))
        for region in attributes.values("SequenceOfUltrasoundRegions")
        if region
    }
    if len(scales) != 1 or (scale := scales.pop())[:2] != (_CENTIMETRES, _CENTIMETRES):
        return []
    return [10 * abs(delta or 0) for delta in scale[2:]]


def may_hold_text(facts: Facts) -> bool:
    """Scanners' own sections are clean. Screenshots, ultrasound and radiographs often are not."""
    if "BurnedInAnnotation" in facts:
        return bool(facts["BurnedInAnnotation"] == "YES")
    section = facts.get("Modality") in ("CT", "MR", "PT")
    captured = "Secondary Capture" in uid.UID(facts.get("SOPClassUID", "")).name
    return not section or captured or "SECONDARY" in facts.get("ImageType", ())

"""Derived DICOM, built up from the allow-list. Nothing is copied and then cleaned."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import highdicom
from highdicom.sr import CodedConcept
from pydicom import Dataset, uid
from pydicom.datadict import dictionary_VR
from pydicom.sr.codedict import codes
from pydicom.valuerep import format_number_as_ds

from explorable import __version__
from explorable.evidence.dicom.allowed import PAIRED_PARTS, PSEUDONYMS, Facts, vetted
from explorable.evidence.dicom.classes import ImageClass, class_for, has_frames
from explorable.evidence.dicom.facts import may_hold_text, pseudonym
from explorable.evidence.dicom.header import quietly
from explorable.evidence.dicom.placing import Grid, geometry
from explorable.evidence.dicom.tables import Table
from explorable_audit.arrays import Pixels
from explorable_audit.errors import InputError
from explorable_audit.evidence import EvidenceRecord, Frame

HYPOTHESIS = "SYNTHETIC hypothesis, not for diagnosis"
EVIDENCE = "Evidence as decoded, not for diagnosis"
_SERIES_NUMBER = 9001  # After those that scanners give.
_MAX_SIDE, _MAX_BYTES = 2**16 - 1, 2**32 - 2
_SHORT_TEXT, _LONG_TEXT = 1024, 10240
# Viewers take these for a dose, a mask or a portal image, and look for what goes with one.
_NOT_CAPTURED = ("RTDOSE", "RTIMAGE", "SEG")
_FOR_SUV = (
    *("SeriesDate", "SeriesTime", "AcquisitionDate", "AcquisitionTime", "ActualFrameDuration"),
    "RadiopharmaceuticalInformationSequence",
)


@dataclass
class DerivedSeries:
    """The files of one export, which share a new series."""

    evidence: EvidenceRecord
    synthetic: bool
    count: int
    uid: str = field(default_factory=lambda: uid.generate_uid(None))
    began: datetime = field(default_factory=datetime.now)
    written: int = 0

    def write(
        self,
        path: Path,
        pixels: Pixels,
        frame: Frame,
        grid: Grid,
        metadata: Mapping[str, str],
        source: Dataset | None,
    ) -> None:
        """Write the next slice: de-identified, or with the patient and study of ``source``."""
        height, width, channels = pixels.shape
        if max(height, width) > _MAX_SIDE or pixels.nbytes > _MAX_BYTES:
            raise InputError(f"DICOM cannot hold {width}x{height} pixels; export as .tif")
        facts, signed = vetted(frame.facts), pixels.dtype.kind == "i"
        colours = "RGB" if channels == 3 else f"MONOCHROME{1 if frame.display.inverted else 2}"
        low, high = self.evidence.levels.limits or (0, 0)
        bits = max(high, -1 - low).bit_length() + signed
        sop_class, kind = class_for(facts, colours, bits, signed=signed)
        modality = facts.get("Modality", "OT")
        self.written += 1
        with quietly():
            uids = self._uids(facts, source)
            dataset = highdicom.SOPClass(
                study_instance_uid=uids["StudyInstanceUID"],
                series_instance_uid=self.uid,
                series_number=_SERIES_NUMBER,
                sop_instance_uid=uid.generate_uid(None),
                sop_class_uid=sop_class,
                instance_number=frame.number + 1,
                modality=kind.modality or ("OT" if modality in _NOT_CAPTURED else modality),
                manufacturer="explorable",
                manufacturer_model_name="explorable",
                software_versions=__version__,
                transfer_syntax_uid=uid.ExplicitVRLittleEndian,
                series_description=HYPOTHESIS if self.synthetic else EVIDENCE,
                series_date=self.began.date(),
                series_time=self.began.time(),
            )
            values = {
                "SpecificCharacterSet": "ISO_IR 192",
                **self._provenance(facts, uids, metadata),
                **_samples(pixels, colours, next(depth for depth in kind.bits if depth >= bits)),
                **_meaning(frame, facts, colours, sop_class, signed=signed),
                **geometry(facts, grid, frame.display.pixel_aspect),
                **_anatomy(facts, kind),
                **kind.attributes(facts),
            }
            if "ImagePositionPatient" in values:
                values["FrameOfReferenceUID"] = uids["FrameOfReferenceUID"]
                values["PositionReferenceIndicator"] = None
            if kind.modality == "PT":
                values |= {"NumberOfSlices": self.count, "ImageIndex": self.written}
            _put(dataset, values)
            if not self.synthetic:
                _put_padding(dataset, facts, pixels)
            if source:
                _join(dataset, source)
            else:
                _put(dataset, _anonymous(facts, uids))
            dataset.save_as(path, enforce_file_format=True)

    def _uids(self, facts: Facts, source: Dataset | None) -> dict[str, str]:
        """The source's own UIDs or their pseudonyms, with stand-ins for any that it lacks."""
        given = source or facts
        return {
            name: str(given.get(name) or pseudonym(f"{self.evidence.sha256}\\{name}"))
            for name in PSEUDONYMS
        }

    def _provenance(
        self, facts: Facts, uids: dict[str, str], metadata: Mapping[str, str]
    ) -> dict[str, Any]:
        title = HYPOTHESIS if self.synthetic else EVIDENCE
        derivation = f"{title}. ChainHead: {metadata['ChainHead']}. {metadata['Description']}"
        # The label goes last, so that it is what is cut if there is too much.
        order = sorted(metadata, key=lambda key: key == "Description")
        comments = "\r\n".join([title, *(f"{key}: {metadata[key]}" for key in order)])
        values: dict[str, Any] = {
            "ImageType": ["DERIVED", "SECONDARY"],
            "DerivationDescription": _cut(derivation, _SHORT_TEXT),
            "ImageComments": _cut(comments, _LONG_TEXT),
            "LossyImageCompression": "01" if self.evidence.lossy else "00",
        }
        if self.synthetic or facts.get("SyntheticData") == "YES":
            values["SyntheticData"] = "YES"
        if self.evidence.lossy:
            details = ("LossyImageCompressionRatio", "LossyImageCompressionMethod")
            values |= {name: facts[name] for name in details if name in facts}
        if "BurnedInAnnotation" in facts:
            values["BurnedInAnnotation"] = facts["BurnedInAnnotation"]
        if self.synthetic:
            purpose = codes.DCM.SynthesizingEquipment
            equipment = Dataset()
            equipment.Manufacturer, equipment.SoftwareVersions = "explorable", __version__
            equipment.PurposeOfReferenceCodeSequence = [CodedConcept.from_code(purpose)]
            values["ContributingEquipmentSequence"] = [equipment]
            values["DerivationCodeSequence"] = [CodedConcept.from_code(codes.DCM.SpatialResampling)]
        if "SOPClassUID" in facts:
            purpose, reference = codes.DCM.SourceImageForImageProcessingOperation, Dataset()
            reference.ReferencedSOPClassUID = facts["SOPClassUID"]
            reference.ReferencedSOPInstanceUID = uids["SOPInstanceUID"]
            if "ReferencedFrameNumber" in facts and has_frames(facts["SOPClassUID"]):
                reference.ReferencedFrameNumber = facts["ReferencedFrameNumber"]
            reference.PurposeOfReferenceCodeSequence = [CodedConcept.from_code(purpose)]
            values["SourceImageSequence"] = [reference]
        return values


def _samples(pixels: Pixels, colours: str, bits: int) -> dict[str, Any]:
    size = next(size for size in (1, 2, 4) if bits <= 8 * size)
    return {
        "Rows": pixels.shape[0],
        "Columns": pixels.shape[1],
        "SamplesPerPixel": pixels.shape[2],
        "PhotometricInterpretation": colours,
        **({"PlanarConfiguration": 0} if colours == "RGB" else {}),
        "BitsAllocated": 8 * size,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        "PixelData": pixels.astype(f"<{pixels.dtype.kind}{size}", copy=False).tobytes(),
    }


def _meaning(
    frame: Frame, facts: Facts, colours: str, sop_class: uid.UID, *, signed: bool
) -> dict[str, Any]:
    """The rescale or the look-up table, and the window."""
    if colours == "RGB":
        return {}
    values: dict[str, Any] = {}
    slope, intercept = facts.get("RescaleSlope") or 1, facts.get("RescaleIntercept", 0)
    window = [slope * end + intercept for end in frame.display.window]
    if table := Table.of(facts):
        values["ModalityLUTSequence"] = [_table_item(table, facts, signed=signed)]
        window = table.apply(frame.display.window).tolist()
    elif facts.keys() & {"RescaleSlope", "RescaleIntercept"}:
        values = {"RescaleSlope": slope, "RescaleIntercept": intercept}
        if sop_class not in (uid.CTImageStorage, uid.PositronEmissionTomographyImageStorage):
            values["RescaleType"] = (
                "HU" if frame.display.unit == "HU" else facts.get("RescaleType", "US")
            )
    if intent := sop_class.name.partition(" - ")[2].upper():  # Only the digital X-ray classes.
        values["PresentationIntentType"] = intent
        values["PresentationLUTShape"] = "INVERSE" if frame.display.inverted else "IDENTITY"
        values["BurnedInAnnotation"] = facts.get("BurnedInAnnotation", "YES")
    if intent != "FOR PROCESSING":
        low, high = sorted(window)
        values |= {"WindowCenter": (low + high) / 2, "WindowWidth": high - low or 1}
        if 0 < high - low < 1:  # C.11.2.1.2: the default function has no width below 1.
            values["VOILUTFunction"] = "LINEAR_EXACT"
    return values


def _table_item(table: Table, facts: Facts, *, signed: bool) -> Dataset:
    item, bits = Dataset(), 8 if table.entries.max() < 2**8 else 16
    descriptor = [len(table.entries) % 2**16, int(table.stored[0]), bits]
    item.add_new("LUTDescriptor", "SS" if signed or table.stored[0] < 0 else "US", descriptor)
    data = table.entries.astype(f"<u{bits // 8}").tobytes()
    item.add_new("LUTData", "OW", data + bytes(len(data) % 2))
    item.ModalityLUTType = facts.get("RescaleType", "US")
    return item


def _anatomy(facts: Facts, kind: ImageClass) -> dict[str, Any]:
    """Laterality must be there for a part that has a side, or may have one, and not otherwise."""
    part = facts.get("BodyPartExamined")
    values = {"BodyPartExamined": part} if part else {}
    if kind.modality in ("DX", "MG"):
        return {}
    if "ImageLaterality" in facts:
        return values | {"ImageLaterality": facts["ImageLaterality"]}
    if not part or part in PAIRED_PARTS.split():
        return values | {"Laterality": facts.get("Laterality")}
    return values


def _put_padding(dataset: Dataset, facts: Facts, pixels: Pixels) -> None:
    """Only evidence has padding: a variant's values there vary, like any others."""
    names = ("PixelPaddingValue", "PixelPaddingRangeLimit") * ("PixelPaddingValue" in facts)
    for name in names if pixels.shape[2] == 1 else ():
        if name in facts:
            value = facts[name] % 2**16
            signed = pixels.dtype.kind == "i"
            dataset.add_new(
                name, "SS" if signed else "US", value - 2**16 * (signed and value >= 2**15)
            )


def _anonymous(facts: Facts, uids: dict[str, str]) -> dict[str, Any]:
    # An empty identifier would make an archive file every export under one patient.
    code = f"{int(uids['StudyInstanceUID'].rpartition('.')[2]) % 16**12:012X}"
    return {
        "PatientName": f"Anonymous^{code}",
        "PatientID": f"XSR-{code}",
        "PatientIdentityRemoved": "NO" if may_hold_text(facts) else "YES",
        "DeidentificationMethod": [
            "Only an allow-list of technical attributes is kept",
            *["Pixels are not cleaned, and may show text"] * may_hold_text(facts),
        ],
        "LongitudinalTemporalInformationModified": "REMOVED",
    }


def _join(dataset: highdicom.SOPClass, source: Dataset) -> None:
    source = deepcopy(source)
    source.decode()  # Nested text too must leave the source's character set.
    source.remove_private_tags()
    source.SOPClassUID = dataset.SOPClassUID  # Its modules are the ones to fill.
    dataset.copy_patient_and_study_information(source)
    if dataset.Modality == "PT":
        dataset.update({source[name].tag: source[name] for name in _FOR_SUV if source.get(name)})


def _put(dataset: Dataset, values: Mapping[str, Any]) -> None:
    for keyword, value in values.items():
        if value is not None and dictionary_VR(keyword) == "DS":
            numbers = value if isinstance(value, list) else [value]
            value = [format_number_as_ds(float(number)) for number in numbers]
        setattr(dataset, keyword, value)


def _cut(text: str, limit: int) -> str:
    encoded = text.encode(errors="replace")
    return (encoded if len(encoded) <= limit else encoded[: limit - 3] + b"...").decode(
        errors="ignore"
    )

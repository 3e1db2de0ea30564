"""The SOP class of an export, and the attributes that its IOD asks for (PS3.3)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from highdicom.sr import CodedConcept
from pydicom import uid
from pydicom.sr.codedict import codes

from explorable.evidence.dicom.allowed import Facts
from explorable.evidence.dicom.tables import TABLE

_PLANE = ("PixelSpacing", "ImagePositionPatient", "ImageOrientationPatient")
_RESCALE = ("RescaleSlope", "RescaleIntercept")
_DISTANCES = ("DistanceSourceToDetector", "DistanceSourceToPatient")
_EXPOSURE = ("XRayTubeCurrent", "ExposureTime", "Exposure")
Values = dict[str, Any]


@dataclass(frozen=True)
class ImageClass:
    modality: str | None
    """None keeps the source's."""
    needs: tuple[str, ...] = ()
    """Facts without which it would be invalid."""
    allows: Mapping[str, Sequence[object]] = field(default_factory=dict)
    """Facts that it admits with these values only."""
    bits: Sequence[int] = range(1, 33)
    """The depths that it can declare, rising."""
    colours: tuple[str, ...] = ("MONOCHROME1", "MONOCHROME2")
    signed: bool = True
    tabled: bool = False
    """Whether it can have a modality look-up table."""
    copied: tuple[str, ...] = ()
    """Facts that it carries where they are known."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Facts that it must carry, with what stands in where they are not known."""
    own: Callable[[Facts], Values] = lambda facts: {}

    def admits(self, facts: Facts, colours: str, bits: int, *, signed: bool) -> bool:
        return (
            all(name in facts for name in self.needs)
            and all(facts[name] in among for name, among in self.allows.items() if name in facts)
            and colours in self.colours
            and bits <= self.bits[-1]
            and (self.signed or not signed)
            and (self.tabled or TABLE not in facts)
        )

    def attributes(self, facts: Facts) -> Values:
        known = {name: facts[name] for name in (*self.copied, *self.defaults) if name in facts}
        if "ImageOrientationPatient" not in self.needs:
            known["PatientOrientation"] = facts.get("PatientOrientation")
        return {**self.defaults, **known, **self.own(facts)}


def _ct(facts: Facts) -> Values:
    third = "LOCALIZER" if "LOCALIZER" in facts.get("ImageType", ()) else "AXIAL"
    return {"ImageType": ["DERIVED", "SECONDARY", third], "AcquisitionNumber": None}


def _mr(facts: Facts) -> Values:
    values: Values = {"ImageType": ["DERIVED", "SECONDARY", "OTHER"], "ScanOptions": None}
    if "IR" in facts.get("ScanningSequence", ()):
        values["InversionTime"] = facts.get("InversionTime")
    return values


def _pet(facts: Facts) -> Values:
    decayed = facts["DecayCorrection"] != "NONE"
    return {
        # C.8.9.4.1.1 allows a PET image no other second value.
        "ImageType": ["DERIVED", "PRIMARY"],
        "SeriesType": ["STATIC", "IMAGE"],
        **({"DecayFactor": facts.get("DecayFactor", 1.0)} if decayed else {}),
        **dict.fromkeys(("CollimatorType", "AcquisitionDate", "AcquisitionTime")),
        "ActualFrameDuration": None,
        "RadiopharmaceuticalInformationSequence": [],
        "PatientOrientationCodeSequence": [],
        "PatientGantryRelationshipCodeSequence": [],
    }


def _digital_x_ray(facts: Facts) -> Values:
    return {
        "ImageLaterality": facts.get("ImageLaterality", facts.get("Laterality", "U")),
        "RescaleSlope": 1,
        "RescaleIntercept": 0,
        "RescaleType": "US",
        "DetectorType": None,
        "AnatomicRegionSequence": [],
        "AcquisitionContextSequence": [],
    }


def _mammogram(facts: Facts) -> Values:
    views = {view.value: view for view in codes.cid4014.concepts.values()}
    view = CodedConcept.from_code(views[facts["ViewCodeSequence"]])
    view.ViewModifierCodeSequence = []
    return _digital_x_ray(facts) | {
        "ImageType": ["DERIVED", "SECONDARY", ""],
        "PositionerType": "NONE",
        "OrganExposed": "BREAST",
        "AnatomicRegionSequence": [CodedConcept.from_code(codes.SCT.Breast)],
        "ViewCodeSequence": [view],
    }


_CT = ImageClass(
    "CT",
    needs=(*_PLANE, *_RESCALE),
    bits=range(12, 17),
    copied=("RescaleType", "GantryDetectorTilt", *_DISTANCES, *_EXPOSURE),
    defaults={"KVP": None, "PatientPosition": None},
    own=_ct,
)
_MR = ImageClass(
    "MR",
    needs=_PLANE,
    bits=range(9, 17),
    copied=("FlipAngle", "MagneticFieldStrength"),
    defaults={
        "ScanningSequence": "RM",  # "Research mode" is the one term that claims no sequence.
        "SequenceVariant": "NONE",
        **dict.fromkeys(("MRAcquisitionType", "RepetitionTime", "EchoTime", "EchoTrainLength")),
        "PatientPosition": None,
    },
    own=_mr,
)
_PET = ImageClass(
    "PT",
    needs=(*_PLANE, *_RESCALE, "Units", "CountsSource", "DecayCorrection"),
    allows={"RescaleIntercept": [0]},
    bits=range(16, 17),
    colours=("MONOCHROME2",),
    copied=("Units", "CountsSource", "DecayCorrection"),
    defaults={"CorrectedImage": None, "FrameReferenceTime": 0},
    own=_pet,
)
_INTENSITY = ("PixelIntensityRelationship", "PixelIntensityRelationshipSign")
_DX = ImageClass(
    "DX",
    needs=("ImagerPixelSpacing", "PatientOrientation", *_INTENSITY),
    allows={"RescaleSlope": [1], "RescaleIntercept": [0], _INTENSITY[0]: ["LIN", "LOG"]},
    bits=range(6, 17),
    signed=False,
    copied=_INTENSITY,
    own=_digital_x_ray,
)
_MG = replace(
    _DX,
    modality="MG",
    needs=(*_DX.needs, "ViewCodeSequence", "ImageLaterality"),
    allows={**_DX.allows, "ImageLaterality": ["R", "L", "B"]},
    own=_mammogram,
)
_CR = ImageClass(
    "CR",
    bits=range(1, 17),
    tabled=True,
    copied=("KVP", *_DISTANCES, *_EXPOSURE),
    defaults={"BodyPartExamined": None, "ViewPosition": None},
)
_FLUOROSCOPY = ImageClass(
    "RF",
    needs=("PixelIntensityRelationship", "RadiationSetting"),
    bits=(8, 10, 12, 16),
    colours=("MONOCHROME2",),
    signed=False,
    tabled=True,
    copied=("PixelIntensityRelationship", "RadiationSetting", *_DISTANCES),
    defaults=dict.fromkeys(("KVP", *_EXPOSURE)),
    own=lambda facts: {"ImageType": ["DERIVED", "SECONDARY", "SINGLE PLANE"]},
)
_ANGLES = dict.fromkeys(("PositionerPrimaryAngle", "PositionerSecondaryAngle"))
_ANGIOGRAPHY = replace(_FLUOROSCOPY, modality="XA", defaults={**_FLUOROSCOPY.defaults, **_ANGLES})
_ULTRASOUND = ImageClass("US", bits=range(8, 9), colours=("MONOCHROME2", "RGB"), signed=False)
_CAPTURE = ImageClass(
    None,
    colours=("MONOCHROME1", "MONOCHROME2", "RGB"),
    copied=("PatientPosition",),
    own=lambda facts: {"ConversionType": "WSD"},
)

_CLASSES: dict[str, ImageClass] = {
    uid.CTImageStorage: _CT,
    uid.MRImageStorage: _MR,
    uid.PositronEmissionTomographyImageStorage: _PET,
    uid.ComputedRadiographyImageStorage: _CR,
    uid.DigitalXRayImageStorageForPresentation: _DX,
    uid.DigitalXRayImageStorageForProcessing: _DX,
    uid.DigitalMammographyXRayImageStorageForPresentation: _MG,
    uid.DigitalMammographyXRayImageStorageForProcessing: _MG,
    uid.XRayAngiographicImageStorage: _ANGIOGRAPHY,
    uid.XRayRadiofluoroscopicImageStorage: _FLUOROSCOPY,
    uid.UltrasoundImageStorage: _ULTRASOUND,
}
# Each file holds one slice, so a multi-frame class gives way to its single-frame twin.
_SINGLE_FRAME: dict[str, str] = {
    uid.EnhancedCTImageStorage: uid.CTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage: uid.CTImageStorage,
    uid.EnhancedMRImageStorage: uid.MRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage: uid.MRImageStorage,
    uid.EnhancedPETImageStorage: uid.PositronEmissionTomographyImageStorage,
    uid.LegacyConvertedEnhancedPETImageStorage: uid.PositronEmissionTomographyImageStorage,
    uid.UltrasoundMultiFrameImageStorage: uid.UltrasoundImageStorage,
}


def has_frames(sop_class: str) -> bool:
    """Whether a reference may name a frame. Some files have several against their class's rules."""
    kind = _CLASSES.get(sop_class)
    single = kind not in (None, _FLUOROSCOPY, _ANGIOGRAPHY)
    return not single and sop_class != uid.SecondaryCaptureImageStorage


def class_for(facts: Facts, colours: str, bits: int, *, signed: bool) -> tuple[uid.UID, ImageClass]:
    """The source's class where the image would be valid in it, and otherwise Secondary Capture."""
    source: str = facts.get("SOPClassUID", "")
    sop_class = uid.UID(_SINGLE_FRAME.get(source, source))
    kind = _CLASSES.get(sop_class)
    # C.8.7.1.1.2: logarithmic values must come with the table that undoes them.
    logarithmic = facts.get("PixelIntensityRelationship") == "LOG"
    if kind in (_FLUOROSCOPY, _ANGIOGRAPHY) and logarithmic != (TABLE in facts):
        kind = None
    if kind and kind.admits(facts, colours, bits, signed=signed):
        return sop_class, kind
    return uid.SecondaryCaptureImageStorage, _CAPTURE

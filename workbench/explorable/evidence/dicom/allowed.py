"""The allow-list: all that a session keeps of a DICOM header, and all that an export takes back.

Any text can name a patient, whatever its attribute is meant for. So a fact is a number, a term
from a closed list, or a pseudonym, and never free text, a date or a UID of the source.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydicom import uid

from explorable.evidence.dicom.tables import TABLE, vetted_table

Facts = dict[str, Any]
"""By DICOM keyword. An attribute that can have several values is a list."""
Rule = Callable[[Sequence[Any]], Any]
"""Gives what may be kept of an attribute's values, or None."""

PSEUDONYMS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "FrameOfReferenceUID")
PAIRED_PARTS = (
    "ANKLE ARM BREAST CALCANEUS CLAVICLE ELBOW EXTREMITY EYE FEMUR FINGER FOOT FOREARM HAND HIP "
    "HUMERUS KIDNEY KNEE LEG LUNG ORBIT PATELLA SCAPULA SHOULDER THIGH THUMB TOE WRIST"
)
_UNPAIRED_PARTS = (
    "ABDOMEN ABDOMENPELVIS BLADDER BRAIN CHEST CHESTABDOMEN CHESTABDPELVIS COLON CSPINE HEAD "
    "HEADNECK HEART LIVER LSPINE NECK PANCREAS PELVIS PROSTATE SKULL SPINE TSPINE WHOLEBODY"
)
_MODALITIES = (
    "BDUS BI BMD CR CT DG DX ES GM IO IVOCT IVUS LS MG MR NM OCT OP OPT OT PA PT PX RF RG RTDOSE "
    "RTIMAGE SEG SM TG US XA XC"
)
_LARGEST = 1e15
_LARGEST_WHOLE = 2**16 - 1


def _numbers(count: int = 1, *, above: float = -_LARGEST, whole: bool = False) -> Rule:
    def rule(values: Sequence[Any]) -> Any:
        try:
            kept = [float(value) for value in (values[:1] if count == 1 else values)]
        except (ValueError, TypeError, OverflowError):
            return None
        limit = _LARGEST_WHOLE if whole else _LARGEST
        if len(kept) != count or not all(above < v <= limit and abs(v) <= limit for v in kept):
            return None
        kept = [round(value) for value in kept] if whole else kept
        return kept if count > 1 else kept[0]

    return rule


def _terms(known: str) -> Rule:
    terms = known.split()
    return lambda values: [term for term in terms if term in values] or None


def _term(known: str) -> Rule:
    rule = _terms(known)
    return lambda values: (rule(values[:1]) or [None])[0]


def _matching(pattern: str, count: int = 1) -> Rule:
    def rule(values: Sequence[Any]) -> Any:
        if len(values) != count or not all(re.fullmatch(pattern, str(v)) for v in values):
            return None
        return [str(value) for value in values] if count > 1 else str(values[0])

    return rule


def _standard_class(values: Sequence[Any]) -> str | None:
    text = _matching(r"1\.2\.840\.10008(\.[1-9][0-9]{0,3}){1,10}")(values)
    return text if text and uid.UID(text).type == "SOP Class" else None


def _orientation(values: Sequence[Any]) -> Any:
    """Two unit vectors at right angles, as nearly as files state them."""
    if not (cosines := _numbers(6)(values)):
        return None
    row, column = cosines[:3], cosines[3:]
    dot = sum(a * b for a, b in zip(row, column, strict=True))
    errors = (math.hypot(*row) - 1, math.hypot(*column) - 1, dot)
    return cosines if max(map(abs, errors)) < 0.02 else None


def _breast_view(values: Sequence[Any]) -> str | None:
    """The SNOMED CT code of a mammographic view, given that or its older SRT code."""
    from pydicom.sr.codedict import codes
    from pydicom.sr.coding import Code

    given = [Code(str(values[0]), scheme, "") for scheme in ("SCT", "SRT")]
    return next((view.value for view in codes.cid4014.concepts.values() if view in given), None)


def _each(keywords: str, rule: Rule) -> dict[str, Rule]:
    return dict.fromkeys(keywords.split(), rule)


_RULES: dict[str, Rule] = {
    # What the image is.
    "SOPClassUID": _standard_class,
    **dict.fromkeys(PSEUDONYMS, _matching(r"2\.25\.[1-9][0-9]{0,38}")),
    "ReferencedFrameNumber": _numbers(above=0, whole=True),
    "Modality": _term(_MODALITIES),
    "ImageType": _terms("ORIGINAL DERIVED PRIMARY SECONDARY AXIAL LOCALIZER"),
    **_each("BurnedInAnnotation SyntheticData", _term("YES NO")),
    "LossyImageCompression": _term("00 01"),
    "LossyImageCompressionRatio": _numbers(above=0),
    "LossyImageCompressionMethod": _term(
        "ISO_10918_1 ISO_14495_1 ISO_15444_1 ISO_15444_15 ISO_18181_1 ISO_13818_2 ISO_14496_10 "
        "ISO_23008_2"
    ),
    # Where it lies.
    **_each("PixelSpacing ImagerPixelSpacing NominalScannedPixelSpacing", _numbers(2, above=0)),
    "PixelAspectRatio": _numbers(2, above=0.5, whole=True),
    "ImagePositionPatient": _numbers(3),
    "ImageOrientationPatient": _orientation,
    **_each("SliceThickness SpacingBetweenSlices SliceLocation GantryDetectorTilt", _numbers()),
    "PatientOrientation": _matching("[APRLHF]{1,3}", 2),
    "PatientPosition": _term("HFP HFS HFDR HFDL FFDR FFDL FFP FFS LFP LFS RFP RFS"),
    "BodyPartExamined": _term(f"{PAIRED_PARTS} {_UNPAIRED_PARTS}"),
    "Laterality": _term("R L"),
    "ImageLaterality": _term("R L U B"),
    "ViewPosition": _term("AP PA LL RL RLD LLD RLO LLO CC MLO ML LM LMO XCCL XCCM FB SIO ISO"),
    "ViewCodeSequence": _breast_view,
    # What its values mean.
    **_each("RescaleSlope RescaleIntercept", _numbers()),
    TABLE: vetted_table,
    "RescaleType": _term("HU US OD MGML Z_EFF ED EDW HU_MOD PCT"),
    **_each("PixelPaddingValue PixelPaddingRangeLimit", _numbers(whole=True)),
    # CT and X-ray.
    **_each("KVP DistanceSourceToDetector DistanceSourceToPatient", _numbers()),
    "EstimatedRadiographicMagnificationFactor": _numbers(above=0),
    **_each("PositionerPrimaryAngle PositionerSecondaryAngle", _numbers()),
    **_each("XRayTubeCurrent ExposureTime Exposure", _numbers(whole=True)),
    "PixelIntensityRelationship": _term("LIN LOG DISP"),
    "PixelIntensityRelationshipSign": _numbers(above=-2, whole=True),
    "RadiationSetting": _term("SC GR"),
    # MR.
    "ScanningSequence": _terms("SE IR GR EP RM"),
    "SequenceVariant": _terms("SK MTC SS TRSS SP MP OSP NONE"),
    "MRAcquisitionType": _term("2D 3D"),
    "InPlanePhaseEncodingDirection": _term("ROW COL COLUMN"),
    "AcquisitionMatrix": _numbers(4, above=-0.5, whole=True),
    **_each("RepetitionTime EchoTime InversionTime FlipAngle MagneticFieldStrength", _numbers()),
    **_each("PercentSampling PercentPhaseFieldOfView", _numbers()),
    **_each(
        "EchoTrainLength MRAcquisitionFrequencyEncodingSteps MRAcquisitionPhaseEncodingStepsInPlane",
        _numbers(above=-0.5, whole=True),
    ),
    # PET.
    "Units": _term(
        "CNTS NONE CM2 CM2ML PCNT CPS BQML MGMINML UMOLMINML MLMING MLG 1CM UMOLML PROPCNTS "
        "PROPCPS MLMINML MLML GML STDDEV"
    ),
    "CountsSource": _term("EMISSION TRANSMISSION"),
    "DecayCorrection": _term("NONE START ADMIN"),
    "CorrectedImage": _terms("DECY ATTN SCAT DTIM MOTN PMOT CLN RAN RADL DCAL NORM"),
    **_each("DecayFactor FrameReferenceTime", _numbers()),
}
KEYWORDS = tuple(_RULES)


def vetted(attributes: Mapping[str, Any]) -> Facts:
    """What the list allows of ``attributes``, which may come from a file or from any session."""
    kept = {
        keyword: rule(value if isinstance(value, list) else [value])
        for keyword, rule in _RULES.items()
        if (value := attributes.get(keyword)) not in (None, [])
    }
    return {keyword: value for keyword, value in kept.items() if value is not None}

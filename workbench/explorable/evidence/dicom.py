"""One DICOM image. Only the technical attributes named here leave the file."""

import hashlib
import io
import re
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, pixel_array

from explorable.evidence.decoded import Evidence, choose_frame, require_size
from explorable_audit.errors import InputError

_ALWAYS_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless)


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(132)
    bare = re.match(rb"[\x02\x08]\x00.\x00|\x00\x08\x00", start, re.DOTALL)
    return start[128:] == b"DICM" or bool(bare)


def read_slices(
    path: Path, wanted: list[int] | None, series: str | int | None
) -> Iterator[Evidence]:
    data = path.read_bytes()
    for frame in wanted or (None,):
        # pydicom's warnings about malformed attributes quote values, which may name the patient.
        with warnings.catch_warnings(action="ignore"):
            evidence = _decode(pydicom.dcmread(io.BytesIO(data), force=True), frame)
        evidence.sha256, evidence.size = hashlib.sha256(data).hexdigest(), len(data)
        yield evidence


def _decode(dataset: pydicom.Dataset, frame: int | None) -> Evidence:
    if not any(name in dataset for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        kind = dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")
        if not kind or "Rows" in dataset or "Image Storage" in kind.name:
            raise ValueError("its pixel data is missing")
        raise InputError(f"it is a DICOM object without an image: {kind.name}")
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = {
            (True, True): uid.ImplicitVRLittleEndian,
            (False, True): uid.ExplicitVRLittleEndian,
        }.get(dataset.original_encoding, uid.ExplicitVRBigEndian)  # type: ignore[arg-type]
    syntax = dataset.file_meta.TransferSyntaxUID
    require_size(dataset.Rows, dataset.Columns)
    number = choose_frame(frame, int(dataset.get("NumberOfFrames") or 1))
    try:
        pixels = pixel_array(dataset, index=number)
    except RuntimeError as error:
        if not isinstance(error, NotImplementedError) and "not support" not in str(error):
            raise
        raise InputError(f"no decoder reads its transfer syntax, {syntax.name}") from None
    modality = str(dataset.get("Modality", ""))
    evidence = Evidence(
        pixels,
        f"DICOM, {syntax.name}",
        ", ".join(f"{name} {version(name)}" for name in ("pydicom", "python-gdcm", "pillow")),
        bits=dataset.get("BitsStored"),
        lossy=syntax in _ALWAYS_LOSSY or dataset.get("LossyImageCompression") == "01",
        modality=modality if re.fullmatch("[A-Z]{2,8}", modality) else "OT",
        frame=number,
        name="a DICOM image (file name withheld)",
    )
    colours = dataset.PhotometricInterpretation
    if colours == "PALETTE COLOR":
        evidence.pixels, evidence.bits = apply_color_lut(pixels, dataset), None
    if colours.startswith(("PALETTE", "YBR")):
        evidence.notes.append(f"converted from {colours} to RGB")
    if colours.startswith("MONOCHROME"):
        evidence.display = _display(dataset, number) | {"inverted": colours == "MONOCHROME1"}
    return evidence


def _display(dataset: pydicom.Dataset, frame: int) -> dict[str, object]:
    def find(group: str, name: str) -> list[float]:
        """An attribute of this frame, of all frames, or of the image, whichever comes first."""
        places: list[Any] = [
            *dataset.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1],
            *dataset.get("SharedFunctionalGroupsSequence", []),
        ]
        for place in [*(item for p in places for item in p.get(group, [])), dataset]:
            if (value := place.get(name)) not in (None, ""):
                return [float(v) for v in (value if isinstance(value, MultiValue) else [value])]
        return []

    slope = next(iter(find("PixelValueTransformationSequence", "RescaleSlope")), 0) or 1
    intercept = next(iter(find("PixelValueTransformationSequence", "RescaleIntercept")), 0)
    hounsfield = dataset.get("Modality") == "CT" and dataset.get("RescaleType", "HU") in ("HU", "")
    display: dict[str, object] = {"slope": slope, "intercept": intercept, "unit": "HU" * hounsfield}
    centre, width = (find("FrameVOILUTSequence", n) for n in ("WindowCenter", "WindowWidth"))
    if centre and width and width[0] > 0 and "ModalityLUTSequence" not in dataset:
        ends = (centre[0] + np.array([-0.5, 0.5]) * width[0] - intercept) / slope
        display["window"] = tuple(ends.tolist())
    spacing = find("PixelMeasuresSequence", "PixelSpacing")
    if len(spacing) == 2 and min(spacing) > 0:
        display["spacing_mm"] = tuple(spacing)
    return display

"""Opening an evidence file: recognised by content, hashed, and never written to."""

import hashlib
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from explorable.coordinates import covering, rectangle
from explorable.evidence.decoded import Evidence
from explorable_audit.box import Box
from explorable_audit.errors import InputError
from explorable_audit.files import StrPath, reading

Decoder = Callable[[bytes, int | None], Evidence]


def read_evidence(
    path: StrPath, *, frame: int | None = None, crop: str | Sequence[float] | None = None
) -> Evidence:
    """Decode a PNG, JPEG, TIFF, BMP, WebP or DICOM file.

    Parameters
    ----------
    frame
        Which page or frame, from 0. Needed where the file has several.
    crop
        X, Y, W, H in the upright image. It is clipped to the image.
    """
    path = Path(path)
    with reading(path), path.open("rb") as file:
        decode = _decoder(path, file.read(132))
        file.seek(0)
        data = file.read()
    try:
        evidence = decode(data, frame)
    except InputError as error:
        raise InputError(f"cannot use {path}: {error}") from error
    except Exception as error:  # Each codec has errors of its own for a damaged file.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise InputError(
            f"cannot decode {path}; it may be cut short or damaged: {cause}"
        ) from error
    pixels = np.atleast_3d(evidence.pixels)
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size:
        raise InputError(f"cannot use {path}: shape {pixels.shape} is not a grey or colour image")
    if pixels.dtype.kind not in "uif" or (pixels.dtype.kind != "f" and pixels.itemsize > 4):
        raise InputError(f"cannot use {path}: its samples are of type {pixels.dtype}")
    whole = Box.of(pixels.shape)
    box = whole if crop is None else covering(rectangle(crop), whole, "the crop")
    dtype = np.float32 if pixels.dtype == np.float16 else pixels.dtype.newbyteorder("=")
    evidence.pixels = np.ascontiguousarray(pixels[box.slices], dtype)
    if pixels.dtype.kind == "f" and not np.isfinite(evidence.pixels).all():
        y, x, _ = np.argwhere(~np.isfinite(evidence.pixels))[0]
        raise InputError(
            f"cannot use {path}: the pixel at x={x + box.left}, y={y + box.top} is not a finite "
            "number; crop it out or replace it"
        )
    evidence.full_shape, evidence.origin = whole.shape, (box.left, box.top)
    evidence.sha256, evidence.size = hashlib.sha256(data).hexdigest(), len(data)
    evidence.name = evidence.name or path.name.encode(errors="replace").decode()
    return evidence


def _decoder(path: Path, start: bytes) -> Decoder:
    # DICOM comes first, because its preamble may hold a TIFF header.
    if start[128:] == b"DICM" or re.match(rb"[\x02\x08]\x00.\x00|\x00\x08\x00", start, re.DOTALL):
        from explorable.evidence.dicom import decode_dicom

        return decode_dicom
    if start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        from explorable.evidence.tiff import decode_tiff

        return decode_tiff
    if start.startswith((b"\x89PNG", b"\xff\xd8\xff", b"BM")) or start[8:12] == b"WEBP":
        from explorable.evidence.photo import decode_photo

        return decode_photo
    if not start:
        raise InputError(f"{path} is empty")
    other = start[4:8] == b"ftyp" or start[8:11] == b"AVI"
    raise InputError(
        f"{path} is {'a video or HEIC file, ' if other else ''}not a PNG, JPEG, TIFF, BMP, WebP or "
        "DICOM image; convert it to one of those without loss"
    )

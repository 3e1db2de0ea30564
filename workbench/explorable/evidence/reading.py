"""Opening evidence: recognised by content, hashed, and never written to."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from explorable.coordinates import covering, rectangle
from explorable.evidence.decoded import Evidence
from explorable.evidence.stack import Frames, Stack, frame_numbers
from explorable_audit.box import Box
from explorable_audit.errors import InputError
from explorable_audit.files import StrPath, reading

Crop = str | Sequence[float] | None


def read_evidence(path: StrPath, *, frame: int | None = None, crop: Crop = None) -> Evidence:
    """Decode one image, frame or slice.

    Parameters
    ----------
    frame
        Which page, frame or slice, from 0. Needed where there are several.
    crop
        X, Y, W, H in the upright image. It is clipped to the image.
    """
    return read_stack(path, frames=frame, crop=crop).frames[0]


def read_stack(
    path: StrPath,
    *,
    frames: Frames = None,
    crop: Crop = None,
    series: str | int | None = None,
    fields: bool | None = None,
) -> Stack:
    """Decode the frames or slices for a session. See `Session.create`."""
    from explorable.evidence import dicom

    path, wanted = Path(path), frame_numbers(frames)
    with _decoding(path):
        if dicom.is_dicom(path):
            slices = dicom.read_slices(path, wanted, series)
            return Stack([_cropped(each, crop) for each in slices], "slices")
        return Stack([_cropped(_picture(path, n), crop) for n in wanted or (None,)], "frames")


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot use {path}: {error}") from error
    except Exception as error:  # Each codec has errors of its own for a damaged file.
        if isinstance(error, OSError) and error.errno:
            with reading(path):
                raise
        cause = " ".join(str(error).split()) or type(error).__name__
        raise InputError(
            f"cannot decode {path}; it may be cut short or damaged: {cause}"
        ) from error


def _cropped(evidence: Evidence, crop: Crop) -> Evidence:
    pixels = np.atleast_3d(evidence.pixels)
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size:
        raise InputError(f"shape {pixels.shape} is not a grey or colour image")
    if pixels.dtype.kind not in "uif" or (pixels.dtype.kind != "f" and pixels.itemsize > 4):
        raise InputError(f"its samples are of type {pixels.dtype}")
    whole = Box.of(pixels.shape)
    box = whole if crop is None else covering(rectangle(crop), whole, "the crop")
    dtype = np.float32 if pixels.dtype == np.float16 else pixels.dtype.newbyteorder("=")
    evidence.pixels = np.array(pixels[box.slices], dtype, order="C")
    if pixels.dtype.kind == "f" and not np.isfinite(evidence.pixels).all():
        y, x, _ = np.argwhere(~np.isfinite(evidence.pixels))[0]
        raise InputError(
            f"the pixel at x={x + box.left}, y={y + box.top} is not a finite number; "
            "crop it out or replace it"
        )
    evidence.full_shape, evidence.origin = whole.shape, (box.left, box.top)
    return evidence


def _picture(path: Path, frame: int | None) -> Evidence:
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        from explorable.evidence.tiff import decode_tiff as decode
    elif start.startswith((b"\x89PNG", b"\xff\xd8\xff", b"BM")) or start[8:12] == b"WEBP":
        from explorable.evidence.photo import decode_photo as decode
    elif not start:
        raise InputError("it is empty")
    else:
        raise InputError("it is not a PNG, JPEG, TIFF, BMP, WebP or DICOM image")
    data = path.read_bytes()
    evidence = decode(data, frame)
    evidence.sha256, evidence.size = hashlib.sha256(data).hexdigest(), len(data)
    evidence.name = path.name.encode(errors="replace").decode()
    return evidence

"""Lossless image files that carry their own label."""

import json
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

from explorable_audit.arrays import Pixels
from explorable_audit.errors import InputError
from explorable_audit.files import require_new

SUFFIXES = {".png": "png", ".tif": "tiff", ".tiff": "tiff", ".dcm": "dicom"}


def image_format(path: Path, dtype: np.dtype, channels: int) -> str:
    """``png``, ``tiff`` or ``dicom``, if ``path`` names a format that keeps every value."""
    if (kind := SUFFIXES.get(path.suffix.lower())) is None:
        raise InputError(
            f"cannot export as {path.name}: use .png, .tif or .dcm, which keep every value"
        )
    if kind == "png" and dtype not in (np.uint8, np.uint16):
        raise InputError(f"PNG cannot hold this image's {dtype} values; export as .tif")
    if kind == "dicom" and (dtype.kind == "f" or channels not in (1, 3)):
        held = "floating-point values" if dtype.kind == "f" else "alpha channel"
        raise InputError(f"a DICOM export cannot hold this image's {held}; export as .tif")
    return kind


@contextmanager
def writing_folder(path: Path) -> Iterator[Path]:
    """Give a temporary folder to fill, then move it to ``path`` once it is safely on disk."""
    require_new(path)
    partial = path.parent / f".{uuid.uuid4().hex}.partial"
    try:
        partial.mkdir()
        yield partial
        for member in partial.iterdir():
            with member.open("r+b") as file:
                os.fsync(file.fileno())
        require_new(path)
        partial.rename(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def write_image(
    path: Path,
    kind: str,
    pixels: Pixels,
    metadata: dict[str, str],
    *,
    inverted: bool = False,
    pixel_aspect: float = 1,
) -> None:
    """A PNG or a TIFF. ``pixel_aspect`` is a pixel's width over its height."""
    aspect = Fraction(pixel_aspect).limit_denominator(1000)
    density = aspect.denominator, aspect.numerator
    channels = pixels.shape[2]
    flat = pixels[..., 0] if channels == 1 else pixels
    if kind == "tiff":
        tifffile.imwrite(
            path,
            flat,
            photometric="rgb" if channels > 2 else "miniswhite" if inverted else "minisblack",
            planarconfig="contig" if channels > 1 else None,
            extrasamples=["unassalpha"] * (1 - channels % 2),
            description=json.dumps(metadata),
            resolution=density,
            resolutionunit="NONE",
            software="explorable",
            metadata=None,
        )
        return
    encoded = encode_png(pixels)
    after_header = 33
    chunks = [b"iTXt" + key.encode() + bytes(5) + text.encode() for key, text in metadata.items()]
    if aspect != 1:
        chunks.append(b"pHYs" + density[0].to_bytes(4) + density[1].to_bytes(4) + bytes(1))
    with path.open("wb") as file:
        file.write(encoded[:after_header])
        for chunk in chunks:
            file.write((len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4))
        file.write(memoryview(encoded)[after_header:])


def encode_png(pixels: Pixels) -> bytes:
    flat = pixels[..., 0] if pixels.shape[2] == 1 else pixels
    options = {
        "level": 1,
        "filter": imagecodecs.PNG.FILTER.UP,
        "strategy": imagecodecs.PNG.STRATEGY.RLE,
    }
    return bytes(imagecodecs.png_encode(flat.ravel().reshape(flat.shape), **options))

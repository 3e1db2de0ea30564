"""Lossless image files that carry their own label."""

import json
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

from explorable_audit.arrays import Pixels
from explorable_audit.errors import InputError


def image_format(path: Path, dtype: np.dtype) -> str:
    """``png`` or ``tiff``, if ``path`` names a format that keeps every value of ``dtype``."""
    kind = {".png": "png", ".tif": "tiff", ".tiff": "tiff"}.get(path.suffix.lower())
    if kind is None:
        raise InputError(f"cannot export as {path.name}: use .png or .tif, which keep every value")
    if kind == "png" and dtype not in (np.uint8, np.uint16):
        raise InputError(f"PNG cannot hold this image's {dtype} values; export as .tif")
    return kind


def write_image(
    path: Path, kind: str, pixels: Pixels, metadata: dict[str, str], *, inverted: bool = False
) -> None:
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
            software="explorable",
            metadata=None,
        )
        return
    encoded = encode_png(pixels)
    after_header = 33
    with path.open("wb") as file:
        file.write(encoded[:after_header])
        for key, text in metadata.items():
            chunk = b"iTXt" + key.encode() + bytes(5) + text.encode()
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

"""TIFF, in any depth and layout that tifffile reads."""

import io

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from explorable.evidence.decoded import Evidence, choose_frame, require_size
from explorable.evidence.orientation import upright
from explorable_audit.errors import InputError


def decode_tiff(data: bytes, frame: int | None) -> Evidence:
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        pages = [page.aspage() for page in file.pages if not page.aspage().is_reduced]
        if not pages:
            raise ValueError("it has no full-size image")
        number = choose_frame(frame, len(pages))
        page = pages[number]
        require_size(page.imagelength * page.imagedepth, page.imagewidth)
        if any(
            a + n > len(data) for a, n in zip(page.dataoffsets, page.databytecounts, strict=True)
        ):
            raise ValueError("its pixels end early")
        jpeg = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
        plain = (
            PHOTOMETRIC.MINISBLACK,
            PHOTOMETRIC.MINISWHITE,
            PHOTOMETRIC.RGB,
            PHOTOMETRIC.PALETTE,
        )
        if page.photometric not in plain and not (jpeg and page.photometric == PHOTOMETRIC.YCBCR):
            raise InputError(
                f"its colours are {PHOTOMETRIC(page.photometric).name}, not grey or RGB"
            )
        pixels = np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
        decoder = f"tifffile {tifffile.__version__}, imagecodecs {imagecodecs.__version__}"
        evidence = Evidence(pixels, "TIFF", decoder, lossy=jpeg, frame=number, count=len(pages))
        evidence.display["inverted"] = page.photometric == PHOTOMETRIC.MINISWHITE
        if page.colormap is not None and page.photometric == PHOTOMETRIC.PALETTE:
            colours = page.colormap.T
            eight_bit = ((colours % 257 == 0) | (colours % 256 == 0)).all()
            evidence.pixels = ((colours >> 8).astype(np.uint8) if eight_bit else colours)[pixels]
            evidence.notes.append("converted from palette colour to RGB")
        elif pixels.dtype == bool:
            evidence.pixels = pixels * np.uint8(255)
            evidence.notes.append("converted from one bit a pixel to grey")
        elif isinstance(page.bitspersample, int):
            evidence.bits = page.bitspersample
        return upright(evidence, page.tags.valueof("Orientation", 1))

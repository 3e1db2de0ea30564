"""PNG, JPEG, BMP and WebP. Pillow reads them, except for the depths that it would cut to 8 bits."""

import io
import warnings

import imagecodecs
import numpy as np
import PIL
from PIL import ExifTags, Image, UnidentifiedImageError, features

from explorable.evidence.decoded import Evidence, choose_frame, require_size
from explorable.evidence.orientation import upright
from explorable_audit.errors import InputError

_CODECS = f"imagecodecs {imagecodecs.__version__}"


def decode_photo(data: bytes, frame: int | None) -> Evidence:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "BMP", "WEBP"])
    except Image.DecompressionBombError as error:
        raise InputError(str(error).partition(", could")[0]) from None
    except UnidentifiedImageError:
        return _deep_jpeg(data, frame)
    require_size(image.height, image.width)
    # A telephone's JPEG may carry a depth or gain map after the photograph.
    kind = "JPEG" if image.format == "MPO" else str(image.format)
    count = 1 if kind == "JPEG" else getattr(image, "n_frames", 1)
    number = choose_frame(frame, count)
    image.seek(number)
    image.load()
    decoder, notes = f"Pillow {PIL.__version__}", []
    if kind == "JPEG":
        decoder += f", libjpeg-turbo {features.version('libjpeg_turbo')}"
    if kind == "PNG" and data[24] == 16 and image.mode != "I;16":
        pixels, decoder = imagecodecs.apng_decode(data, index=number), _CODECS
    elif image.mode in ("L", "LA", "RGB", "RGBA", "I;16"):
        pixels = np.asarray(image)
    else:
        mode = "L" if image.mode == "1" else "RGBA" if image.has_transparency_data else "RGB"
        pixels = np.asarray(image.convert(mode))
        source = {"1": "one bit a pixel", "P": "palette colour"}.get(image.mode, image.mode)
        notes.append(f"converted from {source} to {'grey' if mode == 'L' else mode}")
    lossy = kind == "JPEG" or (kind == "WEBP" and b"VP8 " in data[:65536])
    evidence = Evidence(pixels, kind, decoder, lossy=lossy, notes=notes, frame=number, count=count)
    return upright(evidence, image.getexif().get(ExifTags.Base.Orientation, 1))


def _deep_jpeg(data: bytes, frame: int | None) -> Evidence:
    """A 12-bit JPEG, whose header Pillow refuses."""
    start, orientation = 2, 1
    while data.startswith(b"\xff", start) and data[start + 1] not in (0xC1, 0xC2, 0xC3):
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        if data.startswith(b"Exif", start + 4):
            exif = Image.Exif()
            exif.load(data[start + 4 : end])
            orientation = exif.get(ExifTags.Base.Orientation, 1)
        start = end
    # libjpeg fills in a missing end with grey, and says nothing.
    if not data.startswith(b"\xff", start) or b"\xff\xd9" not in data[start:]:
        raise ValueError("its header or its end is missing")
    require_size(*(int.from_bytes(data[at : at + 2]) for at in (start + 5, start + 7)))
    choose_frame(frame, 1)
    pixels, lossy = imagecodecs.jpeg8_decode(data), data[start + 1] != 0xC3
    return upright(Evidence(pixels, "JPEG", _CODECS, data[start + 4], lossy), orientation)

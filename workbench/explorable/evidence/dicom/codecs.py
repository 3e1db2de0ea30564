"""A decoding plug-in for pydicom, over imagecodecs.

It reads 12-bit JPEG and HTJ2K, which pydicom's other plug-ins without GPL code do not, and it
raises an error on a damaged stream, where GDCM can end the process.
"""

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner

DECODER_DEPENDENCIES: dict[str, tuple[str, ...]] = {}
_END_OF_IMAGE = b"\xff\xd9"


def is_available(syntax: str) -> bool:
    return True


def decode(frame: bytes, runner: DecodeRunner) -> bytes:
    """The frame's samples, interleaved, in the container that the header declares."""
    if _END_OF_IMAGE not in frame:
        raise ValueError("the compressed frame stops before its end")
    shape = (runner.rows, runner.columns, runner.samples_per_pixel)
    # A stream that claims a larger image than the header does not fit, and is refused unread.
    room = bytearray(int(np.prod(shape)) * max(runner.pixel_dtype.itemsize, 2))
    if runner.transfer_syntax in uid.JPEG2000TransferSyntaxes:
        samples = imagecodecs.jpeg2k_decode(frame, planar=False, out=room)  # type: ignore[arg-type]
    elif runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        samples = imagecodecs.jpegls_decode(frame, out=room)  # type: ignore[arg-type]
    else:
        # Equal colour spaces leave the samples alone, so that pydicom converts them, once.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        samples = imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace=space, out=room)  # type: ignore[arg-type]
    if np.atleast_3d(samples).shape != shape:
        raise ValueError("the compressed frame is not of the size that the header gives")
    runner.set_option("planar_configuration", 0)
    return samples.astype(runner.pixel_dtype).tobytes()

"""Stored values out of every transfer syntax, a frame at a time."""

import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import version
from io import BytesIO
from math import prod
from typing import Any

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.encaps import encapsulate, generate_fragments, get_frame, parse_basic_offsets
from pydicom.pixels import apply_color_lut, as_pixel_options, get_decoder
from pydicom.pixels.decoders.base import Decoder

from explorable.evidence.decoded import require_size
from explorable.evidence.dicom.header import Header
from explorable_audit.arrays import Pixels
from explorable_audit.errors import InputError

CONVERTED = (
    "PALETTE COLOR",
    "YBR_FULL",
    "YBR_FULL_422",
    "YBR_PARTIAL_420",
    "YBR_ICT",
    "YBR_RCT",
    "XYB",
)
"""The kinds of colour that become RGB."""
_READABLE = ("MONOCHROME1", "MONOCHROME2", "RGB", *CONVERTED)
_ROOT = "1.2.840.10008.1.2"
_UNCOMPRESSED_FRAMES, _DEFLATED_FRAMES = f"{_ROOT}.1.98", f"{_ROOT}.8.1"
_XL_LOSSLESS, _XL_FROM_JPEG, _XL = (f"{_ROOT}.4.{number}" for number in (110, 111, 112))
_NEWER_THAN_PYDICOM = {
    _XL_LOSSLESS: "JPEG XL Lossless",
    _XL_FROM_JPEG: "JPEG XL JPEG Recompression",
    _XL: "JPEG XL",
    _DEFLATED_FRAMES: "Deflated Image Frame Compression",
}
# Retired, but libjpeg reads them: extended, spectral selection and progressive JPEG.
_RETIRED_JPEG = [f"{_ROOT}.4.{number}" for number in range(52, 57)]
_JPEG_FAMILY = (
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
)
_ALWAYS_LOSSY = (
    *(uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, _XL_FROM_JPEG),
    *(*_RETIRED_JPEG, *uid.MPEGTransferSyntaxes),
)
_MAYBE_LOSSY = (uid.JPEGLSNearLossless, uid.JPEG2000, uid.JPEG2000MC, uid.HTJ2K, _XL)


def syntax_name(syntax: uid.UID) -> str:
    known = syntax.name if syntax.keyword else "a private transfer syntax"
    return _NEWER_THAN_PYDICOM.get(syntax, known)


def is_lossy(header: Header) -> bool:
    flag, syntax = header.dataset.get("LossyImageCompression"), header.syntax
    return flag == "01" or syntax in _ALWAYS_LOSSY or (syntax in _MAYBE_LOSSY and flag != "00")


@cache
def decoder_versions(syntax: uid.UID) -> str:
    codec = "av" if syntax in uid.MPEGTransferSyntaxes else "imagecodecs"
    return ", ".join(f"{name} {version(name)}" for name in ("pydicom", codec))


def decode(header: Header, frames: Sequence[int]) -> Iterator[Pixels]:
    """The frames' stored values, with palette and YBR colour as RGB."""
    element, dataset = header.require_image(), header.dataset
    require_size(dataset.Rows, dataset.Columns)
    if dataset.PhotometricInterpretation not in _READABLE:
        raise InputError("its Photometric Interpretation is retired or unknown")
    if header.syntax in uid.MPEGTransferSyntaxes:
        header.stream.seek(element.start)
        yield from _video(header, frames)
        return
    options = {"samples_per_pixel": 1, "pixel_representation": 0} | as_pixel_options(dataset)
    options |= {"pixel_keyword": element.keyword, "pixel_vr": element.vr}
    options.setdefault("bits_stored", dataset.BitsAllocated)
    options.setdefault("planar_configuration", 0)
    for frame in frames:
        header.stream.seek(element.start)
        if header.syntax in uid.UncompressedTransferSyntaxes:
            _require_whole(header, element.length)
            pixels = get_decoder(header.syntax).as_array(header.stream, index=frame, **options)[0]  # type: ignore[arg-type]
        else:
            pixels = _compressed(header, frame, options)
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            dataset.file_meta.TransferSyntaxUID = header.syntax
            pixels = apply_color_lut(pixels, dataset)
        yield pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def _require_whole(header: Header, declared: int) -> None:
    dataset, start = header.dataset, header.stream.tell()
    header.stream.seek(0, 2)
    present = min(declared, header.stream.tell() - start)
    header.stream.seek(start)
    halved = dataset.PhotometricInterpretation == "YBR_FULL_422"
    samples = 2 if halved else dataset.get("SamplesPerPixel") or 1
    needed = (
        prod((dataset.Rows, dataset.Columns, samples, header.frames, dataset.BitsAllocated)) // 8
    )
    if present < needed:
        raise InputError(
            f"it is cut short: its pixels take {needed:,} bytes, and it has {present:,}"
        )


def _compressed(header: Header, index: int, options: dict[str, Any]) -> Pixels:
    syntax = header.syntax
    others = (*_RETIRED_JPEG, *_NEWER_THAN_PYDICOM, _UNCOMPRESSED_FRAMES, uid.RLELossless)
    if syntax not in (*_JPEG_FAMILY, *others):
        raise InputError(
            f"no decoder reads its transfer syntax ({syntax_name(syntax)}); "
            "have it exported again, uncompressed"
        )
    offsets = options.get("extended_offsets")
    frame = get_frame(
        header.stream, index, number_of_frames=header.frames, extended_offsets=offsets
    )
    options = options | {"number_of_frames": 1, "extended_offsets": None}
    size = prod(options[name] for name in ("rows", "columns", "samples_per_pixel"))
    size = -(-size * options["bits_allocated"] // 8)
    if syntax == _XL_FROM_JPEG:
        frame, syntax = (
            bytes(imagecodecs.jpegxl_decode_jpeg(frame, numthreads=1)),
            uid.JPEGBaseline8Bit,
        )
    elif syntax in _RETIRED_JPEG:
        syntax = uid.JPEGExtended12Bit
    if syntax in _JPEG_FAMILY or syntax == uid.RLELossless:
        return _decoder(syntax).as_array(encapsulate([frame]), index=0, **options)[0]
    if syntax == _DEFLATED_FRAMES:
        frame = zlib.decompressobj(-zlib.MAX_WBITS).decompress(frame, size)
    elif syntax in (_XL, _XL_LOSSLESS):
        samples = imagecodecs.jpegxl_decode(frame, keeporientation=True, out=bytearray(8 * size))  # type: ignore[arg-type]
        if options["bits_allocated"] == 1 or samples.ndim == 3:
            return samples  # The codec has already turned its own colour spaces into RGB.
        frame = samples.astype(f"<u{options['bits_allocated'] // 8}").tobytes()
    return get_decoder(uid.ExplicitVRLittleEndian).as_array(frame, index=0, **options)[0]


@cache
def _decoder(syntax: uid.UID) -> Decoder:
    """A decoder of our own, so that pydicom is unchanged for whoever else uses it."""
    if syntax == uid.RLELossless:
        return get_decoder(syntax)
    decoder = Decoder(syntax)
    decoder.add_plugin("imagecodecs", (f"{__package__}.codecs", "decode"))
    return decoder


def _video(header: Header, frames: Sequence[int]) -> Iterator[Pixels]:
    try:
        import av
    except ImportError:
        raise InputError("it holds video; install explorable[video] to read it") from None
    parse_basic_offsets(header.stream)
    clip, wanted, found = BytesIO(b"".join(generate_fragments(header.stream))), set(frames), {}
    # The containers that PS3.5 8.2 allows. Playlists would make FFmpeg open other files.
    allowed = {"format_whitelist": "mov,mpegts,mpeg,mpegvideo,h264,hevc"}
    with av.open(clip, "r", container_options=allowed) as container:
        for number, picture in enumerate(container.decode(video=0)):
            if number in wanted:
                found[number] = picture.to_ndarray(format="rgb24")
            if len(found) == len(wanted):
                break
    if len(found) < len(wanted):
        raise InputError("it is cut short: its video has fewer frames than its header says")
    grey = header.dataset.get("SamplesPerPixel") == 1
    yield from (np.asarray(found[frame][..., 0] if grey else found[frame]) for frame in frames)

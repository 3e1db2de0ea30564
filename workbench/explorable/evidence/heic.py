"""HEIC and HEIF, as telephones save photographs."""

import io

import numpy as np
import pi_heif  # type: ignore[import-untyped]

from explorable.evidence.decoded import Evidence, choose_frame, require_size


def decode_heic(data: bytes, frame: int | None) -> Evidence:
    _require_whole(data)
    file = pi_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    number = choose_frame(frame, len(file))
    image = file[number]
    require_size(image.size[1], image.size[0])
    decoder = f"pi-heif {pi_heif.__version__}, libheif {pi_heif.libheif_version()}"
    evidence = Evidence(np.array(image), "HEIF", decoder, image.info["bit_depth"], lossy=True)
    evidence.frame, evidence.count = number, len(file)
    # libheif has applied the container's own rotation, which the EXIF tag only repeats.
    if (orientation := pi_heif.set_orientation(image.info) or 1) > 1:
        evidence.notes.append(f"turned upright by the decoder (orientation tag {orientation})")
    return evidence


def _require_whole(data: bytes) -> None:
    """libheif fills in the tiles that are missing, and says nothing."""
    start = 0
    while start + 8 <= len(data):
        size = int.from_bytes(data[start : start + 4])
        size = int.from_bytes(data[start + 8 : start + 16]) if size == 1 else size
        if data[start + 4 : start + 8] == b"mdat" and start + size > len(data):
            raise ValueError("its pixels end early")
        start += size or len(data)

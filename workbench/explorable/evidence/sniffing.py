"""What a file holds, from its first bytes. Its name counts for nothing."""

import re
from pathlib import Path

HEAD = 4096
"""How many bytes are looked at."""

_PICTURES = {
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "photo": rb"\x89PNG|\xff\xd8\xff|BM.{12}[\x0c-\x7c]\0\0\0|RIFF....WEBP",
    "heic": rb"....ftyp(?:hei[cxms]|hev[cx]|mif1|msf1)",
}
_CLIPS = {
    "mov": rb"....(?:ftyp(?!avif)|moov|mdat|moof|styp|free|skip|wide|pnot)",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "avi": rb"RIFF....AVI",
    "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "flv": rb"FLV\x01",
    "dhav": rb"DHAV|DAHUA",
    "mpeg": rb"(?:IMKH.{36})?\0\0\x01\xba",
    "mpegts": rb"(?:G.{187}){4}|(?:.{4}G.{187}){4}",
    "h264,hevc": rb"\0\0+\x01[^\x80-\xff]",
}
"""By the names of FFmpeg's demuxers. None of these refers to another file."""


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD)


def picture_kind(head: bytes) -> str | None:
    return _kind(head, _PICTURES)


def clip_kind(head: bytes) -> str | None:
    return None if picture_kind(head) else _kind(head, _CLIPS)


def is_dicom(path: Path) -> bool:
    """Whether ``path`` is a DICOM file or folder. pydicom is imported only if it may be."""
    files = (file for file in path.iterdir()) if path.is_dir() else [path]
    if all(file.is_file() and _is_other(head_of(file)) for file in files):
        return False
    from explorable.evidence import dicom

    return dicom.is_dicom(path)


def _is_other(head: bytes) -> bool:
    # A DICOM file's preamble may hold a TIFF header.
    return head[128:132] != b"DICM" and bool(picture_kind(head) or clip_kind(head))


def _kind(head: bytes, kinds: dict[str, bytes]) -> str | None:
    return next((kind for kind, mark in kinds.items() if re.match(mark, head, re.DOTALL)), None)

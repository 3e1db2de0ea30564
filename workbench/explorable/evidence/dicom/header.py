"""A DICOM file as far as its pixels."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, cast

from pydicom import Dataset, FileDataset, uid
from pydicom.datadict import keyword_for_tag, tag_for_keyword
from pydicom.filereader import read_partial
from pydicom.multival import ConstrainedList
from pydicom.tag import BaseTag

from explorable_audit.errors import InputError

_PIXEL_TAGS = (0x7FE00008, 0x7FE00009, 0x7FE00010)
_DESCRIPTION = ("Rows", "Columns", "BitsAllocated", "PhotometricInterpretation")


@contextmanager
def quietly() -> Iterator[None]:
    """pydicom warns of malformed attributes, and logs them, with values that may name the patient."""
    logger = logging.getLogger("pydicom")

    def drop(record: logging.LogRecord) -> bool:
        return False

    logger.addFilter(drop)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.removeFilter(drop)


@dataclass(frozen=True)
class PixelElement:
    keyword: str
    vr: str | None
    start: int
    length: int


@dataclass(frozen=True)
class Header:
    dataset: FileDataset
    pixels: PixelElement | None
    stream: BinaryIO
    """What the pixels are read from: the open file, or its inflated content."""

    @property
    def syntax(self) -> uid.UID:
        if declared := self.dataset.file_meta.get("TransferSyntaxUID"):
            return uid.UID(declared)
        implicit, little = self.dataset.original_encoding
        if implicit:
            return uid.ImplicitVRLittleEndian
        return uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian

    @property
    def kind(self) -> uid.UID:
        """Its SOP class, or an empty UID."""
        meta = self.dataset.file_meta
        return uid.UID(self.dataset.get("SOPClassUID") or meta.get("MediaStorageSOPClassUID") or "")

    @property
    def frames(self) -> int:
        try:
            return max(int(self.dataset.get("NumberOfFrames") or 1), 1)
        except (ValueError, TypeError):
            raise InputError("its Number of Frames is not a number") from None

    @property
    def other_object(self) -> str | None:
        """What it is, if it was never meant to hold an image."""
        # A file that is cut short may have lost part of its own class, but not of the first copy.
        first = uid.UID(self.dataset.file_meta.get("MediaStorageSOPClassUID") or "")
        pictured = "Image Storage" in first.name + self.kind.name or "BitsAllocated" in self.dataset
        if self.pixels or pictured or not self.kind:
            return None
        return self.kind.name if self.kind.keyword else "a private kind of object"

    def require_image(self) -> PixelElement:
        if self.other_object:
            raise InputError(f"it is a DICOM object without an image: {self.other_object}")
        if "PixelDataProviderURL" in self.dataset:
            raise InputError("its pixels are on a server (JPIP); fetch a copy that holds them")
        if not self.pixels:
            raise InputError("it has no pixel data: it is only a header, or was cut short")
        if missing := [name for name in _DESCRIPTION if not self.dataset.get(name)]:
            raise InputError(f"its pixels cannot be read without {', '.join(missing)}")
        return self.pixels


@contextmanager
def opened(path: Path) -> Iterator[Header]:
    """Read up to the pixels, so that one frame of a large file costs only that frame.

    pydicom parses an attribute when it is first asked for, so use the header `quietly`.
    """
    found: list[tuple[str, str | None, int]] = []

    def at_pixels(tag: BaseTag, vr: str | None, length: int) -> bool:
        if tag in _PIXEL_TAGS:
            found.append((keyword_for_tag(tag), vr, length))
        return bool(found)

    with path.open("rb") as file:
        bare_prefix = file.read(6) == b"DICM\x02\x00"
        file.seek(0)
        source = BytesIO(bytes(128) + file.read()) if bare_prefix else file
        with quietly():
            dataset = read_partial(source, at_pixels, force=True)
        deflated = dataset.file_meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian
        stream, pixels = cast(BinaryIO, dataset.buffer) if deflated else source, None
        if found:
            keyword, vr, length = found[-1]
            # PS3.5 7.1: the tag and length take 8 bytes, or 12 with an explicit VR.
            pixels = PixelElement(keyword, vr, stream.tell() + (12 if vr else 8), length)
        yield Header(dataset, pixels, stream)


class Attributes:
    """The attributes of one frame: its own, else those that frames share, else the image's."""

    def __init__(self, dataset: Dataset, frame: int) -> None:
        groups = [
            *(dataset.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1],
            *(dataset.get("SharedFunctionalGroupsSequence") or [])[:1],
        ]
        macros = [
            group[tag] for group in groups for tag in sorted(group.keys()) if not tag.is_private
        ]
        self.dataset, self.frame = dataset, frame
        self._places = [*(m.value[0] for m in macros if m.VR == "SQ" and m.value), dataset]

    def values(self, keyword: str, *, own: bool = False) -> list[Any]:
        """Empty if it is absent, ``[None]`` if malformed. ``own`` leaves out the image's."""
        tag = tag_for_keyword(keyword) or 0
        for place in self._places[: -1 if own else None]:
            if tag in place:
                try:
                    value = place[tag].value
                except Exception:  # pydicom has an error for each way to be malformed.
                    return [None]
                if value not in (None, "", b""):
                    return list(value) if isinstance(value, ConstrainedList | list) else [value]
        return []

    def text(self, keyword: str) -> str:
        return "\\".join(str(value) for value in self.values(keyword))

    def number(self, keyword: str) -> float:
        """The first value, or 0."""
        with suppress(IndexError, ValueError, TypeError):
            return float(self.values(keyword)[0])
        return 0

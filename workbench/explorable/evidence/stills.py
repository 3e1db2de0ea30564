"""Picture files: the pages of one, or a folder of them."""

import hashlib
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from explorable.evidence.decoded import Evidence, checked
from explorable.evidence.sniffing import HEAD, head_of, picture_kind
from explorable.evidence.source import Footage, Unusable, cause_of, decoding, name_of
from explorable_audit.errors import InputError

_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".heic", ".heif"}


def decode_picture(data: bytes, page: int | None) -> Evidence:
    match picture_kind(data[:HEAD]):
        case "tiff":
            from explorable.evidence.tiff import decode_tiff as decode
        case "photo":
            from explorable.evidence.photo import decode_photo as decode
        case "heic":
            from explorable.evidence.heic import decode_heic as decode
        case _:
            raise InputError(
                "it is not a PNG, JPEG, TIFF, BMP, WebP, HEIC or DICOM image, or a clip"
                if data
                else "it is empty"
            )
    return decode(data, page)


class Pages(Footage):
    """One picture file, with one page or several."""

    def __init__(self, path: Path, fields: bool) -> None:
        super().__init__(path, fields)
        if not picture_kind(head := head_of(path)):
            decode_picture(head, None)
        self._data = path.read_bytes()
        self._unread: Evidence | None = None

    def identity(self, frames: Sequence[Evidence]) -> tuple[str, int]:
        return hashlib.sha256(self._data).hexdigest(), len(self._data)

    @cached_property
    def _pictures(self) -> int:
        with decoding(self.path):
            self._unread = decode_picture(self._data, 0)
        return self._unread.count

    def _picture(self, number: int) -> Evidence:
        first, self._unread = self._unread, None
        evidence = first if first and number == 0 else decode_picture(self._data, number)
        evidence.name = name_of(self.path)
        return evidence


class Folder(Footage):
    """The pictures in a folder, in the order of their names, with 9 before 10."""

    def __init__(self, path: Path, fields: bool) -> None:
        super().__init__(path, fields)
        files = (f for f in path.iterdir() if f.is_file() and not f.name.startswith("."))
        # A damaged picture keeps its place, so that the numbers of the others do not shift.
        self._files = sorted(
            (f for f in files if f.suffix.lower() in _SUFFIXES or picture_kind(head_of(f))),
            key=_natural,
        )
        if not self._files:
            raise InputError("the folder holds no pictures and no DICOM files")

    def identity(self, frames: Sequence[Evidence]) -> tuple[str, int]:
        files = {self._files[f.frame // (1 + self.fields)]: f.file_sha256 for f in frames}
        listing = "".join(f"{digest}\n" for digest in files.values())
        return hashlib.sha256(listing.encode()).hexdigest(), sum(f.stat().st_size for f in files)

    @property
    def _pictures(self) -> int:
        return len(self._files)

    def _picture(self, number: int) -> Evidence:
        file = self._files[number]
        try:
            data = file.read_bytes()
            evidence = checked(decode_picture(data, 0))
        except MemoryError:
            raise
        except Exception as error:  # Each codec has errors of its own for a damaged file.
            reason = f"{name_of(file)} cannot be decoded ({cause_of(error)})"
            raise Unusable(self.path, number, reason) from error
        if evidence.count > 1:
            evidence.notes.append(f"the first of its file's {evidence.count} pages")
        evidence.name = f"a folder of stills, from {name_of(file)}"
        evidence.file_sha256 = hashlib.sha256(data).hexdigest()
        evidence.facts["file"] = name_of(file)
        return evidence


def _natural(file: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", file.stem.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], file.name

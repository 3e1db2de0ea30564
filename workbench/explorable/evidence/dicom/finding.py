"""Recognising DICOM by content, since its files often have no extension and no preamble."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

MAX_FILES = 100_000
_PREAMBLE = 128
# Without a preamble, a file starts with a tag of group 2 or 8, in either byte order.
_BARE = re.compile(rb"DICM\x02\x00|[\x02\x08]\x00.\x00|\x00\x08\x00", re.DOTALL)
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".heic")


def is_dicom(path: Path) -> bool:
    """Whether ``path`` is a DICOM file, a DICOMDIR, or a folder with DICOM at any depth."""
    if not path.is_dir():
        with path.open("rb") as file:
            start = file.read(_PREAMBLE + 4)
        return start[_PREAMBLE:] == b"DICM" or bool(_BARE.match(start))
    for member in islice(files_under(path), MAX_FILES):
        with suppress(OSError):
            if member.suffix.lower() not in _PICTURES and is_dicom(member):
                return True
    return False


def files_under(folder: Path) -> Iterator[Path]:
    """Its regular files in a fixed order. Hidden folders hold the system's own copies and bins."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (path for name in sorted(names) if (path := Path(parent, name)).is_file())

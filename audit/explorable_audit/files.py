"""Files that appear whole or not at all."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from explorable_audit.errors import InputError

StrPath = str | os.PathLike[str]


def sha256_of(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def require_new(path: Path) -> None:
    """Refuse, before any work is done, a path that `writing` would refuse after it."""
    if os.path.lexists(path):
        raise InputError(f"{path} already exists and is never overwritten; choose another name")
    if not path.parent.is_dir():
        raise InputError(f"the folder {path.parent} does not exist; create it first")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the system's refusal to read ``path`` into a sentence."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {path}: {_reason(error)}") from error


@contextmanager
def writing(path: Path, *, replace: bool = False, scratch: Path | None = None) -> Iterator[Path]:
    """Give a temporary path to write to, then move it to ``path`` once it is safely on disk."""
    if not replace:
        require_new(path)
    partial = (scratch or path.parent) / f".{uuid.uuid4().hex}.partial"
    try:
        yield partial
        _flush(partial, os.O_RDWR)
        if not replace:
            require_new(path)
        partial.replace(path)
        if os.name == "posix":  # Windows cannot open a folder, and journals the rename itself.
            _flush(path.parent, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"cannot write {path}: {_reason(error)}") from error
    finally:
        partial.unlink(missing_ok=True)


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _reason(error: OSError) -> str:
    return os.strerror(error.errno).lower() if error.errno else str(error)

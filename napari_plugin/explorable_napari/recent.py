"""The sessions that were open last. Only their own paths are kept, never those of evidence."""

import json
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from explorable_audit.errors import InputError
from explorable_audit.files import writing

_KEPT = 8


def folder() -> Path:
    """Where the workbench keeps what is not a session. EXPLORABLE_STATE moves it."""
    return Path(os.environ.get("EXPLORABLE_STATE") or platformdirs.user_state_dir("explorable"))


def sessions() -> list[Path]:
    """Those that still exist, the latest first."""
    try:
        listed = json.loads((folder() / "recent.json").read_bytes())
        return [path for path in map(Path, listed) if path.is_file()]
    except (OSError, TypeError, ValueError):
        return []


def remember(path: Path) -> None:
    _write(list(dict.fromkeys([path.resolve(), *sessions()]))[:_KEPT])


def forget() -> None:
    _write([])


def interrupted() -> Path | None:
    """The latest session, if a workbench stopped without closing it."""
    return next((path for path in sessions()[:1] if Path(f"{path}.steps").is_dir()), None)


def free_name(folder: Path, name: str) -> Path:
    """``name`` in ``folder``, with a number added if it is taken."""
    path, number = folder / name, 1
    while os.path.lexists(path):
        number += 1
        path = folder / f"{Path(name).stem}-{number}{Path(name).suffix}"
    return path


def _write(paths: list[Path]) -> None:
    # The list is a convenience, and a full or read-only home folder must not stop the work.
    with suppress(OSError, InputError):
        folder().mkdir(parents=True, exist_ok=True, mode=0o700)
        with writing(folder() / "recent.json", replace=True) as partial:
            partial.write_text(json.dumps([str(path) for path in paths]), encoding="utf-8")

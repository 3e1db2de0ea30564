"""A session with its report and exports in one ZIP archive, and the check of such an archive."""

import hashlib
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from explorable_audit.errors import InputError
from explorable_audit.files import StrPath, reading, sha256_of, writing
from explorable_audit.verification import Verification, verify

SESSION, CHECKSUMS, EXPORTS = "session.xsr", "SHA256SUMS", "exports/"


def pack(path: Path, members: Mapping[str, Path]) -> None:
    """Write ``members`` (name in the archive: file), and a list that ``sha256sum -c`` reads."""
    listed = "".join(f"{sha256_of(file)}  {name}\n" for name, file in members.items())
    with writing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, file in members.items():
            archive.write(file, name)
        archive.writestr(CHECKSUMS, listed)


def verify_any(
    path: StrPath,
    *,
    keys: Sequence[StrPath] = (),
    files: Sequence[StrPath] = (),
    head: str | None = None,
) -> Verification:
    """Check a session, or a bundle and the session in it. The options are those of `verify`."""
    with reading(Path(path)), Path(path).open("rb") as file:
        if file.read(2) != b"PK":
            return verify(path, keys=keys, files=files, head=head)
    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as scratch:
            if not {SESSION, CHECKSUMS} <= set(archive.namelist()):
                raise InputError(f"{path} is a ZIP archive, but not a bundle")
            if (
                sum(member.file_size for member in archive.infolist())
                > 200 * Path(path).stat().st_size
            ):
                raise InputError(f"{path} would unpack to over 200 times its size")
            if problems := _compare(archive):
                return Verification(problems=tuple(problems))
            exports = [
                name for name in archive.namelist() if re.fullmatch(f"{EXPORTS}.*[^/]", name)
            ]
            session, *held = (
                _unpack(archive, name, Path(scratch, str(number)))
                for number, name in enumerate([SESSION, *exports])
            )
            result = verify(session, keys=keys, files=[*held, *files], head=head)
    except (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError, EOFError) as error:
        return Verification(problems=(f"the archive is damaged: {error}",))
    caveat = (
        "The bundle's reports match its checksum list, which is not signed. "
        "`explorable report` makes them again from the session."
    )
    return result.model_copy(update={"caveats": (*result.caveats, caveat)})


def _compare(archive: zipfile.ZipFile) -> list[str]:
    lines = archive.read(CHECKSUMS).decode(errors="replace").splitlines()
    listed = {line[66:]: line[:64] for line in lines}
    problems = []
    for member in archive.infolist():
        if member.filename != CHECKSUMS and not member.is_dir():
            with archive.open(member) as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
            if listed.pop(member.filename, None) != digest:
                problems.append(f"{member.filename} was altered, or added to the bundle")
    return problems + [f"{name} is missing from the bundle" for name in listed]


def _unpack(archive: zipfile.ZipFile, name: str, folder: Path) -> Path:
    folder.mkdir()
    target = folder / (
        "".join(c for c in name.rpartition("/")[2] if c.isalnum() or c in "._-").lstrip(".")
        or "file"
    )
    with archive.open(name) as source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return target

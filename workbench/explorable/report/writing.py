"""Reports and bundles as files."""

import base64
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from explorable.evidence.writing import SUFFIXES
from explorable.exports import FILED
from explorable.report.building import build_report
from explorable.report.model import Report
from explorable_audit import bundle
from explorable_audit.errors import InputError
from explorable_audit.files import StrPath, require_new, sha256_of, writing
from explorable_audit.store import Store
from explorable_audit.verification import Verification
from explorable_audit.wording import visible


def _html(report: Report) -> bytes:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("explorable.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment.get_template("report.html").render(report=report).encode()


def _pdf(report: Report) -> bytes:
    from explorable.report.typesetting import typeset

    return typeset("report.typ", report.model_dump(exclude={"records", "verification"}), "pdf")


_FORMATS: dict[str, Callable[[Report], bytes]] = {
    ".html": _html,
    ".pdf": _pdf,
    ".json": lambda report: report.model_dump_json(indent=1).encode(),
}


def write_report(session: StrPath, path: StrPath, *, keys: Sequence[StrPath] = ()) -> Verification:
    """Verify a session and write its report, as ``.html``, ``.pdf`` (PDF/A-2b) or ``.json``.

    A damaged session gets a report that says so, and nothing else.
    """
    path = Path(path)
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"cannot write a report as {path.name}: use .html, .pdf or .json")
    with writing(path) as partial:
        report = build_report(session, keys)
        partial.write_bytes(_FORMATS[path.suffix.lower()](report))
    return report.verification


def write_bundle(
    session: StrPath,
    path: StrPath,
    *,
    include: Sequence[StrPath] = (),
    keys: Sequence[StrPath] = (),
) -> list[str]:
    """Write a ZIP of the session, its three reports and its exports, and return the names in it.

    Exports that lie beside the session are found by their hashes. ``include`` names others, or
    the original evidence.
    """
    session, path = Path(session), Path(path)
    require_new(path)
    with Store(session) as store, tempfile.TemporaryDirectory() as scratch:
        if store.unfolded:
            raise InputError(
                f"{session} is open or has unsaved steps; close it, or run explorable save"
            )
        members, report = {bundle.SESSION: session}, build_report(session, keys, include)
        if problems := report.verification.problems:
            raise InputError(f"cannot bundle {session}: {problems[0]}")
        for suffix, render in _FORMATS.items():
            file = members[f"report{suffix}"] = Path(scratch, f"report{suffix}")
            file.write_bytes(render(report))
        names = {
            event.sha256: f"record-{record.number}-{event.variant or 'evidence'}"
            for record in store.history.records
            if (event := record.event).kind == "exported"
        }
        filed = {
            event.sha256
            for record in store.history.records
            if (event := record.event).kind == "exported" and event.name.endswith(FILED)
        }
        beside = [f for f in session.parent.iterdir() if f.suffix.lower() in SUFFIXES]
        beside += session.parent.glob("*/slice-*.dcm")
        digests = {file: sha256_of(file) for file in beside if names and file.is_file()}
        # A file that names the patient goes in only when it is asked for.
        found = {file: names.get(digest) for file, digest in digests.items() if digest not in filed}
        found |= {file: names.get(sha256_of(file), "original") for file in map(Path, include)}
        for file, name in found.items():
            if name:
                suffix = file.suffix.lower() if file.suffix[1:].isalpha() else ""
                members[f"{bundle.EXPORTS}{name}{suffix}"] = file
        bundle.pack(path, members)
    return [*members, bundle.CHECKSUMS]

"""Exporting, reporting, signing and checking, each declared as a tool is, so that it gets a form."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, SecretStr

import explorable
from explorable.declaration import Declaration
from explorable.engine.outcome import Progress
from explorable.exports import Subject
from explorable_audit import signing
from explorable_audit.bundle import verify_any
from explorable_audit.wording import REMEDY, label
from explorable_napari.controller import Controller


def to_write(kinds: str) -> Any:
    return Field(json_schema_extra={"browsing": "save", "kinds": kinds})


def _each(name: str) -> Any:
    return Field(json_schema_extra={"each": name})


Reporter = Callable[[Progress], object]
Keys = Annotated[tuple[Path, ...], _each("key")]
Files = Annotated[tuple[Path, ...], _each("file")]


@dataclass(frozen=True)
class Done:
    verdict: str
    details: tuple[str, ...] = ()
    ok: bool | None = True
    """None for a listing, which is neither good nor bad."""
    written: Path | None = None


class Task(Declaration):
    title: ClassVar[str]
    purpose: ClassVar[str]
    verb: ClassVar[str]
    suggestion: ClassVar[str] = ""
    """A name for the file that it writes, from the session's ``stem`` and a name for an ``image``."""
    needs: ClassVar[Literal["nothing", "a session", "a writable session"]] = "a session"

    def run(self, controller: Controller, progress: Reporter) -> Done:
        raise NotImplementedError


class Export(Task):
    """Write the variant on screen, with its label and the chain's head. The export goes on record."""

    title, purpose, verb = "Export an image", "Hand over", "Export"
    suggestion, needs = "{stem}-{image}", "a writable session"

    output: Path = to_write("Images (*.png *.tif *.dcm)")
    """A new .png, .tif or .dcm file. For all slices, a new folder."""
    what: Subject = "variant"
    """The variant, the evidence, a captioned figure of both, or one of the maps."""
    all_slices: bool = False
    """Write a DICOM series, with each slice's latest variant."""
    file_with: Path | None = None
    """The source DICOM file or folder. The export then carries its patient and study."""

    def run(self, controller: Controller, progress: Reporter) -> Done:
        session, variant = controller.writable(), controller.variant
        session.export(
            self.output,
            variant,
            what=self.what,
            all_slices=self.all_slices,
            file_with=self.file_with,
        )
        history = session.history
        written = history.series(variant) if self.all_slices else [variant]
        written *= self.what != "evidence"
        ok = all(each.consistency.holds for each in written)
        told = [each for each in written if each is variant or not each.consistency.holds]
        lines = [line for each in told for line in label(history, each)]
        lines += ["It carries the patient's identity."] * bool(self.file_with)
        lines += [*history.opened.evidence.warnings, *[REMEDY] * (not ok)]
        return Done(f"Wrote {self.output.name}", tuple(lines), ok, self.output)


class Report(Task):
    """Verify the session, and write a report of everything in it that a non-specialist can read."""

    title, purpose, verb = "Write the report", "Hand over", "Write the report"
    suggestion = "{stem}-report.pdf"

    output: Path = to_write("Reports (*.pdf *.html *.json)")
    """A new .pdf, .html or .json file."""
    keys: Keys = ()
    """Public keys that must have signed the session."""

    def run(self, controller: Controller, progress: Reporter) -> Done:
        controller.fold()
        result = explorable.write_report(controller.session.store.path, self.output, keys=self.keys)
        controller.trust(result)
        return Done(f"Wrote {self.output.name}", tuple(result.lines()), result.ok, self.output)


class Sign(Task):
    """Sign everything so far, so that nobody can rewrite it or remove its last records unseen."""

    title, purpose, verb = "Sign the session", "Hand over", "Sign"
    needs = "a writable session"

    key: Path
    """Your private key."""
    role: signing.Role = "examiner"
    """A reviewer countersigns."""
    passphrase: SecretStr | None = None
    """The key's passphrase, if it has one."""

    def run(self, controller: Controller, progress: Reporter) -> Done:
        session = controller.writable()
        mark = session.sign(self.key, role=self.role, passphrase=revealed(self.passphrase))
        return Done(f"Signed with key {mark}", (f"Chain head: {session.history.head}",))


class Bundle(Task):
    """Pack the session, its reports, the exports beside it and a checksum list into one ZIP."""

    title, purpose, verb = "Pack a bundle", "Hand over", "Pack"
    suggestion = "{stem}.zip"

    output: Path = to_write("Bundles (*.zip)")
    """A new .zip file."""
    include: Files = ()
    """Exports that are kept elsewhere, or the original evidence."""
    keys: Keys = ()
    """Public keys that must have signed the session."""

    def run(self, controller: Controller, progress: Reporter) -> Done:
        controller.fold()
        members = explorable.write_bundle(
            controller.session.store.path, self.output, include=self.include, keys=self.keys
        )
        return Done(f"Wrote {self.output.name}", tuple(members), written=self.output)


class Verify(Task):
    """Check every record and array on disk, and recompute each variant's consistency."""

    title, purpose, verb = "Verify the record", "Check", "Verify"
    needs = "nothing"

    keys: Keys = ()
    """Public keys that must have signed the session."""
    files: Files = ()
    """The original evidence, or exports, to check against the session."""
    head: str | None = None
    """A chain head noted earlier, which must be in the log."""
    other_session: Path | None = None
    """A session or a bundle to check in place of the one that is open."""

    def run(self, controller: Controller, progress: Reporter) -> Done:
        if not self.other_session:
            controller.fold()
        path = self.other_session or controller.session.store.path
        result = verify_any(path, keys=self.keys, files=self.files, head=self.head)
        if not self.other_session:
            controller.trust(result)
        verdict, *details = result.lines()
        return Done(verdict, tuple(details), result.ok)


class Replay(Task):
    """Compute every step and test again, and compare the results with what the session stores."""

    title, purpose, verb = "Replay every step", "Check", "Replay"

    def run(self, controller: Controller, progress: Reporter) -> Done:
        result = explorable.replay(
            controller.session.store.path,
            device=controller.device,
            progress=lambda fraction: progress(Progress(fraction)),
        )
        verdict = "Every step was repeated" if result.ok else "FAILED: some steps do not repeat"
        return Done(verdict, tuple(map(str, result.steps)), result.ok)


def revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None

"""Exporting, reporting, signing and checking, each declared as a tool is, so that it gets a form."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, SecretStr

import explorable
from explorable import InputError
from explorable.declaration import Declaration
from explorable.engine.outcome import Progress
from explorable.exports import Subject
from explorable_audit import signing
from explorable_audit.bundle import verify_any
from explorable_audit.files import writing
from explorable_audit.wording import REMEDY, label
from explorable_napari.controller import Controller


def _to_write(kinds: str) -> Any:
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
    ok: bool = True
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

    output: Path = _to_write("Images (*.png *.tif *.dcm)")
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

    output: Path = _to_write("Reports (*.pdf *.html *.json)")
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
        mark = session.sign(self.key, role=self.role, passphrase=_revealed(self.passphrase))
        return Done(f"Signed with key {mark}", (f"Chain head: {session.history.head}",))


class Bundle(Task):
    """Pack the session, its reports, the exports beside it and a checksum list into one ZIP."""

    title, purpose, verb = "Pack a bundle", "Hand over", "Pack"
    suggestion = "{stem}.zip"

    output: Path = _to_write("Bundles (*.zip)")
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


class Check(Task):
    """Say whether an enlargement made by any program agrees with its original."""

    title, purpose, verb = "Check another program's enlargement", "Check", "Check"
    needs = "nothing"

    enlargement: Path
    """The enhanced image, uncropped."""
    evidence: Path
    """The original."""
    camera: str | None = None
    """The camera to assume, such as bicubic or gaussian:0.5. By default each common one is tried."""
    tolerance: int = Field(0, ge=0)
    """Grey levels by which it may miss."""
    output: Path | None = Field(None, json_schema_extra={"browsing": "save"})
    """A map of where it disagrees: a picture in .png, or numbers in .tif."""

    def run(self, controller: Controller, progress: Reporter) -> Done:
        result = explorable.check(
            self.enlargement, self.evidence, kernel=self.camera, tolerance=self.tolerance
        )
        if self.output:
            result.write_map(self.output)
        verdict, *details = result.lines()
        return Done(verdict, tuple(details), result.consistent, self.output)


class Keygen(Task):
    """Make a private key to sign with, and a public key to hand out."""

    title, purpose, verb = "Make a signing key", "Set up", "Make the key"
    needs = "nothing"

    key: Path = _to_write("")
    """A new file for the private key. The public one is written beside it, ending in .pub."""
    passphrase: SecretStr | None = None
    """Encrypts the private key."""
    again: SecretStr | None = None
    """The same passphrase."""

    def run(self, controller: Controller, progress: Reporter) -> Done:
        if self.passphrase != self.again:
            raise InputError("the passphrases differ")
        public = signing.keygen(self.key, _revealed(self.passphrase))
        mark = signing.fingerprint(signing.read_public_key(public))
        advice = f"Keep {self.key.name} to yourself, and hand out {public.name}"
        return Done(advice, (f"Fingerprint: {mark}",), written=public)


class Typeface(Task):
    """Learn the glyphs and layout of one kind of plate from labelled photographs."""

    title, purpose, verb = "Learn a typeface", "Set up", "Learn"
    needs = "nothing"

    labels: Path
    """A CSV table with the columns file, x, y, width, height and text. The box is the plate's."""
    output: Path = _to_write("")
    """The file to make. Choose it as the typeface of a text test."""
    pattern: str | None = None
    """Such as AAA-9999. Texts that do not fit it are left out. By default all are used."""
    only_region: str | None = None
    """Use only the rows that have this in a column named region."""

    def run(self, controller: Controller, progress: Reporter) -> Done:
        from explorable.verdicts.patterns.labels import learn_typeface

        with writing(self.output) as partial:
            learned, skipped = learn_typeface(
                self.labels,
                pattern=self.pattern,
                region=self.only_region,
                progress=lambda fraction: progress(Progress(fraction)),
            )
            partial.write_bytes(learned.serialised())
        lines = [f"Skipped {line}" for line in skipped]
        if learned.unseen:
            lines.append(f"Fonts stand in for {', '.join(learned.unseen)}, which have no exemplar.")
        verdict = f"Wrote {self.output.name}, learned from {learned.photographs} photographs."
        return Done(verdict, tuple(lines), written=self.output)


def _revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


TASKS: dict[str, type[Task]] = {
    task.name(): task
    for task in (Export, Report, Sign, Bundle, Verify, Replay, Check, Keygen, Typeface)
}

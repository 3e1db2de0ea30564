"""The verdict on a session: what holds, what does not, and what cannot be known."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from pydantic import Field, computed_field

from explorable_audit.errors import DamagedError, InputError
from explorable_audit.files import StrPath, sha256_of
from explorable_audit.frozen import Frozen
from explorable_audit.history import History
from explorable_audit.inspection import Inspection
from explorable_audit.records import Consistency, Exported, Signed
from explorable_audit.store import Store
from explorable_audit.wording import REMEDY, describe

UNSIGNED = (
    "The session is not signed. Its parts agree with one another, but that cannot show who made "
    "it, or that nobody rewrote it whole or removed its last records. A signature shows that, and "
    "so does comparing the chain's head with a copy kept elsewhere."
)


class Signature(Frozen):
    record: int
    who: str
    role: str
    time: datetime
    fingerprint: str
    trusted: bool
    """Whether its key is one of those given to the check."""


class Verification(Frozen):
    head: str | None = None
    records: int = 0
    problems: tuple[str, ...] = ()
    """Each way in which the session, or a key or file given with it, fails."""
    variants: dict[str, Consistency] = Field(default_factory=dict)
    signatures: tuple[Signature, ...] = ()
    confirmed: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        """Whether the record is intact and every variant is consistent."""
        return not self.problems and all(figures.holds for figures in self.variants.values())

    def lines(self) -> list[str]:
        """The verdict, then its grounds."""
        if self.problems:
            return ["FAILED verification", *self.problems]
        failing = [
            f"{id} is {figures}" for id, figures in self.variants.items() if not figures.holds
        ]
        tolerance = max((figures.tolerance for figures in self.variants.values()), default=0)
        how = f"within the declared tolerance of {tolerance} levels" if tolerance else "exactly"
        verdict = (
            [f"FAILED: the {self.records} records are intact, but", *failing, REMEDY]
            if failing
            else [
                f"Record verified: {self.records} entries intact; "
                f"{len(self.variants)} of {len(self.variants)} variants give the evidence back {how}"
            ]
        )
        return [*verdict, f"Chain head: {self.head}", *self.confirmed, *self.caveats]


def verify(
    path: StrPath,
    *,
    keys: Sequence[StrPath] = (),
    files: Sequence[StrPath] = (),
    head: str | None = None,
) -> Verification:
    """Check a session without changing it.

    Parameters
    ----------
    keys
        Public keys, each of which must have signed the session.
    files
        Files that must each be the original evidence or one of the session's exports.
    head
        A chain head noted earlier, on a report for instance, which must be in the log.
    """
    try:
        with Store(path) as store:
            return verify_store(store, keys=keys, files=files, head=head)
    except DamagedError as error:
        return Verification(problems=(str(error),))


def verify_store(
    store: Store,
    *,
    keys: Sequence[StrPath] = (),
    files: Sequence[StrPath] = (),
    head: str | None = None,
) -> Verification:
    """`verify` for a session that is already open."""
    history, inspection = store.history, Inspection(store)
    findings = _Findings(history, inspection.problems)
    findings.signatures(keys)
    for file in files:
        findings.file(Path(file))
    if head is not None:
        findings.head(head.strip().lower())
    if store.unfolded:
        findings.caveats.append(
            f"{store.unfolded} of the records are in the folder {store.path.name}.steps, because the "
            "session is open or its writer was stopped. Run `explorable save` before handing it over."
        )
    return Verification(
        head=history.head,
        records=len(history.records),
        problems=tuple(findings.problems),
        variants=inspection.consistency,
        signatures=tuple(findings.signed),
        confirmed=tuple(findings.confirmed),
        caveats=tuple(findings.caveats),
    )


class _Findings:
    """Compares a session with things from outside it: keys, files and a noted head."""

    def __init__(self, history: History, problems: list[str]) -> None:
        self.history, self.problems = history, problems
        self.confirmed: list[str] = []
        self.caveats: list[str] = []
        self.signed: list[Signature] = []

    def signatures(self, keys: Sequence[StrPath]) -> None:
        records = self.history.records
        signed = [(record, record.event) for record in records if isinstance(record.event, Signed)]
        if not signed and not keys:
            self.caveats.append(UNSIGNED)
            return
        from explorable_audit import signing

        trusted = {signing.read_public_key(path): path for path in keys}
        for record, event in signed:
            if not signing.is_valid(record, event):
                self.problems.append(f"the signature in record {record.number} is not valid")
                continue
            known, mark = event.public_key in trusted, signing.fingerprint(event.public_key)
            self.signed.append(
                Signature(
                    record=record.number,
                    who=record.who,
                    role=event.role,
                    time=record.time,
                    fingerprint=mark,
                    trusted=known,
                )
            )
            claim = f"Records 1 to {record.number} are signed by {record.who} as {event.role}, key {mark}"
            if known:
                self.confirmed.append(f"{claim}, which you supplied.")
            else:
                self.caveats.append(
                    f"{claim}. Anyone can make a key under any name: obtain the signer's public "
                    "key separately and check with --key."
                )
        for key, path in trusted.items():
            if not any(s.fingerprint == signing.fingerprint(key) for s in self.signed):
                self.problems.append(
                    f"no record is signed with {path}: the session was never signed with it, "
                    "or was rewritten, or its tail was cut"
                )
        # Anyone can append a signature of their own, so only the supplied keys vouch for records.
        last = max((s.record for s in self.signed if s.trusted or not keys), default=len(records))
        which = "the last signature" + (" that you can check" if keys else "")
        self.caveats += [
            f"Added after {which}: record {record.number}, {describe(record.event)}"
            for record in records[last:]
        ]

    def folder(self, path: Path) -> None:
        evidence = self.history.opened.evidence
        wanted = {frame.file_sha256 or evidence.sha256 for frame in evidence.frames}
        if lacking := wanted - {sha256_of(file) for file in path.rglob("*") if file.is_file()}:
            self.problems.append(
                f"{len(lacking)} of the {len(wanted)} original files are not in the folder given, "
                "or have been changed since"
            )
        else:
            self.confirmed.append(
                f"The folder holds all {len(wanted)} original files, byte for byte."
            )

    def file(self, path: Path) -> None:
        if path.is_dir():
            self.folder(path)
            return
        digest = sha256_of(path)
        if digest == self.history.opened.evidence.sha256:
            self.confirmed.append(f"{path.name} is the original evidence, byte for byte.")
            return
        for frame in self.history.opened.evidence.frames:
            if digest == frame.file_sha256:
                self.confirmed.append(
                    f"{path.name} is frame or slice {frame.number}, byte for byte."
                )
                return
        for record in self.history.records:
            if isinstance(record.event, Exported) and record.event.sha256 == digest:
                self.confirmed.append(
                    f"{path.name} is the file of record {record.number}, byte for byte: "
                    f"{describe(record.event)}."
                )
                return
        self.problems.append(
            f"{path} is neither this session's original evidence nor one of its exports, "
            "or it has been changed since"
        )

    def head(self, head: str) -> None:
        if len(head) < 32:
            raise InputError("give at least the first 32 characters of the chain head")
        found = [n for n, digest in enumerate(self.history.digests, 1) if digest.startswith(head)]
        if found:
            later = len(self.history.digests) - found[0]
            self.confirmed.append(
                f"The head that you gave is record {found[0]}; {later} follow it."
            )
        else:
            self.problems.append(
                "the head that you gave is not in the log: this is another session, "
                "or it was rewritten, or its tail was cut"
            )

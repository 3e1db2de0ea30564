"""Commands that check, sign and report. Each imports what it needs, so the quick ones stay quick."""

import getpass
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from explorable.cli.output import (
    Device,
    Json,
    Who,
    Whole,
    emit,
    progress_bar,
    variant_data,
    variant_lines,
)
from explorable_audit.errors import InputError

Keys = Annotated[
    tuple[Path, ...],
    Parameter(name="--key", help="A public key that must have signed. Repeatable."),
]
_PASSPHRASE = "EXPLORABLE_PASSPHRASE"


def info(session: Path, /, *, log: bool = False, json: Json = False) -> int:
    """List a session's variants and, with --log, its records. It shows what is recorded; verify checks it."""
    from explorable_audit.store import Store
    from explorable_audit.wording import cautions, describe, frames_of

    with Store(session) as store:
        history, (height, width, channels) = store.history, store.evidence().shape
    opened, variants = history.opened, history.variants.values()
    data = opened.model_dump(exclude={"kind"}) | {
        "shape": (height, width, channels),
        "head": history.head,
        "current": history.variant().id,
        "variants": [variant_data(variant) for variant in variants],
        "tests": [{"record": r.record, **dict(r.step)} for r in history.results.values()],
        "records": history.records,
    }
    lines = [
        f"Case:      {opened.case_id or '(no id)'}, opened by {opened.examiner}",
        f"Evidence:  {opened.evidence.name}, {width}x{height}x{channels}, {opened.evidence.format}",
        f"Holds:     {frames_of(opened.evidence)}",
        *(f"Noticed:   {line}" for line in cautions(opened)),
        f"SHA-256:   {opened.evidence.sha256}",
        f"Camera:    {opened.camera.name}, x{opened.camera.scale}",
        f"Head:      {history.head} ({len(history.records)} records)",
        f"Current:   {history.variant().title}",
        *(line for variant in variants for line in variant_lines(history, variant, listed=True)),
        *(f"Record {r.record}, {describe(r.step)}" for r in history.results.values()),
    ]
    if log:
        lines += [
            f"{r.number:>4} {r.time:%Y-%m-%d %H:%M:%S} {r.who}: {describe(r.event)}"
            for r in history.records
        ]
    return emit(json, data, lines)


def verify(
    session: Path,
    /,
    *,
    keys: Keys = (),
    files: Annotated[tuple[Path, ...], Parameter(name="--file")] = (),
    head: str | None = None,
    json: Json = False,
) -> int:
    """Check every record and array of a session or bundle, and recompute each variant's consistency.

    Parameters
    ----------
    files
        The original evidence, or an export, to check against the session. Repeatable.
    head
        A chain head noted earlier, which must be in the log.
    """
    from explorable_audit.bundle import verify_any

    result = verify_any(session, keys=keys, files=files, head=head)
    return emit(json, result, result.lines(), ok=result.ok)


def replay(session: Path, /, *, device: Device = "cpu", json: Json = False) -> int:
    """Recompute every step, and report each difference from what the session stores."""
    from explorable import replaying

    with progress_bar("Replay") as show:
        result = replaying.replay(session, device=device, progress=show)
    verdict = "Every step was repeated" if result.ok else "FAILED: some steps do not repeat"
    return emit(json, result, [*map(str, result.steps), verdict], ok=result.ok)


def report(session: Path, output: Path, /, *, keys: Keys = (), json: Json = False) -> int:
    """Verify a session and write its report, as .html, .pdf or .json."""
    from explorable.report import write_report

    result = write_report(session, output, keys=keys)
    lines = [f"Wrote {output}", *(result.lines()[:1] if result.ok else result.lines())]
    return emit(json, {"path": str(output), "verification": result}, lines, ok=result.ok)


def bundle(
    session: Path,
    output: Path,
    /,
    *,
    include: tuple[Path, ...] = (),
    keys: Keys = (),
    json: Json = False,
) -> int:
    """Pack a session, its reports, the exports beside it and a checksum list into one ZIP.

    Parameters
    ----------
    include
        An export kept elsewhere, or the original evidence. Repeatable.
    """
    from explorable.report import write_bundle

    members = write_bundle(session, output, include=include, keys=keys)
    lines = [f"Wrote {output}", *(f"  {name}" for name in members)]
    return emit(json, {"path": str(output), "members": members}, lines)


def keygen(key: Path, /, *, passphrase: bool = False, json: Json = False) -> int:
    """Write a private key that only you can read, and its public key as KEY.pub.

    Parameters
    ----------
    passphrase
        Encrypt the key. The passphrase is asked for, or taken from EXPLORABLE_PASSPHRASE.
    """
    from explorable_audit import signing

    secret = _ask("Passphrase") if passphrase else None
    if passphrase and (not secret or secret != _ask("The same again")):
        raise InputError("the passphrases are empty or differ")
    public = signing.keygen(key, secret)
    mark = signing.fingerprint(signing.read_public_key(public))
    lines = [f"Keep {key} to yourself, and hand out {public}", f"Fingerprint: {mark}"]
    return emit(json, {"private": str(key), "public": str(public), "fingerprint": mark}, lines)


def sign(
    session: Path,
    /,
    *,
    key: Path,
    role: Literal["examiner", "reviewer"] = "examiner",
    who: Who = None,
    json: Json = False,
) -> int:
    """Sign a session so far with a private key. To countersign, add --role reviewer."""
    from explorable.session import Session
    from explorable_audit.signing import PassphraseNeeded

    with Session.open(session, who=who) as case:
        try:
            mark = case.sign(key, role=role)
        except PassphraseNeeded:
            mark = case.sign(key, role=role, passphrase=_ask(f"Passphrase of {key}"))
    head = case.history.head
    return emit(
        json,
        {"fingerprint": mark, "head": head},
        [f"Signed with key {mark}", f"Chain head: {head}"],
    )


def check(
    enhanced: Path,
    evidence: Path,
    /,
    *,
    kernel: str | None = None,
    tolerance: Whole = 0,
    map: Path | None = None,
    json: Json = False,
) -> int:
    """Say whether an enlargement made by any program agrees with its original.

    Parameters
    ----------
    kernel
        The camera to assume. By default each common one is tried.
    tolerance
        Grey levels by which it may miss.
    map
        Write where it disagrees: as a picture in .png, as numbers in .tif.
    """
    from explorable import enhancement

    result = enhancement.check(enhanced, evidence, kernel=kernel, tolerance=tolerance)
    if map:
        result.write_map(map)
    data = {
        "consistent": result.consistent,
        "scale": result.scale,
        "kernel": result.kernels[0].kernel,
    }
    return emit(
        json,
        data | {"worst_at": result.worst_at, "kernels": result.kernels},
        result.lines(),
        ok=result.consistent,
    )


def _ask(prompt: str) -> str:
    if _PASSPHRASE in os.environ:
        return os.environ[_PASSPHRASE]
    if not sys.stdin.isatty():
        raise InputError(f"a passphrase is needed: run this in a terminal, or set {_PASSPHRASE}")
    return getpass.getpass(f"{prompt}: ")

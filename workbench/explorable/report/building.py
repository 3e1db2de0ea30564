"""From a session to the report's model."""

from collections.abc import Sequence

from explorable import __version__
from explorable.report.model import Figure, Report, Row, Section, Table
from explorable.report.pictures import comparison, kernel_panel, window_of
from explorable.report.results import result_sections
from explorable.report.summary import summary
from explorable_audit.errors import DamagedError
from explorable_audit.evidence import Frame
from explorable_audit.files import StrPath
from explorable_audit.history import History
from explorable_audit.records import Made, Record, Tested, Tried
from explorable_audit.store import Store
from explorable_audit.verification import Verification, verify_store
from explorable_audit.wording import cautions, describe, frames_of, parameters_of
from explorable_models.catalogue import shipped

_PICTURED = 40


def build_report(
    path: StrPath, keys: Sequence[StrPath] = (), files: Sequence[StrPath] = ()
) -> Report:
    try:
        with Store(path) as store:
            verification = verify_store(store, keys=keys, files=files)
            return _failure(verification) if verification.problems else _report(store, verification)
    except DamagedError as error:
        return _failure(Verification(problems=(str(error),)))


def _failure(verification: Verification) -> Report:
    """Nothing from a damaged session is repeated, since none of it can be relied on."""
    return Report(
        title="This session failed verification",
        subtitle=f"explorable {__version__}",
        status="Do not rely on this session, or on anything exported from it.",
        warning="FAILED VERIFICATION",
        head=verification.head or "not available",
        summary=Section(title="What was found", paragraphs=verification.problems),
        verification=verification,
    )


def _report(store: Store, verification: Verification) -> Report:
    history = store.history
    opened, (first, last) = history.opened, (_time(history.records[n]) for n in (0, -1))
    case = f"Case {opened.case_id} · " if opened.case_id else ""
    verdict = (
        verification.lines()[0]
        if verification.ok
        else "Some variants do not give the evidence back"
    )
    return Report(
        title=f"{'Medical' if opened.evidence.modality else 'Forensic'} image exploration report",
        subtitle=f"{case}Examiner {opened.examiner} · {first[:10]}"
        + (f" to {last[:10]}" if last[:10] != first[:10] else ""),
        status=f"{verdict}. {_signed(verification)}.",
        warning=None if verification.ok else "FAILED VERIFICATION: NOT ALL VARIANTS ARE CONSISTENT",
        head=history.head,
        summary=summary(store),
        sections=(
            *result_sections(store),
            _custody(history, verification),
            _assumptions(store),
            *_frames(history),
            _variants(store),
            _history(history),
            *_models(history),
            _checking(history),
        ),
        verification=verification,
        records=tuple(history.records),
    )


def _signed(verification: Verification) -> str:
    checked = [signature for signature in verification.signatures if signature.trusted]
    if not (signatures := checked or verification.signatures):
        return "Not signed"
    return f"Signed up to entry {signatures[-1].record}" + (
        "" if checked else ", by a key that was not checked"
    )


def _time(record: Record) -> str:
    return record.time.strftime("%Y-%m-%d %H:%M:%S")


def _custody(history: History, verification: Verification) -> Section:
    evidence = history.opened.evidence
    versions = {f"{k} {v}": None for r in history.records for k, v in r.software.items()}
    return Section(
        title="Custody and hashes",
        rows=(
            Row(
                label="Original file",
                text=f"{evidence.name}; {evidence.format}; {evidence.size:,} bytes",
            ),
            Row(label="Its SHA-256", text=evidence.sha256, literal=True),
            Row(
                label="Opened", text=f"{_time(history.records[0])} UTC, by {history.records[0].who}"
            ),
            Row(label="Decoded by", text="; ".join([evidence.decoder, *evidence.notes])),
            Row(label="Chain head", text=history.head, literal=True),
            Row(
                label="Verification",
                text="\n".join(line for line in verification.lines() if history.head not in line),
            ),
            Row(label="Software", text="; ".join(versions)),
        ),
    )


def _assumptions(store: Store) -> Section:
    opened, (height, width, channels) = store.history.opened, store.evidence().shape
    evidence, camera = opened.evidence, opened.camera
    frame, limits, noticed = evidence.frames[0], evidence.levels.limits, cautions(opened)
    display = frame.display
    values = (
        f"Whole numbers from {limits[0]} to {limits[1]}. A sample at either end is taken as a bound."
        if limits
        else f"Floating point. One grey level is taken as {evidence.levels.step:.3g}."
    )
    spacing = (
        " Pixels of {:g} by {:g} mm.".format(*display.spacing_mm) if display.spacing_mm else ""
    )
    return Section(
        title="Assumptions",
        rows=(
            Row(
                label="Part examined",
                text=f"{width}x{height} pixels from x={evidence.origin[0]}, y={evidence.origin[1]} of "
                f"{frames_of(evidence)} ({evidence.full_shape[1]}x{evidence.full_shape[0]}), "
                f"{'grey' if channels < 3 else 'colour'}.{spacing}",
            ),
            Row(
                label="Camera",
                text=f"{camera.description} {camera.basis}",
            ),
            *([Row(label="Noticed", text="\n".join(noticed))] if noticed else []),
            Row(label="Values", text=values),
            Row(
                label="Consistency",
                text=f"Within a declared tolerance of {opened.tolerance} grey levels, and not exact."
                if opened.tolerance
                else "Exact: reduced, clipped and rounded, a consistent variant equals the evidence.",
            ),
            Row(
                label="Display",
                text=f"Pictures are shown from {window_of(display)}, unless a caption says otherwise."
                if len({each.display for each in evidence.frames[: len(evidence.grounds)]}) == 1
                else "Each slice is shown in its own window, which its captions give.",
            ),
        ),
        figures=(Figure(title="", panels=(kernel_panel(store),)),),
    )


def _frames(history: History) -> list[Section]:
    evidence = history.opened.evidence
    if evidence.axis != "frames" or not any(frame.facts for frame in evidence.frames):
        return []

    def facts(frame: Frame) -> list[str]:
        rest = (item for item in frame.facts.items() if item[0] not in ("time", "picture_type"))
        corner = "crop from x={}, y={}".format(*frame.origin)
        return [corner, *(f"{name.replace('_', ' ')} {value}" for name, value in rest)]

    first, *others = map(facts, evidence.frames)
    shared = [fact for fact in first if all(fact in other for other in others)]

    def row(frame: Frame) -> tuple[str, ...]:
        time, kind = frame.facts.get("time"), frame.facts.get("picture_type")
        seconds = f"{time:.3f}" if isinstance(time, int | float) else ""
        own = "; ".join(fact for fact in facts(frame) if fact not in shared)
        return str(frame.number), seconds, str(kind or ""), own

    columns = ("No.", "Time (s)", "Picture type", "As decoded")
    table = Table(columns=columns, rows=tuple(map(row, evidence.frames)))
    words = (f"Every frame: {'; '.join(shared)}.",) if shared else ()
    return [Section(title="Frames", paragraphs=words, table=table)]


def _variants(store: Store) -> Section:
    history = store.history
    current, everything = history.variant(), list(history.variants.values())
    ranked = sorted(
        everything,
        key=lambda v: (v is not current, not v.name, not v.misfit, bool(v.step.parent), -v.record),
    )
    pictured = sorted(ranked[:_PICTURED], key=everything.index)
    words = [
        "Each variant stands beside the evidence and, where there is one, a rival for the same place. "
        "The misfit is how far outside content missed the evidence before it was made to fit, as a root "
        "mean square in grey levels. It means something only against rivals and against the noise."
    ]
    if len(pictured) < len(everything):
        words.append(
            f"{len(pictured)} of {len(everything)} variants are pictured: the current one, then those "
            "with names, those with outside content, and the latest. The history lists all."
        )
    figures = tuple(comparison(store, variant) for variant in pictured)
    return Section(title="Variants", paragraphs=tuple(words), figures=figures)


def _history(history: History) -> Section:
    kept = {variant.record for variant in history.lineage(history.variant())}

    def what(record: Record) -> str:
        words, event = describe(record.event), record.event
        if isinstance(event, Made) and record.number not in kept:
            words += " [another branch]"
        if isinstance(event, Made | Tested | Tried) and event.request.parameters:
            words += "\n" + parameters_of(event.request)
        return words

    return Section(
        title="History",
        paragraphs=(
            "Every record of the session, with undone, failed, cancelled and previewed attempts. "
            f"Steps that do not lead to the current variant, {history.variant().id}, are marked.",
        ),
        table=Table(
            columns=("No.", "Time (UTC)", "Who", "What"),
            rows=tuple((str(r.number), _time(r), r.who, what(r)) for r in history.records),
        ),
    )


def _models(history: History) -> list[Section]:
    models = {v.step.model.model_dump_json(): v.step.model for v in history.variants.values()}
    sections = []
    for model in models.values():
        rows = [Row(label=label, text=text) for label, text in model.card.items()]
        if model.weights:
            entry = shipped().get(model.name)
            known = entry and (entry.sha256, entry.card) == (model.weights, model.card)
            rows += [
                Row(label="SHA-256", text=model.weights, literal=True),
                Row(
                    label="Origin",
                    text=f"These weights and this card ship with explorable {__version__}."
                    if known
                    else f"Not among those of explorable {__version__}. The card is the session's own claim.",
                ),
            ]
        sections.append(Section(title=f"Model card: {model.name}", rows=tuple(rows)))
    return sections


def _checking(history: History) -> Section:
    return Section(
        title="How to check this report",
        paragraphs=(
            "Ask for the session file (.xsr), the original evidence and, separately, the signer's "
            "public key. The first command needs neither the models nor a viewer. The format is "
            "specified in the project's docs/format.md, so the check can be written independently.",
        ),
        rows=(
            Row(
                label="Verify",
                text="python -m explorable_audit CASE.xsr --file ORIGINAL --key KEY.pub"
                f"\n--head {history.head}",
                literal=True,
            ),
            Row(label="Repeat every step", text="explorable replay CASE.xsr", literal=True),
            Row(
                label="Make this report", text="explorable report CASE.xsr report.pdf", literal=True
            ),
        ),
    )

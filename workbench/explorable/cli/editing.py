"""Commands that write to a session."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from explorable.camera.choices import KERNEL_HELP
from explorable.cli.output import (
    Device,
    Json,
    Slice,
    Text,
    Who,
    Whole,
    chosen_variant,
    emit,
    emit_variants,
    progress_bar,
)
from explorable.exports import MapKind, Subject
from explorable.session import Session
from explorable_audit.errors import InputError
from explorable_audit.wording import REMEDY, label


def new(
    evidence: Path,
    session: Path,
    /,
    *,
    scale: Whole = 4,
    kernel: Annotated[str | None, Parameter(help=KERNEL_HELP)] = None,
    model: str | None = None,
    frames: str | None = None,
    series: str | None = None,
    fields: Annotated[bool | None, Parameter(negative="--no-fields")] = None,
    crop: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    tolerance: Whole = 0,
    case_id: Text = "",
    question: Text = "",
    who: Who = None,
    device: Device = "cpu",
    json: Json = False,
) -> int:
    """Start a session from an image, with a first variant.

    Parameters
    ----------
    evidence
        An image, a clip, a folder of stills, or a DICOM file or folder. It is only read.
    session
        The file to make, such as case.xsr.
    scale
        A whole number from 2 to 8.
    model
        A shipped model, a weight file, or none. By default it follows from the evidence.
    frames
        Which frames, pages or slices, from 0: 12, or 10-20. Boxes refer to the first of them.
    series
        Which series of a DICOM folder; `explorable series` lists them.
    fields
        Take each field of a clip as a frame. By default the clip's own flag decides.
    crop
        X,Y,W,H to work on. Later coordinates still count from the corner of the whole image.
    tolerance
        Grey levels by which variants may miss noisy evidence. Every output then says so.
    case_id
        Your reference for the case.
    question
        What you were asked, for the report.
    """
    with (
        progress_bar("First variant") as show,
        Session.create(
            evidence,
            session,
            scale=scale,
            kernel=kernel,
            model=model,
            frames=frames,
            series=series,
            fields=fields,
            crop=crop,
            tolerance=tolerance,
            case_id=case_id,
            examiner=who,
            question=question,
            device=device,
            progress=lambda update: show(update.fraction),
        ) as case,
    ):
        variants = case.variants
    return emit_variants(json, case.history, variants, opening=True)


def restart(
    session: Path,
    /,
    *,
    model: str,
    name: str | None = None,
    who: Who = None,
    device: Device = "cpu",
    json: Json = False,
) -> int:
    """Add a first variant made by another model: a shipped one, a weight file, or none."""
    with (
        progress_bar("First variant") as show,
        Session.open(session, who=who, device=device) as case,
    ):
        before = len(case.variants)
        case.restart(model, name=name, progress=lambda update: show(update.fraction))
    return emit_variants(json, case.history, case.variants[before:])


def undo(session: Path, /, *, who: Who = None, json: Json = False) -> int:
    """Go back to the current variant's parent. Nothing is erased."""
    with Session.open(session, who=who) as case:
        variant = case.undo()
    return emit_variants(json, case.history, [variant])


def redo(session: Path, /, *, who: Who = None, json: Json = False) -> int:
    """Return to the variant that was undone."""
    with Session.open(session, who=who) as case:
        variant = case.redo()
    return emit_variants(json, case.history, [variant])


def select(session: Path, variant: str, /, *, who: Who = None, json: Json = False) -> int:
    """Make a variant the current one, which edits and exports start from."""
    with Session.open(session, who=who) as case:
        chosen = case.select(variant)
    return emit_variants(json, case.history, [chosen])


def rename(
    session: Path, variant: str, name: str, /, *, who: Who = None, json: Json = False
) -> int:
    """Name a variant. Its id and earlier names still refer to it."""
    with Session.open(session, who=who) as case:
        chosen = case.rename(variant, name)
    return emit_variants(json, case.history, [chosen])


def note(
    session: Path, text: str, /, *, variant: str | None = None, who: Who = None, json: Json = False
) -> int:
    """Record a remark on the case, or on a variant."""
    with Session.open(session, who=who) as case:
        case.note(text, variant)
    return emit(json, {"head": case.history.head}, [f"Noted as record {len(case.history.records)}"])


def save(session: Path, /, *, who: Who = None, json: Json = False) -> int:
    """Fold the steps that a stopped program left into the session. Any edit does this too."""
    with Session.open(session, who=who) as case:
        steps = case.store.unfolded
    return emit(json, {"folded": steps, "head": case.history.head}, [f"Steps folded in: {steps}"])


def export(
    session: Path,
    output: Path,
    /,
    *,
    variant: str | None = None,
    slice: Slice = None,
    all_slices: bool = False,
    file_with: Path | None = None,
    evidence: bool = False,
    figure: bool = False,
    map: MapKind | None = None,
    who: Who = None,
    json: Json = False,
) -> int:
    """Write a variant, the evidence, a figure or a map, with its label and the chain's head.

    Parameters
    ----------
    output
        A new .png, .tif or .dcm file.
    all_slices
        Write a DICOM series into the new folder OUTPUT, with each slice's latest variant.
    file_with
        The source DICOM file or folder. The export then carries its patient and study.
    variant
        An id or name. By default the current variant.
    evidence
        Write the decoded evidence, in its stored values.
    figure
        Write the variant beside the evidence, with the caption in the picture.
    map
        Write a map of the variant: as a picture in .png, as numbers in .tif.
    """
    if sum([evidence, figure, bool(map)]) > 1 or (evidence and variant):
        raise InputError(
            "give only one of --evidence, --figure and --map, and no variant with --evidence"
        )
    what: Subject = map or ("evidence" if evidence else "figure" if figure else "variant")
    with Session.open(session, who=who) as case:
        chosen, head = chosen_variant(case.history, variant, slice), case.history.head
        case.export(output, chosen, what=what, all_slices=all_slices, file_with=file_with)
    written = [] if evidence else case.history.series(chosen) if all_slices else [chosen]
    ok = all(each.consistency.holds for each in written)
    told = [each for each in written if each is chosen or not each.consistency.holds]
    lines = [line for each in told for line in label(case.history, each)]
    lines += ["It carries the patient's identity."] * bool(file_with)
    lines += case.history.opened.evidence.warnings
    data = {
        "path": str(output),
        "variant": None if evidence else chosen.id,
        "label": lines,
        "head": head,
    }
    return emit(json, data, [f"Wrote {output}", *lines, *([] if ok else [REMEDY])], ok=ok)

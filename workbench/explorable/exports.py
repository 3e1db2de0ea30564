"""Images that leave a session, each with its label and the chain's head."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from explorable import __version__
from explorable.display import heat
from explorable.evidence.writing import SUFFIXES, image_format, write_image, writing_folder
from explorable_audit.arrays import Pixels
from explorable_audit.errors import InputError
from explorable_audit.files import require_new, sha256_of, writing
from explorable_audit.history import History, Variant
from explorable_audit.records import Exported
from explorable_audit.wording import label, visible

if TYPE_CHECKING:
    from explorable.session import Session

MapKind = Literal["unmeasured", "spread", "residual"]
Subject = Literal["variant", "evidence", "figure"] | MapKind
Recorder = Callable[[Exported], object]

FILED = ", filed with its source study"
"""Ends the recorded name of an export that names the patient."""


def export(
    session: "Session",
    path: Path,
    variant: Variant,
    what: Subject,
    record: Recorder,
    all_slices: bool,
    file_with: Path | None,
) -> None:
    """Write the files, and call ``record`` before they appear, so that none leaves unrecorded."""
    if what not in ("variant", "evidence", "figure", *get_args(MapKind)):
        raise InputError(f"cannot export {what!r}: choose variant, evidence, figure or a map")
    evidence, array = session.history.opened.evidence, session.store.evidence()
    stored = what in ("variant", "evidence")
    if all_slices and (evidence.axis != "slices" or path.suffix.lower() in SUFFIXES):
        raise InputError("--all-slices writes the slices of DICOM evidence into a folder; name one")
    kind = image_format(
        Path("slice.dcm") if all_slices else path,
        array.dtype if stored else np.dtype("u1"),
        array.shape[2] if stored else 3,
    )
    if kind == "dicom" and not stored:
        raise InputError("DICOM is for a variant or the evidence; export this as .png or .tif")
    if file_with and (kind != "dicom" or evidence.axis != "slices"):
        raise InputError("--file-with is for a .dcm export of DICOM evidence")
    require_new(path)
    if kind == "dicom":
        _export_dicom(session, path, variant, what, record, all_slices, file_with)
        return
    display = evidence.frames[variant.step.frame].display
    with writing(path) as partial:
        pixels, lines = _content(session, variant, what, as_picture=kind == "png")
        write_image(
            partial,
            kind,
            pixels,
            _metadata(session.history, lines),
            inverted=stored and display.inverted,
            pixel_aspect=1 if what == "figure" else display.pixel_aspect,
        )
        # A file made from a patient's image is often named after the patient.
        name = f"a {path.suffix} file" if evidence.modality else path.name
        record(_event(partial, name, variant, what))


def _export_dicom(
    session: "Session",
    path: Path,
    variant: Variant,
    what: Subject,
    record: Recorder,
    all_slices: bool,
    file_with: Path | None,
) -> None:
    from explorable.evidence.dicom.derived import DerivedSeries
    from explorable.evidence.dicom.filing import source_headers
    from explorable.evidence.dicom.placing import Grid

    history, opened = session.history, session.history.opened
    variants = history.series(variant) if all_slices else [variant]
    frames = [opened.evidence.frames[each.step.frame] for each in variants]
    sources = source_headers(file_with, opened.evidence, frames) if file_with else None
    series = DerivedSeries(opened.evidence, synthetic=what == "variant", count=len(frames))
    with (writing_folder if all_slices else writing)(path) as partial:
        events = []
        for place, (each, frame) in enumerate(zip(variants, frames, strict=True)):
            file = partial / f"slice-{frame.number:04d}.dcm" if all_slices else partial
            pixels, lines = _content(session, each, what)
            finer = Grid.of_variant(frame.origin, opened.camera)
            grid = finer if what == "variant" else Grid(frame.origin)
            source = sources[place] if sources else None
            series.write(file, pixels, frame, grid, _metadata(history, lines), source)
            name = "a .dcm file" if opened.evidence.modality else path.name
            name = f"{file.name} of a series" if all_slices else name
            events.append(_event(file, name + FILED * bool(file_with), each, what))
        for event in events:
            record(event)


def _content(
    session: "Session", variant: Variant, what: Subject, *, as_picture: bool = False
) -> tuple[Pixels, list[str]]:
    """The pixels, and what must be said of them."""
    lines = label(session.history, variant)
    match what:
        case "variant":
            return session.pixels(variant), lines
        case "evidence":
            return session.evidence(variant), [
                "The evidence as it was decoded, in its stored values."
            ]
        case "figure":
            from explorable.report.figure import captioned_figure

            return captioned_figure(session.store, variant), lines
    pixels = session.map(what, variant)
    lines.insert(0, f"The {what} map of {variant.title}, in stored values. It is not a recording.")
    if not as_picture:
        return pixels, lines
    full = max(float(np.abs(pixels).max()), session.history.opened.evidence.levels.step)
    return heat(pixels, full), [*lines, f"Black is 0 and white is {full:.4g}."]


def _metadata(history: History, lines: Sequence[str]) -> dict[str, str]:
    opened = history.opened
    return {
        "Description": visible(" ".join(lines)),
        "Software": f"explorable {__version__}",
        "ChainHead": history.head,
        "EvidenceSHA256": opened.evidence.sha256,
        "Camera": visible(f"{opened.camera.name}, x{opened.camera.scale}"),
        "Range": str(opened.evidence.levels.limits or "floating point"),
    }


def _event(file: Path, name: str, variant: Variant, what: Subject) -> Exported:
    event = {
        "what": "map" if what in get_args(MapKind) else what,
        "variant": None if what == "evidence" else variant.id,
        "name": name.encode(errors="replace").decode(),
        "sha256": sha256_of(file),
    }
    return Exported.model_validate(event)

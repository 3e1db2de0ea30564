"""Images that leave a session, each with its label and the chain's head."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from explorable import __version__
from explorable.display import heat
from explorable.evidence.writing import image_format, write_image
from explorable_audit.errors import InputError
from explorable_audit.files import sha256_of, writing
from explorable_audit.history import Variant
from explorable_audit.records import Exported
from explorable_audit.wording import label, visible

if TYPE_CHECKING:
    from explorable.session import Session

MapKind = Literal["unmeasured", "spread", "residual"]
Subject = Literal["variant", "evidence", "figure"] | MapKind


def export(
    session: "Session",
    path: Path,
    variant: Variant,
    what: Subject,
    record: Callable[[Exported], object],
    all_slices: bool,
    file_with: Path | None,
) -> None:
    """Write the file, and call ``record`` before it appears, so that none leaves unrecorded."""
    opened, store = session.history.opened, session.store
    lines, inverted = label(session.history, variant), False
    is_map = what in get_args(MapKind)
    if not is_map and what not in ("variant", "evidence", "figure"):
        raise InputError(f"cannot export {what!r}: choose variant, evidence, figure or a map")
    kind = image_format(
        path, np.dtype("u1") if is_map or what == "figure" else store.evidence().dtype
    )
    with writing(path) as partial:
        match what:
            case "variant" | "evidence":
                inverted = opened.evidence.frames[variant.step.frame].display.inverted
                pixels = session.pixels(variant) if what == "variant" else session.evidence(variant)
                if what == "evidence":
                    lines = ["The evidence as it was decoded, in its stored values."]
            case "figure":
                from explorable.report.figure import captioned_figure

                pixels = captioned_figure(store, variant)
            case _:
                pixels = session.map(what, variant)
                lines = [
                    f"The {what} map of {variant.title}, in stored values. It is not a recording.",
                    *lines,
                ]
                if kind == "png":
                    full = max(float(np.abs(pixels).max()), opened.evidence.levels.step)
                    pixels = heat(pixels, full)
                    lines.append(f"Black is 0 and white is {full:.4g}.")
        metadata = {
            "Description": visible(" ".join(lines)),
            "Software": f"explorable {__version__}",
            "ChainHead": session.history.head,
            "EvidenceSHA256": opened.evidence.sha256,
            "Camera": visible(f"{opened.camera.name}, x{opened.camera.scale}"),
            "Range": str(opened.evidence.levels.limits or "floating point"),
        }
        write_image(partial, kind, pixels, metadata, inverted=inverted)
        # A file made from a patient's image is often named after the patient.
        name = f"a {path.suffix} file" if opened.evidence.modality else path.name
        event = {
            "what": "map" if is_map else what,
            "variant": None if what == "evidence" else variant.id,
            "name": name.encode(errors="replace").decode(),
            "sha256": sha256_of(partial),
        }
        record(Exported.model_validate(event))

"""What an image says of the camera that made it."""

import dataclasses
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from explorable.camera.choices import KERNEL_HELP
from explorable.cli.output import Json, Whole, emit


def camera(
    evidence: Path,
    /,
    *,
    kernel: Annotated[str, Parameter(help=KERNEL_HELP.rpartition(" By default")[0])] = "estimate",
    scale: Whole = 4,
    frame: Annotated[Whole | None, Parameter(alias="--frames")] = None,
    fields: Annotated[bool | None, Parameter(negative="--no-fields")] = None,
    series: str | None = None,
    crop: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    tolerance: Whole = 0,
    save: Path | None = None,
    json: Json = False,
) -> int:
    """Estimate an image's blur, noise and compression. Exits with 1 if the kernel does not fit.

    Parameters
    ----------
    evidence
        An image, a clip, a folder of stills, or a DICOM file or folder. It is only read.
    scale
        The enlargement that the kernel is for.
    frame
        Which frame, page or slice, from 0.
    fields
        Take each field of a clip as a frame. By default the clip's own flag decides.
    series
        Which series of a DICOM folder.
    crop
        X,Y,W,H to look at. A moving or near object has a blur of its own.
    tolerance
        Grey levels by which variants may miss the evidence.
    save
        Write the kernel as .npy, .csv, .txt or .png, for --kernel at the same scale.
    """
    from explorable.camera.choosing import assess
    from explorable.camera.kernel_file import require_kernel_path, write_kernel
    from explorable.evidence import read_stack
    from explorable_audit.errors import InputError

    if tolerance < 0:
        raise InputError("the tolerance cannot be negative")
    if save:
        require_kernel_path(save)
    stack = read_stack(evidence, frames=frame, crop=crop, series=series, fields=fields)
    first, *others = stack.frames
    found = assess(
        kernel, scale, first, tolerance=tolerance, others=others * (stack.axis == "slices")
    )
    chosen = found.camera
    lines = [f"Camera: {chosen.description}", chosen.basis, *chosen.remarks]
    if save:
        write_kernel(save, chosen)
        lines.append(f"Wrote the kernel to {save}; it holds only at --scale {scale}.")
    data = {
        "kernel": chosen.name,
        "scale": scale,
        "basis": chosen.basis,
        "fits": found.fits,
        "widest_fitting": found.widest and found.widest.name,
        "suggested_tolerance": found.tolerance,
        **dataclasses.asdict(found.diagnosis),
        "remarks": chosen.remarks,
        "saved": save,
    }
    return emit(json, data, lines, ok=found.fits)

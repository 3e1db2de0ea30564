"""The camera of a new session, from what the user asked for and from the evidence."""

from collections.abc import Sequence
from pathlib import Path

from explorable.camera.kernels import Camera
from explorable.evidence import Evidence
from explorable_audit.files import StrPath


def choose_camera(
    kernel: StrPath | Camera | None,
    scale: int,
    evidence: Evidence,
    *,
    tolerance: int = 0,
    others: Sequence[Evidence] = (),
) -> Camera:
    if isinstance(kernel, Camera):
        return kernel
    camera = Camera.parse(kernel or "bicubic", scale)
    if evidence.modality and kernel and Path(kernel).is_file():
        return camera.model_copy(update={"name": "a kernel file (name withheld)"})
    return camera

"""The camera of a new session, from what the user asked for and from the evidence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from explorable.camera.choices import FROM_EVIDENCE, spelled
from explorable.camera.kernels import Camera, Spacing
from explorable.camera.response import is_weak
from explorable.evidence import Evidence
from explorable_audit.camera import MAX_KSPACE_SIDE
from explorable_audit.errors import InputError
from explorable_audit.files import StrPath

if TYPE_CHECKING:
    from explorable.camera.diagnosis import Diagnosis

UNDECLARED = "No camera was declared."
"""Starts the basis of a default camera."""


@dataclass(frozen=True)
class Assessment:
    """A camera for some evidence, and how well the two go together."""

    camera: Camera
    diagnosis: "Diagnosis"
    fits: bool
    """Whether an in-range image was found for the hardest places."""
    widest: Camera | None
    """The widest camera that fits, if this one does not."""
    tolerance: int | None
    """A tolerance that would suit the camera better than the one declared."""


def is_free(kernel: StrPath | Camera | None, camera: Camera) -> bool:
    """Whether ``camera`` was chosen here, and would give way to a narrower one if it failed."""
    if isinstance(kernel, Camera) or camera.name == "box":
        return False
    return not kernel or (bool(_from_evidence(kernel)) and _is_smooth(camera))


def assess(
    kernel: StrPath | Camera | None,
    scale: int,
    evidence: Evidence,
    *,
    tolerance: int = 0,
    others: Sequence[Evidence] = (),
    failed: Sequence[str] = (),
) -> Assessment:
    """``others`` are further slices that the same camera has to fit.

    ``failed`` names cameras that were chosen here before, but left a first variant inconsistent.
    """
    # These bring in torch and scipy, which opening a session does not need.
    from explorable.camera.diagnosis import diagnose
    from explorable.camera.fitting import Probe, widest_fitting

    frames, spacing = [evidence, *others], _spacing(evidence)
    diagnosis, widest, shortfall = diagnose(evidence), None, 0.0
    if not kernel:
        camera = _default(frames, scale, tolerance, failed)
    else:
        if how := _from_evidence(kernel):
            from explorable.camera.estimating import estimate

            camera = estimate(evidence, scale, *how)
        else:
            camera = declared_camera(kernel, scale, evidence)
        probe = Probe(frames, camera)
        if shortfall := float(camera.name in failed) or probe.shortfall(camera, tolerance):
            widest = widest_fitting(
                camera, lambda c: c.name not in failed and probe.fits(c, tolerance), spacing
            )
        # Narrowing a streak or a disc would move its zeros, and make it another blur altogether.
        if widest and is_free(kernel, camera):
            basis = (
                f"{camera.basis} The estimate was {camera.name}. No image within the range of "
                "values was found for that, so this is the widest kernel that fits."
            )
            camera, widest, shortfall = widest.on_basis(basis), None, 0
    # Only some places were tried, and an image that barely fits is a poor one.
    needed = math.ceil(1.25 * (tolerance + shortfall)) if shortfall else 0
    if is_weak(camera) and tolerance < diagnosis.largest_error / 2:
        needed = max(needed, diagnosis.largest_error)
    suits = needed if needed > tolerance else None
    remarks = [*camera.remarks, *diagnosis.remarks(evidence), *_advice(camera, widest, suits)]
    camera = camera.model_copy(update={"remarks": tuple(dict.fromkeys(remarks))})
    return Assessment(camera, diagnosis, not shortfall, widest, suits)


def declared_camera(kernel: StrPath | Camera, scale: int, evidence: Evidence) -> Camera:
    if isinstance(kernel, Camera):
        camera = kernel
    else:
        camera = _for_crop(Camera.parse(kernel, scale, _spacing(evidence)), evidence)
        if evidence.modality and not spelled(kernel):
            camera = camera.model_copy(update={"name": "a kernel file (name withheld)"})
    if not camera.local and max(evidence.pixels.shape[:2]) > MAX_KSPACE_SIDE:
        raise InputError(
            f"a k-space camera takes up to {MAX_KSPACE_SIDE} pixels a side; use --crop, or "
            "another --kernel"
        )
    return camera


def _from_evidence(kernel: StrPath | Camera) -> tuple[str, list[float]] | None:
    form = None if isinstance(kernel, Camera) else spelled(kernel)
    return form[:2] if form and form[0] in FROM_EVIDENCE else None


def _spacing(evidence: Evidence) -> Spacing:
    return cast(Spacing, evidence.display.get("spacing_mm"))


def _for_crop(camera: Camera, evidence: Evidence) -> Camera:
    """The edges of a whole field of view meet, and those of a crop do not."""
    cropped = any(evidence.full_shape) and evidence.full_shape != evidence.pixels.shape[:2]
    return camera.on_window if cropped else camera


def _default(frames: list[Evidence], scale: int, tolerance: int, failed: Sequence[str]) -> Camera:
    """The first of the usual cameras that fits."""
    from explorable.camera.fitting import Probe

    evidence, usual, refused = frames[0], [Camera.bicubic(scale)], []
    why = "the usual assumption for a reduced image"
    if evidence.modality == "MR" and max(evidence.pixels.shape[:2]) <= MAX_KSPACE_SIDE:
        usual.insert(0, _for_crop(Camera.kspace(scale), evidence))
        why = "the default for MR"
    for camera in usual:
        if camera.name not in failed and Probe(frames, camera).fits(camera, tolerance):
            break
        refused.append(camera.name)
    else:
        camera = Camera.box(scale)
    if not refused:
        return camera.on_basis(f"{UNDECLARED} This is {why}; it was not measured from the device.")
    words = (
        f"{UNDECLARED} The evidence is too sharp for {' or '.join(refused)} (no image "
        f"within the range of values was found), so {camera.name} is assumed"
    )
    basis = f"{words}; it was not measured from the device."
    return camera.model_copy(update={"basis": basis, "remarks": (f"{words}.",)})


def _is_smooth(camera: Camera) -> bool:
    return camera.name.partition(":")[0] in ("gaussian", "bicubic")


def _advice(camera: Camera, widest: Camera | None, tolerance: int | None) -> list[str]:
    if widest:
        return [
            f"A quick trial suggests that {camera.name} is too wide for this evidence. Should "
            f"variants not be consistent, the widest kernel found to fit is --kernel {widest.name}; "
            f"to keep this one, declare --tolerance {tolerance}."
        ]
    if tolerance:
        return [
            f"Undoing {camera.name} magnifies the noise that variants must reproduce. "
            f"--tolerance {tolerance} would let them leave it out."
        ]
    return []

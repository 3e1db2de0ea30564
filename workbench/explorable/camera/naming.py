"""Whether a stored camera is the one that its name stands for."""

import numpy as np

from explorable.camera.choices import CHOICES, FROM_EVIDENCE
from explorable.camera.kernels import Camera, Spacing
from explorable_audit.camera import CameraRecord
from explorable_audit.errors import InputError

_STANDARD = {choice.name for choice in CHOICES} - set(FROM_EVIDENCE)


def misnamed(camera: CameraRecord, spacing_mm: Spacing = None) -> str | None:
    """A sentence, if ``camera`` bears a standard name without being that camera."""
    name, _, numbers = camera.name.partition(":")
    # Anything else is a file's name, which makes no claim and must not be opened.
    if name not in _STANDARD or set(numbers.removesuffix("mm")) - set("0123456789.,e+-"):
        return None
    try:
        named = Camera.parse(camera.name, camera.scale, spacing_mm)
    except InputError:
        return f"the camera is called {camera.name}, but there is no such camera for this evidence"
    stated, found = ((c.kind, c.offset, c.kernel.shape) for c in (named, camera))
    if stated != found or not np.allclose(named.kernel, camera.kernel, atol=1e-6):
        return f"the camera is called {camera.name}, but has another kernel"
    return None

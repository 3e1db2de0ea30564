"""What a kernel does at the size of the evidence."""

import numpy as np

from explorable_audit.camera import CameraRecord

_WEAK = 0.05
"""A kernel that passes less than this of some frequency has to be undone with great gain."""


def coarse(camera: CameraRecord) -> CameraRecord:
    """``camera`` for images that are even within each evidence pixel: a camera of scale 1."""
    scale, kernel = camera.scale, camera.kernel
    for axis, offset in enumerate(camera.offset):
        cells = (np.arange(kernel.shape[axis]) + offset) // scale
        kernel = np.add.reduceat(kernel, np.unique(cells, return_index=True)[1], axis)
    taps = (
        {"axis_taps": (tuple(kernel.sum(1)), tuple(kernel.sum(0)))}
        if camera.axis_taps
        else {"taps": tuple(map(tuple, kernel))}
    )
    corner = tuple(at // scale for at in camera.offset)
    return camera.model_copy(update={"scale": 1, "offset": corner} | taps)


def is_weak(camera: CameraRecord) -> bool:
    """Whether some frequency that the evidence can hold barely gets through."""
    size = 64 * camera.scale
    kernel = camera.kernel
    power = np.abs(np.fft.fft2(kernel, [size * -(-n // size) for n in kernel.shape])) ** 2
    aliased = power.reshape(camera.scale, len(power) // camera.scale, camera.scale, -1).sum((0, 2))
    return camera.local and bool(aliased.min() < _WEAK**2)

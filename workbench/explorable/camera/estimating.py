"""A camera from the evidence itself. The result is an assumption, and says how it came about."""

import math
from collections.abc import Sequence

import numpy as np
from skimage.measure import block_reduce

from explorable.camera import marked, sharpness
from explorable.camera.choices import MAX_SIGMA
from explorable.camera.kernels import Camera
from explorable.camera.spectrum import textured
from explorable.camera.zeros import Zeros, find_zeros
from explorable.evidence import Evidence
from explorable_audit.arrays import Pixels
from explorable_audit.camera import MAX_TAPS
from explorable_audit.errors import InputError

_ASSUMED = "It is an assumption, and was not measured from the device."
_BLIND = "Estimated from the image alone, by"
_DECLINED = (
    "An estimate from the image alone was asked for. A small network took the blur for curved "
    "shake, which it cannot estimate, so no blur beyond the sensor's is assumed."
)
_ADVICE = (
    "The blur looks like curved shake, and is left in. If the image shows the trail of a small "
    "light, --kernel point:X,Y takes that as the kernel."
)
_TILES = 12
_WIDEST_LEARNED = 2.0
"""A wider sigma is estimated again on the image at half its size."""
_ROUND = 0.04
"""Sigmas closer than this, in pixels, cannot be told apart."""
_CORRELATION, _SIGNIFICANCE = 0.25, 10.0
"""Of 75 training images without such a blur, none came near both."""
_SHORT, _SHORT_CORRELATION = 12, 0.42
"""A short streak has few zeros, and a fifth of random curved shakes match one by up to 0.39."""


def estimate(evidence: Evidence, scale: int, how: str, places: Sequence[float] = ()) -> Camera:
    """``how`` is ``estimate``, or ``edge`` or ``point`` with their x and y in the whole frame."""
    if how == "estimate":
        camera = blind(evidence.colour, scale)
        untried = " The method is untested on medical images." * bool(evidence.modality)
        return camera.on_basis(f"{camera.basis}{untried} {_ASSUMED}")
    (left, top), (height, width, _) = evidence.origin, evidence.pixels.shape
    points = np.reshape(places, (-1, 2)) - evidence.origin
    where = " to ".join(f"{x:g},{y:g}" for x, y in np.reshape(places, (-1, 2)))
    if not ((points >= 0) & (points <= (width, height))).all():
        raise InputError(
            f"the {how} {where} lies outside the image, which covers x {left} to {left + width} "
            f"and y {top} to {top + height}"
        )
    if how == "edge":
        camera, grounds = marked.from_edge(evidence.colour, points, scale)
    else:
        camera, grounds = marked.from_point(
            evidence.colour, points[0], scale, evidence.levels.limits
        )
    return camera.on_basis(f"Estimated from the {how} marked at {where}. {grounds} {_ASSUMED}")


def blind(colour: Pixels, scale: int) -> Camera:
    """A streak or a disc if the spectrum has its zeros; else a Gaussian, bicubic, or no estimate."""
    if min(colour.shape[:2]) < sharpness.MIN_SIDE:
        raise InputError(
            f"estimating the blur takes at least {sharpness.MIN_SIDE} pixels a side; use a wider "
            "--crop, or mark an edge"
        )
    zeros = find_zeros(colour)
    if zeros and _is_clear(zeros):
        basis = f"{_BLIND} the zeros in its spectrum (correlation {zeros.correlation:.2f})."
        if zeros.kind == "defocus":
            return Camera.defocus(scale, round(zeros.extent, 1)).on_basis(basis)
        return Camera.motion(scale, round(zeros.extent, 1), round(zeros.angle, 1)).on_basis(basis)
    mean, cos, sin, bicubic, shaken = _root(colour, scale)
    # Shake lets far more fine detail through than a Gaussian of its size, whose undoing would
    # magnify that detail many times over.
    if shaken > 0:
        return Camera.box(scale).model_copy(update={"basis": _DECLINED, "remarks": (_ADVICE,)})
    basis = f"{_BLIND} a small network that learned the sharpness of edges from photographs."
    if bicubic > 0:
        return Camera.bicubic(scale).on_basis(basis)
    half, widest = math.hypot(cos, sin), min(MAX_SIGMA, (MAX_TAPS - 2) / 8 / scale - 0.01)
    half = half if 2 * half > _ROUND else 0
    along, across = (round(min(max(mean + side * half, 0.15), widest), 2) for side in (1, -1))
    angle = round(math.degrees(math.atan2(sin, cos)) / 2)
    return Camera.gaussian(scale, along, across, angle).on_basis(basis)


def _is_clear(zeros: Zeros) -> bool:
    short = zeros.kind == "motion" and zeros.extent < _SHORT
    needed = _SHORT_CORRELATION if short else _CORRELATION
    return zeros.correlation >= needed and zeros.significance >= _SIGNIFICANCE


def _root(colour: Pixels, scale: int) -> list[float]:
    """`sharpness.Regression`'s numbers for the whole image."""
    tiles = [tile for tile in textured(colour, sharpness.TILE, _TILES) if np.ptp(tile)]
    if not tiles:
        raise InputError("the image is blank, so its blur cannot be estimated; declare a kernel")
    found = np.median(sharpness.blur_of(tiles, scale), 0)
    height, width = (n // 2 * 2 for n in colour.shape[:2])
    if (
        found[4] <= 0
        and found[0] + math.hypot(*found[1:3]) > _WIDEST_LEARNED
        and min(height, width) >= 4 * sharpness.MIN_SIDE
    ):
        halved = block_reduce(
            colour[:height, :width], (2, 2, 1), np.mean, func_kwargs={"dtype": "f4"}
        )
        # Halving adds a little blur of its own, which can only matter across a long streak.
        found = np.multiply(_root(halved, 4), (2, 2, 2, 1, 1)) - (0.1, 0, 0, 9, 0)
    return [float(value) for value in found]

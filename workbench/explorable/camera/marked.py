"""Blur measured where the user marks something sharp: a straight edge, or a point of light.

Places are x, y in the stored pixels, whose corner is 0, 0.
"""

import numpy as np
from scipy import ndimage, optimize, special

from explorable.camera.choices import MAX_SIGMA
from explorable.camera.kernels import Camera, Floats
from explorable.camera.spectrum import luma
from explorable_audit.arrays import Pixels
from explorable_audit.box import Box
from explorable_audit.camera import MAX_TAPS
from explorable_audit.errors import InputError

_NARROWEST = 0.15
_MIN_CONTRAST = 8
"""In multiples of what the fit leaves unexplained."""
_RADII = (4, 6, 9, 14, 20, 30, 45)


def from_edge(colour: Pixels, ends: Floats, scale: int) -> tuple[Camera, str]:
    """A round Gaussian, from the profile of the edge near the line between ``ends`` (2, 2)."""
    length, middle = float(np.linalg.norm(ends[1] - ends[0])), ends.mean(0)
    if length < 4:
        raise InputError("mark two points on the edge, at least 4 pixels apart")
    along = (ends[1] - ends[0]) / length
    for radius in _RADII:
        box = _around(ends, radius, colour)
        y, x = np.mgrid[box.slices] + 0.5 - middle[::-1, None, None]
        u, v = x * along[0] + y * along[1], y * along[0] - x * along[1]
        near = (np.abs(u) <= length / 2) & (np.abs(v) <= radius)
        values = luma(colour[box.slices])[near]
        sigma, place, contrast = _step(u[near], v[near], values, radius)
        if contrast >= _MIN_CONTRAST and 3 * sigma + abs(place) <= radius:
            sigma = round(max(sigma, _NARROWEST), 2)
            return Camera.gaussian(scale, sigma), (
                f"The edge's step is {contrast:.0f} times what the fit leaves. The edge is taken "
                "to be perfectly sharp in the scene, and the blur to be the same in all directions."
            )
    raise InputError(
        "no clean, straight edge runs between those points; mark two points on one, with an even "
        "area on either side"
    )


def _step(u: Floats, v: Floats, values: Floats, radius: float) -> tuple[float, float, float]:
    """Sigma, distance from the marked line, and contrast of the blurred step that fits best."""

    def fit(parameters: Floats) -> tuple[Floats, Floats]:
        sigma, place, turn = parameters
        step = special.ndtr((v * np.cos(turn) - u * np.sin(turn) - place) / sigma)
        return _explained(values, [step, np.ones_like(u), u])

    if len(values) < 12:
        return 0, 0, 0
    # A line drawn across the edge is understood too.
    starts = [(radius / 5, place, 0.0) for place in np.arange(-2, 3) * radius / 4]
    starts += [(radius / 5, place, np.pi / 2) for place in np.linspace(u.min(), u.max(), 7)]
    start = min(starts, key=lambda parameters: np.square(fit(np.array(parameters))[0]).sum())
    bounds = ([0.05, -np.inf, -np.inf], [min(radius, MAX_SIGMA), np.inf, np.inf])
    found = optimize.least_squares(lambda p: fit(p)[0], np.clip(start, *bounds), bounds=bounds).x
    left, gains = fit(found)
    distances = v * np.cos(found[2]) - u * np.sin(found[2]) - found[1]
    shift = radius - min(distances.max(), -distances.min(), radius)
    return (
        float(found[0]),
        float(shift),
        float(abs(gains[0]) / (left.std() + 1e-9 * np.ptp(values) + 1e-30)),
    )


def from_point(
    colour: Pixels, point: Floats, scale: int, limits: tuple[int, int] | None
) -> tuple[Camera, str]:
    """A Gaussian if the spot at ``point`` is one, and otherwise the spot itself."""
    for radius in _RADII:
        box = _around(point[None], radius, colour)
        y, x = np.mgrid[box.slices] + 0.5 - point[::-1, None, None]
        spot, noise = _lifted(luma(colour[box.slices]), x, y)
        core = np.hypot(x, y) <= max(2.5, radius / 3)
        spot *= 1 if spot[core].max() > -spot[core].min() else -1
        peak = np.unravel_index(np.where(core, spot, -np.inf).argmax(), spot.shape)
        parts = ndimage.label(spot > max(0.15 * spot[peak], 2 * noise), np.ones((3, 3)))[0]
        inside = ndimage.binary_dilation(parts == parts[peak])
        if spot[peak] <= _MIN_CONTRAST * noise or inside[_rim(spot)].any():
            continue
        if limits and np.isin(colour[box.slices][parts == parts[peak]], limits).mean() > 0.34:
            raise InputError("that spot is saturated, which widens it; mark a fainter one")
        claim = "The spot is taken to be a perfect point in the scene"
        sigmas, angle, misfit = _blob(spot, x - x[peak], y - y[peak], inside)
        if misfit < max(0.05 * spot[peak], 1.5 * noise) or inside.sum() < 30:
            along, across = sigmas.round(2)
            camera = Camera.gaussian(scale, along, across, round(angle))
            return camera, f"{claim}, and a Gaussian was fitted to it."
        psf = _centred(np.where(inside, spot.clip(0), 0), scale)
        return Camera.from_kernel(
            psf, scale, name="a measured spot"
        ), f"{claim}, and is the kernel."
    raise InputError("no spot stands out there; mark a small light or dot on an even background")


def _around(points: Floats, radius: int, colour: Pixels) -> Box:
    (left, top), (right, bottom) = np.floor(points.min(0)), np.floor(points.max(0)) + 1
    return Box(int(top), int(left), int(bottom), int(right)).grown(radius, Box.of(colour.shape))


def _rim(plane: Floats) -> Pixels:
    rim = np.ones(plane.shape, bool)
    rim[1:-1, 1:-1] = False
    return rim


def _explained(values: Floats, columns: list[Floats]) -> tuple[Floats, Floats]:
    """What least squares leaves of ``values``, and the gain of each column."""
    design = np.stack(columns, 1)
    gains = np.asarray(np.linalg.lstsq(design, values)[0], np.float64)
    return values - design @ gains, gains


def _lifted(plane: Floats, x: Floats, y: Floats) -> tuple[Floats, float]:
    """``plane`` less the slope of its rim, and the spread of the rim about that slope."""
    rim = _rim(plane)
    left, (level, across, down) = _explained(plane[rim], [np.ones(rim.sum()), x[rim], y[rim]])
    return plane - level - across * x - down * y, float(left.std()) + 1e-9 * float(
        np.abs(plane).max()
    )


def _blob(spot: Floats, x: Floats, y: Floats, inside: Pixels) -> tuple[Floats, float, float]:
    """The two sigmas and the angle of the Gaussian that fits best, and its RMS error on the spot."""

    def left(parameters: Floats) -> Floats:
        along, across, turn, right, down = parameters
        cos, sin, dx, dy = np.cos(turn), np.sin(turn), x.ravel() - right, y.ravel() - down
        distance = np.hypot((dx * cos - dy * sin) / along, (dx * sin + dy * cos) / across)
        return _explained(spot.ravel(), [np.exp(-0.5 * distance**2), np.ones(x.size)])[0]

    size = min(inside.sum() ** 0.5 / 5, MAX_SIGMA / 1.3)
    bounds = ([0.3, 0.3, -9, -9, -9], [MAX_SIGMA, MAX_SIGMA, 9, 9, 9])
    found = optimize.least_squares(left, [1.2 * size, 0.9 * size, 0.5, 0, 0], bounds=bounds)
    misfit = float(np.sqrt(np.square(found.fun[inside.ravel()]).mean()))
    turn = np.degrees(found.x[2]) + 90 * (found.x[0] < found.x[1])
    return np.sort(found.x[:2])[::-1], float(turn), misfit


def _centred(spot: Floats, scale: int) -> Floats:
    """``spot`` in output pixels, with its centre of mass in the middle."""
    axes = []
    for used, centre in zip(np.nonzero(spot), ndimage.center_of_mass(spot), strict=True):
        half = min(int((np.abs(used - centre).max() + 1) * scale), (MAX_TAPS - 1) // 2)
        taps = 2 * half + scale % 2
        axes.append(centre + (np.arange(taps) - (taps - 1) / 2) / scale)
    psf: Floats = ndimage.map_coordinates(spot, np.meshgrid(*axes, indexing="ij"), order=1)
    return psf

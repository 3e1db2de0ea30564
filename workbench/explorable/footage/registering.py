"""Registering a region to a fraction of a pixel, under perspective and changing light.

This is the inverse compositional form of Lucas and Kanade's method.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from explorable.evidence.decoded import colour_channels
from explorable.footage import warps
from explorable.footage.warps import Points, Warp, moved, shift, zoom
from explorable_audit.arrays import Pixels
from explorable_audit.box import Box

Plane = NDArray[np.float32]
Values = NDArray[np.float64]

MIN_LIKENESS = 0.6
MAX_ERROR = 0.3
MIN_VISIBLE = 1 / 3
MAX_STRETCH = 3.0
_HOPELESS = 0.4
"""A likeness at a coarse size that is not worth refining."""
_SMOOTHING = 0.9
"""In pixels. It takes out most of the aliasing, which does not move with the scene."""
_SAMPLES_PER_FREEDOM = 4 * np.pi * _SMOOTHING**2
_MAX_POINTS = 6000
_COARSEST = 20
_STEPS = 12
_SPREAD = np.array([1e3, 1e3, 0.1, 0.1, 0.05, 0.05, 0.02, 0.02])
"""How far each term of the motion is expected to stray from the first guess."""
_MODELS = (2, 4, 6, 8)
"""The terms of a shift, a similarity, an affine map and a homography."""
_PRICE = 3.0
"""The drop in chi-square that each further term must bring."""


def grey(pixels: Pixels) -> Plane:
    """Luma, which a video codec keeps at full size."""
    colours = colour_channels(pixels.shape[2])
    weights = np.array([0.299, 0.587, 0.114] if colours == 3 else [1], np.float32)
    plane: Plane = np.nan_to_num(pixels[..., :colours].astype(np.float32) @ weights, False, 0, 0, 0)
    return plane


@dataclass(frozen=True)
class Registration:
    warp: Warp
    likeness: float
    """The correlation of the two images' gradients."""
    error: float
    """The standard error of the region's position, in pixels."""
    visible: float
    """The share of the region that lies in the frame."""
    stretch: tuple[float, float]

    @property
    def fault(self) -> str | None:
        if self.visible < MIN_VISIBLE:
            return "the region has left the picture"
        if not self.likeness >= MIN_LIKENESS:
            return (
                f"it does not register (its detail correlates by {self.likeness:.2f} with the "
                f"first frame's, and {MIN_LIKENESS} is needed)"
            )
        if not self.error <= MAX_ERROR:
            return "it does not register (the region has too little detail to fix its position)"
        if not 1 / MAX_STRETCH < self.stretch[0] <= self.stretch[1] < MAX_STRETCH:
            return (
                f"the region's size differs more than {MAX_STRETCH:g}-fold from the first frame's"
            )
        return None


class Patch:
    """Part of an image, smoothed and reduced by ``step``, that can be read between pixels."""

    def __init__(self, image: Plane, box: Box, step: int) -> None:
        height, width = (side // step for side in box.shape)
        part = image[box.slices][: height * step, : width * step]
        if step > 1:
            part = part.reshape(height, step, -1).mean(1).reshape(height, width, step).mean(2)
        self.values: Plane = ndimage.gaussian_filter(part, _SMOOTHING, mode="nearest")
        self.from_image = zoom(1 / step) @ shift(-box.left, -box.top)

    @cached_property
    def _spline(self) -> Plane:
        spline: Plane = ndimage.spline_filter(self.values, output=np.float32, mode="mirror")
        return spline

    def at(self, points: Points) -> tuple[Values, NDArray[np.bool_]]:
        """The values at ``points`` of the image, and which of them lie well inside."""
        x, y = moved(self.from_image, points) - 0.5
        height, width = self.values.shape
        values = ndimage.map_coordinates(
            self._spline, (y, x), float, mode="mirror", prefilter=False
        )
        return values, (x >= 0.5) & (x <= width - 1.5) & (y >= 0.5) & (y <= height - 1.5)


class Template:
    """A region of the reference frame, ready to be found in other frames.

    Examples
    --------
    >>> scene = ndimage.gaussian_filter(np.random.default_rng(0).random((60, 60), np.float32), 2)
    >>> later = ndimage.shift(scene, (0.25, -0.5))
    >>> found = Template(scene, Box(20, 20, 40, 44)).refine(later, np.eye(3))
    >>> found.warp[:2, 2].round(2).tolist()
    [-0.5, 0.25]
    """

    def __init__(self, reference: Plane, box: Box) -> None:
        self.box = box
        steps = [1]
        while min(box.shape) >= 2 * steps[-1] * _COARSEST:
            steps.append(2 * steps[-1])
        self._levels = [_Level(reference, box, step) for step in reversed(steps)]

    def refine(self, frame: Plane, warp: Warp) -> Registration | None:
        """The warp near ``warp`` that fits best, or None if the region is not in the frame."""
        for level in self._levels:
            window = warps.around(
                moved(warp, warps.corners(self.box)), 8 * level.step, Box.of(frame.shape)
            )
            if min(window.shape) < 4 * level.step:
                return None
            patch = Patch(frame, window, level.step)
            for terms in (2, 8) if level is self._levels[0] else (8,):
                if not (fit := level.fit(patch, warp, terms)):
                    return None
                warp = fit.warp
            assert fit
            if level.step > 1 and level.likeness(patch, fit)[0] < _HOPELESS:
                break
        assert fit
        terms, simpler = level.simplest(fit)
        if terms < 8:
            fit = level.fit(patch, simpler, terms) or fit
        likeness, visible = level.likeness(patch, fit)
        warp = fit.warp / fit.warp[2, 2]
        return Registration(warp, likeness, fit.error, visible, warps.stretch(warp, self.box))


@dataclass(frozen=True)
class _Fit:
    warp: Warp
    information: Values
    """The inverse covariance of the motion's terms."""
    weights: Values
    error: float


class _Level:
    """The region at one size: its most telling points, and how each term of motion alters them."""

    def __init__(self, reference: Plane, box: Box, step: int) -> None:
        self.step, self._box, self._radius = step, box, max(box.shape) / 2
        patch = Patch(reference, box.grown(4 * step, Box.of(reference.shape)), step)
        rows, columns = _telling(patch, box)
        points = moved(np.linalg.inv(patch.from_image), np.stack([columns, rows]) + 0.5)
        self._patch, self._points = patch, points
        self._values, self._usable = patch.at(points)
        self._slopes = gx, gy = self._gradients(patch, np.eye(3))
        self._to_unit = zoom(1 / self._radius) @ shift(*-warps.middle(box)[:, 0])
        x, y = moved(self._to_unit, points)
        outward = gx * x + gy * y
        changes = [gx, gy, outward, gy * x - gx * y, gx * x - gy * y, gx * y + gy * x]
        self._changes = self._radius * np.stack([*changes, -outward * x, -outward * y])

    def _gradients(self, patch: Patch, warp: Warp) -> Values:
        half = self.step / 2
        ends = [
            patch.at(moved(warp, self._points + np.array([[x], [y]])))[0]
            for x, y in ((half, 0), (-half, 0), (0, half), (0, -half))
        ]
        return np.stack([ends[0] - ends[1], ends[2] - ends[3]]) / self.step

    def fit(self, patch: Patch, warp: Warp, terms: int) -> _Fit | None:
        """Gauss-Newton steps with Cauchy weights, so that what moves otherwise counts little."""
        own = self._values - self._values.mean()
        design = np.vstack([self._changes[:terms], own, np.ones_like(own)])
        prior = np.diag([*_SPREAD[:terms] ** -2.0, 0, 0])
        weights, strayed = np.ones_like(own), np.zeros(terms + 2)
        floor = 1e-3 * own.std() + 1e-20
        for count in range(_STEPS):
            seen, inside = patch.at(moved(warp, self._points))
            inside &= self._usable
            if inside.sum() < 12:
                return None
            weights = weights * inside + 1e-9 * inside
            mine, theirs = (v - np.average(v, weights=weights) for v in (own, seen))
            gain = np.sqrt((weights @ mine**2 + 1e-30) / (weights @ theirs**2 + 1e-30))
            residual = gain * theirs - mine
            # A steep edge misses by more than a plain area does, for the same error of position.
            noise = 1.48 * np.median(np.abs(residual[inside])) + floor
            allowed = (3 * noise) ** 2 + (0.5 * self.step) ** 2 * np.square(self._slopes).sum(0)
            weights = inside / (1 + residual**2 / allowed)
            variance = _SAMPLES_PER_FREEDOM * (weights @ residual**2 / weights.sum() + floor**2)
            normal = (design * weights) @ design.T / variance
            inverse = np.linalg.pinv(normal + prior, 1e-14, hermitian=True)
            step = inverse @ (design @ (weights * residual) / variance - prior @ strayed)
            strayed += step
            warp = warp @ np.linalg.inv(self._motion(step[:terms]))
            if count and np.abs(step[:terms]).max() * self._radius < 0.004 * self.step**2:
                break
        light = normal[:terms, terms:] @ np.linalg.pinv(normal[terms:, terms:])
        information = normal[:terms, :terms] - light @ normal[terms:, :terms]
        weakest = max(np.linalg.eigvalsh(information[:2, :2])[0], 1e-30)
        return _Fit(warp / warp[2, 2], information, weights, self._radius / weakest**0.5)

    def _motion(self, terms: Values) -> Warp:
        x, y, size, turn, squeeze, shear, tilt_x, tilt_y = np.pad(terms, (0, 8 - len(terms)))
        unit = [[1 + size + squeeze, shear - turn, x], [shear + turn, 1 + size - squeeze, y]]
        motion: Warp = np.linalg.solve(
            self._to_unit, np.array([*unit, [tilt_x, tilt_y, 1]]) @ self._to_unit
        )
        return motion

    def simplest(self, fit: _Fit) -> tuple[int, Warp]:
        """The fewest terms that explain ``fit``, and a warp with only those."""
        home = shift(*(warps.middle(self._box) - moved(fit.warp, warps.middle(self._box)))[:, 0])
        unit = self._to_unit @ home @ fit.warp @ np.linalg.inv(self._to_unit)
        (a, b, _), (c, d, _), (tilt_x, tilt_y, _) = unit / unit[2, 2]
        terms = np.array([0, 0, a + d - 2, c - b, a - d, b + c, 2 * tilt_x, 2 * tilt_y]) / 2
        covariance = np.linalg.inv(fit.information + np.diag(1e-3 * _SPREAD**-2.0))

        def cost(kept: int) -> float:
            dropped = terms[kept:]
            return (
                float(dropped @ np.linalg.solve(covariance[kept:, kept:], dropped)) + _PRICE * kept
            )

        kept = min(_MODELS, key=cost)
        return kept, np.linalg.solve(home, self._motion(terms[:kept])).astype(np.float64)

    def likeness(self, patch: Patch, fit: _Fit) -> tuple[float, float]:
        """How alike the detail is, and how much of the region is there to compare."""
        mine, theirs = self._slopes, self._gradients(patch, fit.warp)
        product, *energies = (
            float((a * b).sum(0) @ fit.weights)
            for a, b in ((mine, theirs), (mine, mine), (theirs, theirs))
        )
        visible = np.count_nonzero(fit.weights) / np.count_nonzero(self._usable)
        return product / (np.sqrt(energies[0] * energies[1]) + 1e-30), float(visible)


def _telling(patch: Patch, box: Box) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Rows and columns of ``box`` in ``patch``: all, or the steepest of each cell of a grid."""
    inner = warps.around(moved(patch.from_image, warps.corners(box)), 0, Box.of(patch.values.shape))
    side = min(int(np.ceil((inner.area / _MAX_POINTS) ** 0.5)), *inner.shape)
    height, width = (length // side for length in inner.shape)
    rows, columns = np.indices((height, width)) * side
    if side > 1:
        steepness = np.hypot(*np.gradient(patch.values))[inner.slices]
        cells = steepness[: height * side, : width * side].reshape(height, side, width, side)
        best = cells.transpose(0, 2, 1, 3).reshape(height, width, -1).argmax(2)
        rows, columns = rows + best // side, columns + best % side
    return rows.ravel() + inner.top, columns.ravel() + inner.left

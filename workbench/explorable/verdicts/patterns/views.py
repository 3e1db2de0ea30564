"""A region in each frame of a session, and the frames pooled.

Each frame's own pixels are taken as samples of one blurred scene. The least-squares scene and its
covariance hold all that the frames say about any prediction, so comparing a prediction with them
is the same as comparing it with every frame, at the cost of one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, sqrt

import numpy as np
from scipy import sparse
from scipy.linalg import inv

from explorable.coordinates import covering
from explorable.footage.registering import Template, grey
from explorable.tools.selection import bounds
from explorable.verdicts.patterns.jpeg import Rounding
from explorable.verdicts.patterns.observed import Observed, Quad, Region, mapped
from explorable.verdicts.patterns.typeface import Array
from explorable_audit.arrays import Pixels
from explorable_audit.box import Box
from explorable_audit.camera import CameraRecord
from explorable_audit.errors import InputError
from explorable_audit.store import Store

MAX_FRAMES = 64
_MAX_PIXELS = 120_000
_MAX_POOLED = 2400
_FINER = 0.75
"""The spacing of the pooled scene, where enough frames can undo some aliasing."""
_RIDGE = 0.02
_LOBES = 3


@dataclass(frozen=True)
class View:
    pixels: Pixels
    """Part of one frame."""
    warp: Array
    """From the user's coordinates to those of ``pixels``."""


def window_around(quad: Quad, frame: Box, share: float = 0.2) -> Box:
    """The pixels of ``frame`` under ``quad`` and a margin."""
    sides = Region(quad).size
    inner = covering(bounds(quad.tolist()), frame, "the region")
    if min(*inner.shape, *sides) < 2:
        raise InputError("the region covers less than 2 pixels of the image; draw it larger")
    return inner.grown(ceil(share * sqrt(sides[0] * sides[1])) + 2, frame)


def view_of(pixels: Pixels, quad: Quad, share: float = 0.2) -> View:
    window = window_around(quad, Box.of(pixels.shape), share)
    return View(pixels[window.slices], _shift(window.left, window.top))


def views_in(store: Store, place: int, quad: Quad) -> list[View]:
    """The frame at ``place`` and, in a clip, the others, registered on the region."""
    record, reference = store.history.opened.evidence, store.evidence(place)
    (x, y), (height, width) = record.origin, reference.box.shape
    frame = Box(y, x, y + height, x + width)
    window = window_around(quad, frame)
    pixels = reference.read(window.relative_to(frame))
    views = [View(pixels, _shift(window.left, window.top))]
    if record.axis != "frames" or len(record.frames) == 1:
        return views
    inner = window_around(quad, frame, 0).relative_to(window)
    template = Template(grey(pixels), inner)
    for index, other in enumerate(record.frames[1:MAX_FRAMES], 1):
        stored = store.evidence(index)
        warp = np.reshape(other.warp or np.eye(3), (3, 3)) @ _shift(x, y)
        try:
            part = window_around(mapped(warp, quad), stored.box, 0.4)
        except InputError:
            continue
        pixels, warp = stored.read(part), _shift(part.left, part.top) @ warp
        found = template.refine(grey(pixels), warp @ np.linalg.inv(views[0].warp))
        if found and not found.fault:
            warp = found.warp @ views[0].warp
        views.append(View(pixels, warp))
    return views


def observe(
    views: Sequence[View],
    quad: Quad,
    camera: CameraRecord,
    limits: tuple[int, int] | None,
    weights: Array | None = None,
) -> Observed:
    """The brightness of the views, or a sum of their colours with other ``weights``."""

    def alone(view: View) -> Observed:
        values = grey(view.pixels).astype(float)
        low, high = limits or (-np.inf, np.inf)
        bound = (values > high - 0.5).astype(np.int8) - (values < low + 0.5)
        if weights is not None:
            values, bound = view.pixels[..., :3] @ weights, 0 * bound
        return Observed(values, (0, 0), Region(quad), camera.kernel, camera.scale, bound)

    most = _MAX_PIXELS if len(views) == 1 else _MAX_POOLED
    factor = ceil(sqrt(views[0].pixels[..., 0].size / most))
    frames = [alone(view).binned(factor) for view in views]
    first = replace(frames[0], corner=(-views[0].warp[0, 2], -views[0].warp[1, 2]))
    if len(views) == 1:
        plain = factor == 1 and weights is None and views[0].pixels.dtype == np.uint8
        return replace(first, rounding=Rounding.found_in(first.values) if plain else None)
    samples = [
        (mapped(np.linalg.inv(view.warp), frame.positions.reshape(-1, 2)), frame)
        for view, frame in zip(views, frames, strict=True)
    ]
    return _pooled(first, samples)


def _pooled(first: Observed, samples: list[tuple[Array, Observed]]) -> Observed:
    finer = first.step == 1 and len(samples) > 3 and first.values.size < _MAX_POOLED * _FINER**2
    step = _FINER if finer else first.step
    shape = (
        int(len(first.values) * first.step / step),
        int(first.values.shape[1] * first.step / step),
    )
    level, frames = first.values.mean(), []
    for places, frame in samples:
        grid = (places - first.corner) / step - 0.5
        inside = ((grid > -0.6) & (grid < np.subtract(shape[::-1], 0.4))).all(1)
        if inside.sum() >= 4:
            values, bound = frame.values.ravel()[inside], frame.bound.ravel()[inside]
            frames.append((_sampler(grid[inside], shape), values - level, bound))

    def solved(weights: Array) -> tuple[Array, Array]:
        design = sparse.vstack([sampler for sampler, _, _ in frames])
        weighted = design.T * np.repeat(weights, [len(values) for _, values, _ in frames])
        density = weights.sum() * (step / first.step) ** 2
        normal = (weighted @ design).toarray() / density + _RIDGE * np.eye(design.shape[1])
        noise = inv(normal.astype(np.float32), assume_a="pos", check_finite=False)
        return noise @ (
            weighted @ np.concatenate([values for _, values, _ in frames]) / density
        ), noise

    def averaged(part: int) -> Array:
        total = sum(frame[0].maximum(0).T @ frame[part] for frame in frames)
        return np.asarray(total / (sum(frame[0].maximum(0).sum(0) for frame in frames) + 1e-9))

    # Exposure drifts, and a frame that shows something else must count for little.
    rough, errors = averaged(1), []
    lines = [np.linalg.lstsq(np.vander(a @ rough, 2), values)[0] for a, values, _ in frames]
    usual = max(float(np.median([gain for gain, _ in lines])), 1e-3)
    for place, ((sampler, values, bound), (gain, offset)) in enumerate(
        zip(frames, lines, strict=True)
    ):
        values = (values - offset) / np.clip(gain / usual, 0.5, 2)
        frames[place] = sampler, values, bound
        errors.append(np.var(values - usual * (sampler @ rough)) + 1e-12)
    scene, noise = solved(np.minimum(np.median(errors) / errors, 1) ** 2)
    bound = averaged(2).round().astype(np.int8).reshape(shape)
    return replace(first, values=scene.reshape(shape) + level, bound=bound, step=step, noise=noise)


def _sampler(grid: Array, shape: tuple[int, int]) -> sparse.csr_array:
    """Lanczos interpolation at x, y of a grid, as a matrix."""
    nodes = np.floor(grid).astype(int)[..., None] + np.arange(1 - _LOBES, _LOBES + 1)
    apart = grid[..., None] - nodes
    taps = np.sinc(apart) * np.sinc(apart / _LOBES)
    taps /= taps.sum(2, keepdims=True)
    columns, rows = nodes[:, 0].clip(0, shape[1] - 1), nodes[:, 1].clip(0, shape[0] - 1)
    index = rows[:, :, None] * shape[1] + columns[:, None]
    values = taps[:, 1, :, None] * taps[:, 0, None]
    owners = np.repeat(np.arange(len(grid)), index[0].size)
    return sparse.csr_array(
        (values.ravel(), (owners, index.ravel())), (len(grid), shape[0] * shape[1])
    )


def _shift(x: float, y: float) -> Array:
    """To coordinates that start at x, y."""
    return np.array([[1, 0, -x], [0, 1, -y], [0, 0, 1]], float)

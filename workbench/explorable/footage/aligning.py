"""Moving each frame's pixels to where the sharp estimate, which has no aliasing, puts them."""

from collections.abc import Sequence

import numpy as np

from explorable.footage import warps
from explorable.footage.views import Canvas, View, Weights, smooth
from explorable.footage.warps import Points

_AFFINE = np.tile([0.3, 0.03, 0.03], 2)
"""The expected error of the tracked warp in pixels: its shift, and its growth to the edge."""
_LOCAL = 0.06
"""The expected local departure from it in one round, where the subject is not a plane."""
_REACH = 5.0
_LONGEST = 0.5


def align(
    canvas: Canvas, views: Sequence[View], blurred: list[Weights], precisions: Sequence[Weights]
) -> None:
    """One Gauss-Newton step for every view but the first, the reference frame's."""
    planes = (image[:, 0].reshape(canvas.shape) for image in blurred)
    slopes = [
        np.dstack([np.gradient(p, axis=a) for a in (1, 0)]).reshape(-1, 2) * canvas.scale
        for p in planes
    ]
    steps = []
    for view, precision in zip(views, precisions, strict=True):
        residual = (view.lit[0] - view.read(blurred)[0]).ravel()
        gradient, basis = (view.reader @ slopes[view.blur]).T, _basis(canvas, view.points)
        design = (gradient[:, None] * basis).reshape(6, -1)
        weighted = design * precision.ravel()
        terms = np.linalg.solve(weighted @ design.T + np.diag(_AFFINE**-2.0), weighted @ residual)
        local = _flow(gradient, residual - terms @ design, precision)
        steps.append((terms.reshape(2, 3), local))
    own_terms, own_local = steps[0]
    for view, (terms, local) in zip(views[1:], steps[1:], strict=True):
        # The reference frame stays where it is, so its own step goes to all the others, reversed.
        step = (terms - own_terms) @ _basis(canvas, view.points) + local.reshape(2, -1)
        step -= canvas.from_reference(own_local, view).reshape(2, -1)
        view.points = view.points + step.clip(-_LONGEST, _LONGEST)
        view.reader = canvas.reader(view.points)


def _basis(canvas: Canvas, points: Points) -> Weights:
    x, y = (points - warps.middle(canvas.window)) * 2 / max(canvas.window.shape)
    return np.stack([np.ones_like(x), x, y]).astype(np.float32)


def _flow(gradient: Weights, residual: Weights, precision: Weights) -> Weights:
    """Lucas and Kanade's local shifts, drawn to zero where the pixels say little."""
    gx, gy = gradient
    products = np.stack([gx * gx, gx * gy, gy * gy, gx * residual, gy * residual], dtype=np.float32)
    xx, xy, yy, x, y = smooth(products.reshape(5, *precision.shape) * precision, _REACH)
    xx, yy = (each + 1 / (_LOCAL * _REACH) ** 2 for each in (xx, yy))
    flow: Weights = np.stack([yy * x - xy * y, xx * y - xy * x]) / (xx * yy - xy * xy)
    return flow

"""Homographies. They act on x, y, 1, with the corner of the first pixel at 0, 0."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from explorable_audit.box import Box

Warp = NDArray[np.floating[Any]]
Points = NDArray[np.floating[Any]]
"""(2, N): x, then y."""


def of(stored: tuple[float, ...] | None) -> Warp:
    """A frame's warp as its record holds it."""
    return np.reshape(stored, (3, 3)) if stored else np.eye(3)


def shift(x: float, y: float) -> Warp:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def zoom(factor: float) -> Warp:
    return np.diag([factor, factor, 1.0])


def moved(warp: Warp, points: Points) -> Points:
    mapped = warp[:, :2] @ points + warp[:, 2:]
    return np.asarray(mapped[:2] / np.maximum(mapped[2:], 1e-6))


def corners(box: Box) -> Points:
    top, left, bottom, right = box
    return np.array([[left, right, right, left], [top, top, bottom, bottom]], np.float64)


def middle(box: Box) -> Points:
    return np.asarray(np.array([[box.left + box.right], [box.top + box.bottom]]) / 2)


def centres(box: Box) -> Points:
    """The middle of each pixel, row by row."""
    return np.mgrid[box.slices][::-1].reshape(2, -1) + 0.5


def around(points: Points, margin: int, limit: Box) -> Box:
    """The pixels of ``limit`` within ``margin`` of the box that holds ``points``."""
    (left, top), (right, bottom) = np.floor(points.min(1)), np.ceil(points.max(1))
    return Box(int(top), int(left), int(bottom), int(right)).grown(margin, limit)


def stretch(warp: Warp, box: Box) -> tuple[float, float]:
    """The least and the greatest magnification at the corners of ``box``; 0 where it folds."""
    quad = moved(warp, corners(box))
    across = (quad[:, [1, 1, 2, 2]] - quad[:, [0, 0, 3, 3]]) / box.shape[1]
    down = (quad[:, [3, 2, 2, 3]] - quad[:, [0, 1, 1, 0]]) / box.shape[0]
    local = np.stack([across.T, down.T], 2)
    if not np.isfinite(local).all() or (np.linalg.det(local) <= 0).any():
        return 0, np.inf
    values = np.linalg.svd(local, compute_uv=False)
    return float(values.min()), float(values.max())

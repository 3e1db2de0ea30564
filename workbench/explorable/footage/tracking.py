"""Finding a region again in the next frame, however far it has moved."""

import numpy as np
from scipy import ndimage
from skimage.feature import match_template

from explorable.footage import warps
from explorable.footage.registering import Patch, Plane, Registration, Template
from explorable.footage.warps import Points, Warp, moved, shift, zoom
from explorable_audit.box import Box

_SEARCHED_SIDE = 64
"""The region is reduced to about this many pixels a side for the search."""
_NEAR = 24
_SURE = 0.9
"""A likeness that ends the search."""
_CANDIDATES = 3


class Tracker:
    """Each frame is registered to the reference itself, so errors do not add up along the clip."""

    def __init__(self, reference: Plane, box: Box) -> None:
        self._template, self._box = Template(reference, box), box
        self._step = max(min(round(box.area**0.5 / _SEARCHED_SIDE), min(box.shape) // 8), 1)
        whole = Box.of(reference.shape)
        # A region that fills the frame is searched for by its middle, which has room to move.
        rim = [
            side // 6 * (3 * side > 2 * full)
            for side, full in zip(box.shape, whole.shape, strict=True)
        ]
        self._core = Box(
            box.top + rim[0], box.left + rim[1], box.bottom - rim[0], box.right - rim[1]
        )
        self._pattern = self._view(reference, np.eye(3), self._core)
        self.restart()

    def restart(self) -> None:
        """Go back to the reference frame, to track in the other direction."""
        self._warp: Warp = np.eye(3)
        self._speed, self._offset = np.zeros(2), 0

    def find(self, frame: Plane, offset: int) -> Registration | None:
        """The best match in the frame that lies ``offset`` frames from the reference."""
        elapsed = offset - self._offset
        guess = shift(*self._speed * elapsed) @ self._warp
        best, middle, tried = None, warps.middle(self._box), list[Points]()
        for reach in (max(_NEAR, max(self._box.shape) // 2), max(frame.shape)):
            for start in self._candidates(frame, guess, reach):
                place = moved(start, middle)
                if any(np.abs(place - other).max() <= self._step for other in tried):
                    continue
                tried.append(place)
                found = self._template.refine(frame, start)
                if found and (not best or _merit(found) > _merit(best) + 0.02):
                    best = found
                if best and _merit(best) > _SURE:
                    break
            if best and not best.fault:
                travel = moved(best.warp, middle) - moved(self._warp, middle)
                self._warp, self._speed, self._offset = best.warp, travel[:, 0] / elapsed, offset
                break
        return best

    def _candidates(self, frame: Plane, guess: Warp, reach: int) -> list[Warp]:
        """The peaks of correlation within ``reach`` of ``guess``. Of equals, the nearest leads."""
        step, core = self._step, self._core
        seen = moved(np.linalg.inv(guess), warps.corners(Box.of(frame.shape)))
        limit = Box(*(edge + reach * sign for edge, sign in zip(core, (-1, -1, 1, 1), strict=True)))
        window = warps.around(seen, min(core.shape) // 2, limit)
        if self._pattern is None or any(np.less(window.shape, core.shape)):
            return [guess]
        if (view := self._view(frame, guess, window)) is None:
            return [guess]
        scores = match_template(view, self._pattern)
        rows, columns = np.nonzero(scores == ndimage.maximum_filter(scores, 5))
        x, y = columns * step + window.left - core.left, rows * step + window.top - core.top
        merits = scores[rows, columns] - 0.1 * np.hypot(x, y) / reach
        peaks = [
            guess @ shift(x[n], y[n]) for n in np.argsort(-merits, kind="stable")[:_CANDIDATES]
        ]
        return [peaks[0], guess, *peaks[1:]]

    def _view(self, image: Plane, warp: Warp, box: Box) -> Plane | None:
        """``box`` of the reference as ``image`` shows it, reduced."""
        step, whole = self._step, Box.of(image.shape)
        window = warps.around(moved(warp, warps.corners(box)), 4 * step, whole)
        grid = Box.of((box.shape[0] // step, box.shape[1] // step))
        if min(*window.shape) < 2 * step or min(grid.shape) < 3:
            return None
        patch = Patch(image, window, step)
        to_patch = patch.from_image @ warp @ shift(box.left, box.top) @ zoom(step)
        x, y = moved(to_patch, warps.centres(grid)) - 0.5
        view = ndimage.map_coordinates(patch.values, (y, x), order=1, mode="nearest")
        plane: Plane = view.reshape(grid.shape).astype(np.float64) - view.mean()
        return plane


def _merit(found: Registration) -> float:
    return found.likeness - 2 * bool(found.fault)

"""Glyphs in a pose, as the camera records them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from explorable.verdicts.patterns import pose as P
from explorable.verdicts.patterns.observed import Observed
from explorable.verdicts.patterns.typeface import BACKDROP, BACKDROP_SPAN, BODY, CELL, Array

Indices = NDArray[np.intp]

_CLEAR = 0.62
"""How far above and below the middle of a text nothing else is printed, in character heights."""
_SIDE = 0.25
"""The same beside the ends of a text, in character widths."""
_WOBBLE = 0.008, 0.02
"""How far single characters stray in height of place, and in width, as shares of their size."""
_SKEWED_BLUR = 0.06


@dataclass(frozen=True)
class Glyphs:
    cells: Array
    """(form, row, column), with ink as 1."""
    span: tuple[float, float] = CELL[0] / BODY[0], CELL[1] / BODY[1]
    """A cell's height and width, in those of a character."""

    @cached_property
    def extents(self) -> Array:
        """How far each form's ink reaches to the left and to the right, in character widths."""
        inked, edges = self.cells.max(1) > 0.5, _edges(self.cells.shape[2], self.span[1])
        return np.stack([(-edges[:-1] * inked).max(1), (edges[1:] * inked).max(1)], 1)

    @cached_property
    def outlines(self) -> Array:
        """What a bolder stroke adds."""
        return np.asarray(ndimage.morphological_gradient(self.cells, (1, 3, 3)) / 4)


@dataclass(frozen=True)
class Patch:
    """The values that a fit is judged on, column by column."""

    observed: Observed
    index: Indices

    @cached_property
    def points(self) -> Array:
        return self.observed.points.reshape(-1, 2)[self.index]

    @cached_property
    def sizes(self) -> Array:
        """The extent of each value's block, in the region's coordinates."""
        return self.observed.pixel_size(self.points) * self.observed.block


class Drawing:
    def __init__(self, patch: Patch, glyphs: Glyphs, prior: P.Prior, pose: Array) -> None:
        self.patch, self.glyphs, self.prior, self.pose = patch, glyphs, prior, pose
        self.u, self.v = P.to_text(pose[P.WARP], patch.points)
        self.centres, pitch = P.slots(pose[prior.advances])
        self.pitch, self.width = float(pitch), float(pitch * np.exp(pose[P.FILL]))
        self.contrasts = pose[P.CONTRAST] * (1 + pose[prior.gains])
        self._optics = patch.observed.optics(pose[[P.BLUR_X, P.BLUR_Y]])
        length, height = np.exp([pose[P.LENGTH], pose[P.LENGTH] + pose[P.HEIGHT]])
        self._du, self._dv = (patch.sizes / (length, height)).T

        rows, columns = glyphs.cells.shape[1:]
        down = self._down(_edges(rows, glyphs.span[0]))
        edges = _edges(columns, glyphs.span[1] * self.width)
        self._cells: list[tuple[Indices, Array]] = []
        reach, level = self._optics.reach * self._du + edges[-1], np.abs(down).sum((0, 2)) > 1e-3
        for centre in self.centres:
            (near,) = np.nonzero((np.abs(self.u - centre) < reach) & level)
            weights = np.einsum("tpr,tpc->prc", down[:, near], self._along(centre + edges, near))
            self._cells.append((near, weights.reshape(len(near), rows * columns)))

    def inks(self, forms: list[Indices]) -> Array:
        """What each of the forms at each position adds to the values, as rows."""
        inks, start = np.zeros((sum(map(len, forms)), len(self.u)), np.float32), 0
        for chosen, (near, weights), contrast in zip(
            forms, self._cells, self.contrasts, strict=True
        ):
            cells = self._bold(chosen).reshape(len(chosen), -1) * np.float32(contrast)
            inks[start : start + len(chosen), near] = cells @ weights.T
            start += len(chosen)
        return inks

    def linearised(self, forms: list[Indices], shares: list[Array]) -> tuple[Array, Array]:
        """The values without any ink, and the derivatives of the values with a blend of forms.

        A row for each entry of the pose is followed by rows for slighter changes, scaled to their
        usual size: each character's height of place and width, and a diagonal blur.
        """
        pose, prior, count = self.pose, self.prior, len(self.centres)
        blends, outlines = (
            np.array(
                [
                    share @ each.reshape(len(each), -1)[chosen]
                    for chosen, share in zip(forms, shares, strict=True)
                ]
            ).reshape(count, *each.shape[1:])
            for each in (self.glyphs.cells, self.glyphs.outlines)
        )
        blends += np.float32(pose[P.BOLD]) * outlines
        steps = np.divide(self.glyphs.span, blends.shape[1:]) * (1, self.width)
        layers = np.stack([blends, outlines, *_slopes(blends, steps)], 1, dtype=np.float32)
        parts = np.zeros((layers.shape[1], count, len(self.u)))
        for place, (near, weights) in enumerate(self._cells):
            parts[:, place, near] = layers[place].reshape(len(parts), -1) @ weights.T
        unit, (bolder, *slopes) = parts[0], parts[1:] * self.contrasts[:, None]
        along, down = slopes[:2]
        total = np.sum(slopes, 1)
        surroundings = self._backdrop()
        backdrop = pose[prior.weights] @ surroundings[: len(prior.backdrop)]
        if len(prior.backdrop):
            total += pose[P.CONTRAST] * surroundings[len(prior.backdrop) :]

        rows = np.zeros((len(pose) + 2 * count + 1, len(self.u)))
        u, v = P.to_text(pose[P.WARP] + 1e-6 * np.eye(8), self.patch.points)
        rows[P.WARP] = (total[0] * (u - self.u) + total[1] * (v - self.v)) * 1e6
        wider = along * (self.centres[:, None] - self.u)
        rows[P.FILL], rows[P.BOLD] = wider.sum(0), bolder.sum(0)
        rows[P.BLUR_X], rows[P.BLUR_Y] = total[2] * self._du**2 / 2, total[3] * self._dv**2 / 2
        rows[P.CONTRAST], rows[P.PAPER] = (1 + pose[prior.gains]) @ unit + backdrop, 1
        moved = P.slots(pose[prior.advances] + 1e-6 * np.eye(count - 1))[0] - self.centres
        rows[prior.advances] = -1e6 * moved @ along - self.pitch * rows[P.FILL]
        rows[prior.gains] = pose[P.CONTRAST] * unit
        rows[prior.weights] = pose[P.CONTRAST] * surroundings[: len(prior.backdrop)]
        rows[len(pose) : -1] = np.concatenate([_WOBBLE[0] * down, _WOBBLE[1] * wider])
        # Further blur along both axes may well be a streak at a slant.
        skew = _SKEWED_BLUR + 0.7 * np.sqrt(pose[[P.BLUR_X, P.BLUR_Y]].clip(0).prod())
        rows[-1] = skew * total[4] * self._du * self._dv
        return pose[P.PAPER] + pose[P.CONTRAST] * backdrop, rows

    def cover(self, forms: list[Indices], shares: list[Array]) -> Array:
        """How much of each value comes from the space of each character, (position, value)."""
        half = max(self.pitch, self.width * 1.1) / 2
        left, right = self.centres - half, self.centres + half
        # A narrow character at either end may stand close to the plate's edge.
        first, last = (shares[end] @ self.glyphs.extents[forms[end], end] for end in (0, -1))
        left[0] = self.centres[0] - min(half, (first + _SIDE) * self.width)
        right[-1] = self.centres[-1] + min(half, (last + _SIDE) * self.width)
        touching = left[1:] - right[:-1] < 0.15 * self.pitch
        middles = (self.centres[1:] + self.centres[:-1]) / 2
        left[1:], right[:-1] = np.where(touching, middles, [left[1:], right[:-1]])
        along = self._along(np.stack([left, right], 1).ravel())[..., ::2]
        down = self._down(_edges(1, 2 * _CLEAR))[..., 0]
        return np.asarray(np.einsum("tp,tpn->np", down, along).clip(0, 1))

    def _bold(self, forms: Indices) -> Array:
        cells = self.glyphs.outlines[forms]
        cells *= np.float32(self.pose[P.BOLD])
        cells += self.glyphs.cells[forms]
        return cells

    def _backdrop(self) -> Array:
        """Each layer of the backdrop, then the slopes of their weighted sum."""
        layers = self.prior.backdrop
        if not len(layers):
            return np.zeros((0, len(self.u)))
        whole = np.tensordot(self.pose[self.prior.weights], layers, 1)[None]
        slopes = _slopes(whole, np.divide(BACKDROP_SPAN, BACKDROP))
        layers = np.concatenate([layers, *slopes], dtype=np.float32)
        rows, columns = map(_edges, BACKDROP, BACKDROP_SPAN)
        rows[[0, -1]] = columns[[0, -1]] = -1e3, 1e3
        down = self._down(rows)
        (seen,) = np.nonzero(np.abs(down).max((0, 1)) > 1e-3)
        strips = self._along(columns) @ layers[:, seen].reshape(-1, BACKDROP[1]).T
        strips = strips.reshape(*strips.shape[:2], len(layers), -1)
        return np.asarray((strips @ down[..., seen, None]).sum((0, 3)).T)

    def _along(self, edges: Array, near: Indices | slice = slice(None)) -> Array:
        return self._optics.weights(0, _offsets(edges, self.u[near], self._du[near]))

    def _down(self, edges: Array) -> Array:
        return self._optics.weights(1, _offsets(edges, self.v, self._dv))


def _offsets(edges: Array, places: Array, sizes: Array) -> Array:
    single = np.float32
    return (edges.astype(single) - places.astype(single)[:, None]) / sizes.astype(single)[:, None]


def _edges(count: int, span: float) -> Array:
    return (np.arange(count + 1) / count - 0.5) * span


def _slopes(images: Array, steps: Array) -> list[Array]:
    """Derivatives by u, v, uu, vv and uv."""
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1)), "edge")
    left, right = padded[:, :, :-2], padded[:, :, 2:]
    above, below = padded[:, :-2, 1:-1], padded[:, 2:, 1:-1]
    along = (right - left) / (2 * steps[1])
    return [
        along[:, 1:-1],
        (below - above) / (2 * steps[0]),
        ((right + left)[:, 1:-1] - 2 * images) / steps[1] ** 2,
        (below + above - 2 * images) / steps[0] ** 2,
        (along[:, 2:] - along[:, :-2]) / (2 * steps[0]),
    ]

"""Lesions of one description, on a grid of places, sizes and contrasts, fitted in their clutter."""

import math
from functools import cached_property

import numpy as np

from explorable.camera.kernels import FWHM
from explorable.tools.selection import Point
from explorable.tools.shapes import Shape
from explorable.verdicts.medical.clutter import Clutter, Single, surprise
from explorable.verdicts.medical.slices import Array, Slice

SIZES = (1, 0.8, 1.2)
"""The multiples of the diameter that count as the lesion described."""
_CELLS = 5
"""Pixels are averaged into cells for as long as the lesion stays this many cells across."""
_ADJUSTED_FROM = 4
"""From this many cells across, a real lesion's edge can miss that of every outline on the grid."""
_ADJUSTMENT = np.diag([0.06, 0.06, 0.1, 0.2, 0.2, 0])[:5]
"""The first steps from the best of them: in place and size as shares of the diameter, then in stretch."""
_EDGE = (0.15, 0.05)
"""The blur given to a lesion's edge: this share of a cell, or of its diameter if that is more."""
_TURNS = np.exp(1j * np.pi / 3 * np.arange(6))
_PLACES = np.concatenate([[0], 0.45 * _TURNS, 0.85 * _TURNS * np.exp(1j * np.pi / 6)])
CONTRASTS = np.sinh(np.r_[0:8:49j, 8.5:13:10j]).astype(np.float32)
"""In units of the standard error that Gaussian noise would leave."""


def tolerance(slice: Slice, diameter: float) -> float:
    """How far from the place given a lesion's middle may lie, in millimetres."""
    return slice.pixel / 2 + diameter / 8


class Fit:
    """One place in a slice, and lesions of one description fitted there.

    ``sign`` is their contrast's.
    """

    def __init__(
        self,
        slice: Slice,
        centre: Point,
        diameter: float,
        sign: float,
        shape: Shape = "disc",
        stretch: tuple[float, float] = (0, 0),
    ) -> None:
        self.slice, self.sign, self._shape = slice, math.copysign(1, sign), shape
        self._description = centre, diameter, sign, shape, stretch
        length, slack = diameter * math.exp(math.hypot(*stretch) / 2), tolerance(slice, diameter)
        self.clutter = Clutter(slice, centre, length, _CELLS * length / diameter)
        self.window = self.clutter.window
        places = complex(*centre) + slack * _PLACES
        edge = max(
            _EDGE[0] * min(self.window.cell), _EDGE[1] * diameter, slice.scanner_blurs[0] / FWHM
        )
        self.outlines = np.array(
            [[p.real, p.imag, size * diameter, *stretch, edge] for size in SIZES for p in places]
        )
        self._adjustable = diameter >= _ADJUSTED_FROM * min(self.window.cell)

    def _patterns_of(self, outlines: Array) -> Single:
        return self.clutter.patterns(self.window.seen(outlines, self._shape))

    @cached_property
    def _patterns(self) -> Single:
        return self._patterns_of(self.outlines)

    @cached_property
    def _standard(self) -> tuple[Single, Single]:
        """The evidence as standardised differences, and the factors that made them so."""
        differences, factor = self.clutter.standardised(self.window.values[None])
        return (differences * factor)[0], factor[0]

    @cached_property
    def _unit(self) -> float:
        """The standard error that Gaussian noise would leave in the contrast."""
        return 1 / float(np.linalg.norm(self._patterns[0] * self._standard[1]))

    def _left(self, contrasts: Array, patterns: Single) -> Single:
        """The surprise that each contrast leaves with each pattern, beyond that of no lesion."""
        evidence, factor = self._standard
        amounts = (self.sign * contrasts).astype(np.float32)[:, None, None]
        return surprise(evidence - amounts * (patterns * factor)) - surprise(evidence.copy())

    @cached_property
    def _profile(self) -> tuple[Array, Single]:
        """Contrasts, of the lesion's sign and against it, and what they leave with each outline."""
        contrasts = np.concatenate([-CONTRASTS[:0:-1], CONTRASTS]).astype(float) * self._unit
        return contrasts, self._left(contrasts, self._patterns)

    @property
    def gain(self) -> float:
        """The log likelihood ratio of `best`."""
        return -float(self._profile[1].min())

    @cached_property
    def best(self) -> tuple[Array, float]:
        """The outline and contrast, of either sign, that fit best."""
        contrasts, left = self._profile
        level, outline = np.unravel_index(left.argmin(), left.shape)
        return self.outlines[outline], self.sign * float(contrasts[level])

    @cached_property
    def contrast(self) -> float:
        """The contrast, of either sign, that fits best at the diameter given."""
        contrasts, left = self._profile
        nominal = left[:, : len(_PLACES)]
        level, place = np.unravel_index(nominal.argmin(), nominal.shape)
        below, above = contrasts.take([level - 1, level + 1], mode="clip")
        finer = np.linspace(below, above, 33)
        return self.sign * float(finer[self._left(finer, self._patterns[[place]]).argmin()])

    @cached_property
    def _adjusted(self) -> Single:
        """The patterns of ovals that fit better than the grid's best, a few steps from it."""
        (contrasts, left), diameter = self._profile, self.outlines[0, 2]
        left = np.where(contrasts[:, None] > 0, left, np.inf)
        level, index = np.unravel_index(left.argmin(), left.shape)
        outline, near, kept = self.outlines[index], contrasts[level] * np.array([0.8, 1, 1.3]), []
        sizes = min(SIZES) * diameter, max(SIZES) * diameter
        for share in (1, 0.6):
            steps = share * _ADJUSTMENT * [diameter, diameter, diameter, 1, 1, 1]
            outlines = outline + np.vstack([0 * outline, steps, -steps])
            outlines[:, 2] = outlines[:, 2].clip(*sizes)
            tried = self._patterns_of(outlines)
            cost = self._left(near, tried).min(0)
            up, down = cost[1:].reshape(2, -1)
            outline = outline + (np.sign(down - up) * (np.minimum(up, down) < cost[0])) @ steps
            outline[2] = outline[2].clip(*sizes)
            kept.append(tried[cost.argmin()])
        return np.vstack([*kept, self._patterns_of(outline[None])])

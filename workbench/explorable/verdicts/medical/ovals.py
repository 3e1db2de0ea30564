"""The posterior over even ovals near one disc, in its clutter."""

import math
from typing import TypeVar

import numpy as np

from explorable.tools.selection import Point
from explorable.verdicts.medical.clutter import Clutter, Single, surprise
from explorable.verdicts.medical.fits import Fit
from explorable.verdicts.medical.slices import Array, Slice

Length = TypeVar("Length", float, Array)
_CELLS = 8
_ROOM = 1.35
"""How much larger than the disc a finding is given room to be."""
_WALKERS = 96
_WARMING, _SETTLING, _KEPT = 24, 8, 8
"""Sweeps of the population. Only a finding far above the noise needs all of the first."""
_WEIGHT = 0.8
"""Neighbouring differences share pixels, so their likelihood counts for less than in full."""
_CURVATURE = 1 / 6
"""The likelihood's curvature in the contrast, over that of the weighted squares that fit it."""
_MISFIT = 0.015
"""The share of its contrast by which a finding is no even oval, however low the noise."""
_STRETCH = 0.17
"""The prior's standard deviation for each number of an oval's stretch."""
_EDGE_MM = 0.4
_SMALL, _SMALLEST = 1.5, 0.5
"""In evidence pixels: the prior, even in the log of the diameter, fades from one to the other."""


def aim(slice: Slice, diameter: Length) -> Length:
    """The standard deviation of a click about a finding's middle."""
    return 0.35 * slice.pixel + 0.12 * diameter


class Ovals:
    """A state is an outline with the log of its diameter, and an edge of either sign."""

    def __init__(self, fit: Fit, at: Point) -> None:
        slice = fit.slice
        self._slice, self._at, (self._first, contrast) = slice, at, fit.best
        x, y, diameter = self._first[:3].tolist()
        self._sign, self._aim = math.copysign(1, contrast), aim(slice, diameter)
        roomy = Clutter(slice, (x, y), _ROOM * diameter, _ROOM * _CELLS)
        self._clutter = roomy if roomy.usable else fit.clutter
        window = self._clutter.window
        differences, factor = self._clutter.standardised(window.values[None])
        self._factor: Single = np.reciprocal(np.hypot(1 / factor, np.float32(_MISFIT * contrast)))
        self.box, self._evidence = window.box, differences * self._factor
        self._edge = _EDGE_MM + 0.01 * diameter
        self._widest = math.log(_ROOM * diameter + 2 * max(window.cell))
        self._amount = abs(contrast) * float(np.linalg.norm(self._patterns(self._first[None])))

    def sample(self, random: np.random.Generator) -> Array:
        """Outlines, with a contrast as their last column.

        A population is annealed from around the disc, and moved by differential evolution.

        References
        ----------
        C. ter Braak, "A Markov chain Monte Carlo version of the genetic algorithm Differential
        Evolution", Statistics and Computing 16, 2006.
        """
        walkers, heat, warmed = self._judged(self._start(random), random), 0.0, 0
        kept: list[Array] = []
        while len(kept) < warmed + _SETTLING + _KEPT:
            if heat < 1:
                warmed += 1
                cost = walkers[:, -1] - walkers[:, -1].min()
                rise = 1 - heat if warmed > _WARMING else _affordable(cost, 1 - heat)
                weights = np.cumsum(np.exp(-rise * cost))
                ticks = (np.arange(_WALKERS) + 0.5) / _WALKERS * weights[-1]
                walkers, heat = walkers[np.searchsorted(weights, ticks)], heat + rise
            states = walkers[:, :6]
            steps = random.permutation(states) - random.permutation(states)
            steps += 0.2 * states.std(0) * random.standard_normal(states.shape)
            tried = self._judged(states + random.uniform(0.2, 0.8, (_WALKERS, 1)) * steps, random)
            moved = (tried - walkers)[:, -2:] @ [1, heat] < random.exponential(size=_WALKERS)
            walkers = np.where(moved[:, None], tried, walkers)
            kept.append(_outlines(walkers[:, :7]))
        return np.vstack(kept[-_KEPT:])

    def _start(self, random: np.random.Generator) -> Array:
        x, y, diameter = self._first[:3]
        size = min(0.12 + 0.3 * self._slice.pixel / diameter, 0.5)
        spread = [self._aim / 2, self._aim / 2, size, _STRETCH, _STRETCH, self._edge]
        return random.normal([x, y, math.log(diameter), 0, 0, 0], spread, (_WALKERS, 6))

    def _judged(self, states: Array, random: np.random.Generator) -> Array:
        """Each state, a contrast drawn for it, and minus the log of its prior and its likelihood."""
        patterns = self._patterns(_outlines(states))
        norms = np.linalg.norm(patterns, axis=1, keepdims=True) + np.float32(1e-12)
        patterns *= self._sign / norms
        amount = np.full_like(norms, self._amount)
        products, squares = patterns * self._evidence, np.square(patterns)
        for _ in range(3):
            weights = 1 / (1 + np.square(self._evidence - amount * patterns))
            precision = np.einsum("ij,ij->i", weights, squares)[:, None] + np.float32(1e-12)
            amount = (np.einsum("ij,ij->i", weights, products)[:, None] / precision).clip(0)
        cost = _WEIGHT * surprise(self._evidence - amount * patterns)
        self._amount = float(amount[cost.argmin(), 0]) or self._amount
        drawn = random.normal(amount, (_WEIGHT * _CURVATURE * precision) ** -0.5)
        contrasts = self._sign * np.abs(drawn) / norms
        return np.column_stack([states, contrasts, self._prior(states), cost])

    def _prior(self, states: Array) -> Array:
        x, y, size, along, diagonal, edge = states.T
        squares = (np.hypot(x - self._at[0], y - self._at[1]) / self._aim) ** 2
        squares += (along**2 + diagonal**2) / _STRETCH**2 + (edge / self._edge) ** 2
        fineness = self._slice.pixel / np.exp(size)
        small = np.log1p((_SMALL * fineness) ** 3) + (_SMALLEST * fineness) ** 4
        prior: Array = squares / 2 + small + (20 * (size - self._widest).clip(0)) ** 2
        return prior

    def _patterns(self, outlines: Array) -> Single:
        return self._clutter.patterns(self._clutter.window.seen(outlines)) * self._factor


def _affordable(cost: Array, most: float) -> float:
    """The largest rise in inverse temperature that leaves about half the population its say."""
    rises = most * 0.7 ** np.arange(24)
    weights = np.exp(-rises[:, None] * cost)
    enough = weights.sum(1) ** 2 > 0.4 * len(cost) * np.square(weights).sum(1)
    return float(rises[enough.argmax() if enough.any() else -1])


def _outlines(states: Array) -> Array:
    outlines = states.copy()
    outlines[:, 2], outlines[:, 5] = np.exp(states[:, 2]), np.abs(states[:, 5])
    return outlines

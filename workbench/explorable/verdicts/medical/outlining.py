"""The outlines that a finding could have: a sample of the posterior over ovals in its clutter."""

import math
from collections.abc import Generator as Steps
from dataclasses import dataclass

import numpy as np

from explorable.engine.outcome import Progress
from explorable.tools.selection import Point
from explorable.verdicts.medical.clutter import Clutter, Single, surprise
from explorable.verdicts.medical.detection import Site, tolerance
from explorable.verdicts.medical.slices import Array, Slice

_SCAN_STEP = 1.5
_CELLS = 8
_ROOM = 1.35
"""How much larger than the scan's best disc a finding is given room to be."""
_WALKERS = 96
_WARMING = 9
_SETTLING = 7
_KEPT = 8
_WEIGHT = 1.0
_STRETCH = 0.17
"""The prior's standard deviation for each number of an oval's stretch."""
_EDGE_MM = 0.45
_SMALLEST = 0.7
"""The prior fades out below this diameter, in evidence pixels."""


@dataclass(frozen=True)
class Outlines:
    outlines: Array
    """As `draw` takes them."""
    contrasts: Array
    clutter: Clutter


def scan(slice: Slice, at: Point, smallest: float, largest: float) -> Site | None:
    """Of the sizes in a range, the one whose disc explains most at ``at``."""
    count = max(round(math.log(largest / smallest, _SCAN_STEP)), 1)
    diameters = np.geomspace(smallest, largest, 2 * count + 1)[1::2]
    sites = [site for d in diameters if (site := Site(slice, at, float(d), 1)).clutter.usable]
    return max(sites, key=lambda site: site.gain, default=None)


def sample(site: Site, at: Point, random: np.random.Generator) -> Steps[Progress, None, Outlines]:
    """Anneal a population from around the site's best disc, then move it by differential evolution.

    References
    ----------
    C. ter Braak, "A Markov chain Monte Carlo version of the genetic algorithm Differential
    Evolution", Statistics and Computing 16, 2006.
    """
    posterior = _Posterior(site, at)
    states = posterior.start(random)
    prior, (cost, contrasts) = posterior.prior(states), posterior.cost(states, random)
    heat, kept, sweeps = 0.0, [], _WARMING + _SETTLING + _KEPT
    for sweep in range(sweeps):
        yield Progress(sweep / sweeps)
        if heat < 1:
            rise = 1 - heat if sweep >= _WARMING else _affordable(cost, 1 - heat)
            weights = np.cumsum(np.exp(-rise * (cost - cost.min())))
            ticks = (np.arange(_WALKERS) + 0.5) / _WALKERS * weights[-1]
            chosen, heat = np.searchsorted(weights, ticks), heat + rise
            states, prior, cost, contrasts = (a[chosen] for a in (states, prior, cost, contrasts))
        steps = states[random.permutation(_WALKERS)] - states[random.permutation(_WALKERS)]
        steps += 0.2 * states.std(0) * random.standard_normal(states.shape)
        tried = states + random.uniform(0.2, 0.8, (_WALKERS, 1)) * steps
        new_prior, (new_cost, new_contrasts) = posterior.prior(tried), posterior.cost(tried, random)
        moved = new_prior - prior + heat * (new_cost - cost) < random.exponential(size=_WALKERS)
        states = np.where(moved[:, None], tried, states)
        prior, cost = np.where(moved, new_prior, prior), np.where(moved, new_cost, cost)
        contrasts = np.where(moved, new_contrasts, contrasts)
        kept.append(np.column_stack([_outlines(states), contrasts]))
    drawn = np.vstack(kept[-_KEPT:])
    return Outlines(drawn[:, :-1], drawn[:, -1], posterior.clutter)


def _affordable(cost: Array, most: float) -> float:
    """The largest rise in inverse temperature that leaves about half the population its say."""
    rises = most * 0.7 ** np.arange(24)
    weights = np.exp(-rises[:, None] * (cost - cost.min()))
    enough = weights.sum(1) ** 2 > 0.4 * len(cost) * np.square(weights).sum(1)
    return float(rises[enough.argmax() if enough.any() else -1])


def _outlines(states: Array) -> Array:
    """A state has the log of the diameter, and an edge of either sign."""
    outlines = states.copy()
    outlines[:, 2], outlines[:, 5] = np.exp(states[:, 2]), np.abs(states[:, 5])
    return outlines


class _Posterior:
    """Minus the log of the prior and of the likelihood, with the contrast integrated out."""

    def __init__(self, site: Site, at: Point) -> None:
        self._slice, self._at, (self._first, contrast) = site.slice, at, site.best
        x, y, diameter = self._first[:3]
        self._sign = math.copysign(1, contrast)
        self.clutter = Clutter(site.slice, (x, y), _ROOM * diameter, _ROOM * _CELLS)
        if not self.clutter.usable:
            self.clutter = site.clutter
        differences, self._factor = self.clutter.standardised(self.clutter.window.values[None])
        self._evidence: Single = differences * self._factor
        self._edge = _EDGE_MM + 0.01 * diameter
        self._widest = math.log(_ROOM * diameter + 3 * max(self.clutter.window.cell))
        self._mass = abs(contrast) * float(np.linalg.norm(self._patterns(self._first[None])))

    def start(self, random: np.random.Generator) -> Array:
        x, y, diameter = self._first[:3]
        near = 0.5 * tolerance(self._slice, diameter)
        spread = [
            near,
            near,
            0.12 + 0.3 * self._slice.pixel / diameter,
            *[_STRETCH] * 2,
            self._edge,
        ]
        return random.normal([x, y, math.log(diameter), 0, 0, 0], spread, (_WALKERS, 6))

    def prior(self, states: Array) -> Array:
        x, y, size, along, diagonal, edge = states.T
        diameter, miss = np.exp(size), np.hypot(x - self._at[0], y - self._at[1])
        squares = (miss / (self._slice.pixel / 2 + self._first[2] / 4)) ** 2
        squares += (along**2 + diagonal**2) / _STRETCH**2 + (edge / self._edge) ** 2
        small = (_SMALLEST * self._slice.pixel / diameter) ** 4
        prior: Array = squares / 2 + small + (20 * (size - self._widest).clip(0)) ** 2
        return prior

    def cost(self, states: Array, random: np.random.Generator) -> tuple[Array, Array]:
        """Also a contrast for each state, drawn from its own posterior."""
        patterns = self._patterns(_outlines(states))
        norms = np.linalg.norm(patterns, axis=1, keepdims=True) + np.float32(1e-12)
        patterns *= self._sign / norms
        contrast = np.full_like(norms, self._mass)
        products, squares = patterns * self._evidence, np.square(patterns)
        for _ in range(3):
            weights = 1 / (1 + np.square(self._evidence - contrast * patterns))
            precision = np.einsum("ij,ij->i", weights, squares)[:, None]
            contrast = (np.einsum("ij,ij->i", weights, products)[:, None] / precision).clip(0)
        cost = _WEIGHT * surprise(self._evidence - contrast * patterns).astype(np.float64)
        error = (_WEIGHT * precision / 6) ** -0.5
        drawn = np.abs(contrast + error * random.standard_normal(norms.shape)) / norms
        return cost, self._sign * drawn[:, 0]

    def _patterns(self, outlines: Array) -> Single:
        return self.clutter.patterns(self.clutter.window.seen(outlines)) * self._factor

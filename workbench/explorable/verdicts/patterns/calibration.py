"""From a fit to costs that real plates bear out, and the cost beyond which a rival is excluded."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, log
from typing import Self

import numpy as np

from explorable.verdicts.patterns import pose as P
from explorable.verdicts.patterns.discrepancy import COARSE, FINE
from explorable.verdicts.patterns.drawing import Indices
from explorable.verdicts.patterns.fitting import Fit, Fitter
from explorable.verdicts.patterns.rivals import Rivals, stepwise
from explorable.verdicts.patterns.typeface import Array

# These were chosen on the development half of the benchmark's plates.
_TEMPER = 1.9
_POSE_TEMPER = 2.2
"""How much further the costs of poses are divided."""
_FLAWED = 0.12
"""Flaws of this share of the ink's contrast double the divisor."""
_EVEN, _PER_UNEVENNESS = 0.6, 6.0
_SLIGHT_BLUR, _PER_BLUR = 0.35, 4.0
_TAIL = 12.0
"""Beyond this, a cost grows only with its logarithm."""
_FLOOR = 1.1
_USUAL_MISFIT = 1.5
_SIMULATED_FREEDOM = 8
_TRIALS_BEYOND = 8
"""How many simulated truths should lie beyond the threshold."""


@dataclass(frozen=True)
class Table:
    """One pose, with each character in its best form."""

    cost: float
    steps: list[Array]
    forms: list[Indices]
    divisors: list[Array]
    """Of the costs of the characters at each position."""
    misfits: Array
    """The variance of the residual under each character, over what is usual in this text."""
    inks: list[Array]
    """Whitened, so that noise has a variance of 1."""

    @classmethod
    def of(
        cls, fitter: Fitter, fit: Fit, owners: Sequence[Indices], doubts: Array, caution: float
    ) -> Self:
        """``owners`` gives, at each position, the number of each form's character."""
        assert fit.choice
        # A small residual shows that a codec has rounded detail away, not that little was lost.
        scale = max(fit.scale, 1)
        single, pairs = fit.choice.chain(fit.shares, scale)
        steps = [step[None] for step in stepwise(single, pairs)]
        kept, shared = [], []
        for costs, owner in zip(Rivals((), np.zeros(1), steps).by_position(), owners, strict=True):
            order = np.lexsort((costs, owner))
            kept.append(order[np.unique(owner[order], return_index=True)[1]])
            # A character is as likely as all of its forms together.
            shared.append(np.log(np.bincount(owner, np.exp(costs[kept[-1]][owner] - costs))))
        single = [
            terms[best] - more for terms, best, more in zip(single, kept, shared, strict=True)
        ]
        pairs = [terms[np.ix_(*kept[n : n + 2])] for n, terms in enumerate(pairs)]
        forms = [every[best] for every, best in zip(fit.forms, kept, strict=True)]
        cover = fitter.draw(fit.pose).cover(fit.forms, fit.shares)
        squares = fit.choice.residual(fit.shares)[: cover.shape[1]] ** 2 / fit.scale
        misfits = (cover @ squares + 4) / (cover.sum(1) + 4)
        misfits /= min(_USUAL_MISFIT * np.median(misfits), 1)
        return cls(
            fit.cost,
            stepwise(single, pairs),
            forms,
            [
                caution * max(misfit, 1) * (1 + doubts[chosen] ** 2)
                for misfit, chosen in zip(misfits, forms, strict=True)
            ],
            misfits,
            [ink[best] / scale**0.5 for ink, best in zip(fit.choice.inks, kept, strict=True)],
        )

    def tempered(self, steps: Sequence[Array]) -> list[Array]:
        return list(map(_tempered, steps, self.divisors))


def caution_for(fit: Fit, evenness: float) -> float:
    """What Gaussian costs are divided by. It grows with each sign that the fit has lost its way."""
    return (
        _TEMPER
        * (1 + (fit.spread(FINE, COARSE) / _FLAWED) ** 2)
        * (1 + _PER_UNEVENNESS * max(_EVEN - evenness, 0))
        * (1 + _PER_BLUR * max(P.further_blur(fit.pose) - _SLIGHT_BLUR, 0))
    )


def rivals_of(slots: tuple[str, ...], tables: Sequence[Table], caution: float) -> Rivals:
    costs = np.array([table.cost for table in tables])
    poses = _tempered(costs - costs.min(), _POSE_TEMPER * caution)
    steps = zip(*(table.tempered(table.steps) for table in tables), strict=True)
    return Rivals(slots, poses, [np.array(each) for each in steps])


def _tempered(costs: Array, divisor: Array | float) -> Array:
    """Gaussian costs, given the heavy tails that dirt, bolts and other dies call for."""
    return np.asarray(_TAIL * np.log1p(costs / (_TAIL * divisor)))


def threshold(table: Table, level: float, random: np.random.Generator) -> float:
    """The cost that the truth passes in a share ``level`` of simulated cases like this one.

    Each is a random string in the fitted pose, with the fitted noise and flaws at a random
    strength. Where characters are so clear that no simulated truth loses, Markov's bound on a
    likelihood ratio takes over.
    """
    trials = max(ceil(_TRIALS_BEYOND / level), 200)
    inks = np.concatenate(table.inks)
    gram = (inks @ inks.T).astype(float)
    root = np.linalg.cholesky(gram + 1e-5 * (gram.diagonal().max() + 1) * np.eye(len(gram)))
    gram, root = gram.astype(np.float32), root.astype(np.float32)
    ends = np.cumsum([0, *map(len, table.inks)])
    costs = [
        _simulated(table, gram, root, ends, min(trials, 800), random) for _ in range(0, trials, 800)
    ]
    return max(float(np.quantile(np.concatenate(costs), 1 - level)), _FLOOR * log(1 / level))


def _simulated(
    table: Table, gram: Array, root: Array, ends: Indices, trials: int, random: np.random.Generator
) -> Array:
    spans = list(map(slice, ends, ends[1:]))
    truths = random.integers(np.diff(ends), size=(trials, len(spans)))
    strength = np.sqrt(_SIMULATED_FREEDOM / random.chisquare(_SIMULATED_FREEDOM, (trials, 1)))
    seen = random.standard_normal((trials, len(gram)), np.float32) @ root.T * strength.astype("f4")
    single = []
    for place, span in enumerate(spans):
        nearby = (truths + ends[:-1])[:, max(place - 1, 0) : place + 2]
        single.append(gram.diagonal()[span] / 2 - seen[:, span] - gram[nearby, span].sum(1))
    pairs = [gram[spans[place], spans[place + 1]] for place in range(len(spans) - 1)]
    every, before, costs = np.arange(trials), np.zeros(trials, int), []
    for step, truth in zip(stepwise(single, pairs), truths.T, strict=True):
        costs.append(step[every, before])
        before = truth
    total: Array = np.sum(
        [step[every, truth] for step, truth in zip(table.tempered(costs), truths.T, strict=True)], 0
    )
    return total

"""A search's verdicts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from explorable.verdicts.patterns import pose as P
from explorable.verdicts.patterns.calibration import Table, rivals_of, threshold
from explorable.verdicts.patterns.discrepancy import NOISE
from explorable.verdicts.patterns.fitting import Fit, Fitter
from explorable.verdicts.patterns.rivals import Rivals
from explorable.verdicts.patterns.search import Search
from explorable.verdicts.patterns.typeface import STANDARD
from explorable_audit.findings import Verdict

_LEAST_GAIN = 3.0
_MOST_LEFT = 0.02
_MORE_BLUR = 0.25
"""A variance in pixels squared."""


@dataclass(frozen=True)
class Doubt:
    """Why a test is inconclusive."""

    kind: Literal["too little information", "the model does not fit"]
    reason: str


class Reading:
    def __init__(self, search: Search, level: float, seed: int = 0) -> None:
        self.search, self.fits, self.slots = search, list(search.fits), search.pattern.slots
        self.tables = [self._table(fit, self.slots) for fit in self.fits]
        self.rivals = rivals_of(self.slots, self.tables)
        random = np.random.default_rng(seed)
        self.threshold = threshold(self.tables[0], level, random)
        self.left, self.exact = self.rivals.count(self.threshold, random)

    def verdict(self, text: str, rivals: Rivals | None = None) -> Verdict:
        if self.doubt:
            return "inconclusive"
        return "excluded" if (rivals or self.rivals).cost(text) > self.threshold else "not excluded"

    @cached_property
    def gain(self) -> float:
        """How much better a text explains the region than clutter does, in nats a character."""
        return (self.search.fitter.discrepancy.blank_cost - self.fits[0].cost) / len(self.slots)

    @cached_property
    def doubt(self) -> Doubt | None:
        if self.gain < _LEAST_GAIN:
            return Doubt("too little information", "no text stands out from the noise")
        if self.left > max(_MOST_LEFT * self.search.pattern.size, 1):
            return Doubt("too little information", "the characters cannot be told apart")
        return None

    def strays(self) -> list[float]:
        """At each position, by how much some character outside the pattern beats all inside it."""
        search = self.search
        slots = tuple("".join(sorted({*slot, *STANDARD})) for slot in self.slots)
        fit = search.fitter.improve(
            self.fits[0], search.typeface.forms_of(slots), (1,), refit=False
        )
        costs = rivals_of(slots, [self._table(fit, slots)]).by_position()
        return [
            float(min(cost[wide.index(character)] for character in slot))
            for cost, wide, slot in zip(costs, slots, self.slots, strict=True)
        ]

    def alternatives(self) -> Iterator[Rivals]:
        """The rivals again, with the best pose fitted under other assumptions."""
        for fit in other_assumptions(self.search.fitter, self.fits[0]):
            table = replace(self._table(fit, self.slots), cost=self.tables[0].cost)
            yield rivals_of(self.slots, [table, *self.tables[1:]])

    def best_fit(self, text: str) -> Fit:
        """The pose that suits ``text``, with its characters' best forms."""
        place = int(self.rivals.costs(text).argmin())
        forms = [
            chosen[[slot.index(character)]]
            for chosen, slot, character in zip(
                self.tables[place].forms, self.slots, text, strict=True
            )
        ]
        return replace(self.fits[place], forms=forms, shares=[np.ones(1, np.float32)] * len(text))

    def _table(self, fit: Fit, slots: Sequence[str]) -> Table:
        typeface = self.search.typeface
        owners = [
            np.array([slot.index(character) for character in typeface.characters[forms]])
            for slot, forms in zip(slots, fit.forms, strict=True)
        ]
        doubts = np.array([form.doubt for form in typeface.forms], np.float32)
        return Table.of(self.search.fitter, fit, owners, doubts)


def other_assumptions(fitter: Fitter, fit: Fit) -> Iterator[Fit]:
    """``fit`` again with the declared camera's blur alone, with more blur, and other noise."""
    blurs = [P.BLUR_X, P.BLUR_Y]
    for blur in (np.zeros(2), fit.pose[blurs].clip(0) + _MORE_BLUR):
        pose = fit.pose.copy()
        pose[blurs] = blur
        yield fitter.improve(replace(fit, pose=pose), fit.forms, (1,), refit=False, held=blurs)
    for factor in (0.5, 2):
        variances = fit.variances.copy()
        variances[NOISE] *= factor**2
        other = fitter.improve(replace(fit, variances=variances), fit.forms, (1,), refit=False)
        yield replace(other, scale=max(other.scale, fit.scale))

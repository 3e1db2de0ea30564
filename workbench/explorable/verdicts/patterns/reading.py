"""A search's verdicts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from explorable.verdicts.patterns import pose as P
from explorable.verdicts.patterns.calibration import Table, caution_for, rivals_of, threshold
from explorable.verdicts.patterns.discrepancy import COARSE, FINE, GRAIN, NOISE
from explorable.verdicts.patterns.fitting import Fit, Fitter
from explorable.verdicts.patterns.rivals import Rivals
from explorable.verdicts.patterns.search import Search
from explorable.verdicts.patterns.typeface import STANDARD
from explorable_audit.findings import Verdict

_ANY_TEXT = 5.0
_LEAST_GAIN = 14.0, 40.0
_GAIN_PER_FLAW = 250.0
"""The gain that a verdict needs, between those bounds, for flaws as strong as the ink."""
_LEAST_EVENNESS = 0.22
_MOST_FLAWS = 0.22
_LEAST_PITCH = 2.1
_PITCH_PER_BLUR = 4.4
_CLEAR_PITCH = 3.6
_CLEAR_DETAIL = 1.5
"""From this pitch in pixels and these flaws for the noise, a poor fit is put down to the model."""
_STRAY = 1.2
_SUSPECT_MISFIT, _BAD_MISFIT = 2.5, 4.0
_MOST_LEFT, _FEW = 0.001, 100
_MORE_BLUR = 0.3
"""A Gaussian's sigma, in pixels."""
OTHER_ASSUMPTIONS = (
    f"the declared camera's blur alone; {_MORE_BLUR} pixels more blur than was fitted; "
    "two thirds of the noise; one and a half times the noise"
)


@dataclass(frozen=True)
class Doubt:
    """Why a test is inconclusive."""

    kind: Literal["too little information", "the model does not fit"]
    reason: str

    def __str__(self) -> str:
        return f"Inconclusive, {self.kind}: {self.reason}."


class Reading:
    def __init__(self, search: Search, level: float, seed: int = 0) -> None:
        self.search, self.fits, self.slots = search, list(search.fits), search.pattern.slots
        self._gains = search.fitter.gains(self.fits[0])
        self.gain = float(np.median(self._gains))
        """How much better the usual character explains its place than clutter does, in nats."""
        self._evenness = float(self._gains.min()) / max(self.gain, 1)
        self._caution = caution_for(self.fits[0], self._evenness)
        self.tables = [self._table(fit, self.slots) for fit in self.fits]
        self.rivals = rivals_of(self.slots, self.tables, self._caution)
        random = np.random.default_rng(seed)
        self.threshold = threshold(self.tables[0], level, random)
        self.left, self.exact = self.rivals.count(self.threshold, random)

    def verdict(self, text: str, rivals: Rivals | None = None) -> Verdict:
        if self.doubt:
            return "inconclusive"
        return "excluded" if (rivals or self.rivals).cost(text) > self.threshold else "not excluded"

    @cached_property
    def doubt(self) -> Doubt | None:
        best, size = self.fits[0], self.search.pattern.size
        flaws, noise = best.spread(FINE, COARSE), best.spread(NOISE, GRAIN)
        width = np.exp(best.pose[P.LENGTH]) * self.search.fitter.patch.observed.region.size[0]
        pitch = width * P.slots(best.pose[self.search.prior.advances])[1]
        small = Doubt("too little information", "characters this small cannot be made out here")
        least = min(pitch, width * np.exp(best.pose[P.HEIGHT]))
        if least < _LEAST_PITCH:
            return small
        blur = P.further_blur(best.pose) * self.search.fitter.patch.observed.block
        if self.gain > _ANY_TEXT and least < _PITCH_PER_BLUR * blur:
            return Doubt("too little information", "the characters are blurred into each other")
        if self.gain > _ANY_TEXT and (strays := self._strays()):
            return Doubt(
                "the model does not fit",
                f"the pattern seems wrong, since a character outside it fits position {strays[0]} "
                "far better",
            )
        if (
            self.gain > _ANY_TEXT
            and len(poor := np.flatnonzero(self.tables[0].misfits > _BAD_MISFIT)) > 1
        ):
            return Doubt(
                "the model does not fit",
                f"positions {', '.join(map(str, poor + 1))} fit far worse than the rest, so the "
                "pattern may be wrong there, or the characters hidden",
            )
        # A search that has lost its way is sure of a wrong text, but explains little with it.
        if self.gain < np.clip(_GAIN_PER_FLAW * flaws, *_LEAST_GAIN) or flaws > _MOST_FLAWS:
            if pitch < _CLEAR_PITCH:
                return small
            if flaws < _CLEAR_DETAIL * noise or not self.search.fitter.discrepancy.values.any():
                return Doubt("too little information", "no text stands out enough from the noise")
            if self.gain < _ANY_TEXT:
                return Doubt(
                    "the model does not fit", "the region shows no line of text like the pattern"
                )
            return Doubt(
                "the model does not fit",
                "the characters match poorly, so the typeface or the pattern's length may be wrong",
            )
        if self._evenness < _LEAST_EVENNESS:
            return Doubt(
                "the model does not fit",
                f"position {self._gains.argmin() + 1} shows no clear character, so one may be "
                "hidden, or the pattern's length or gaps may be wrong",
            )
        if self.left > max(_MOST_LEFT * size, min(size / 2, _FEW), 1):
            return Doubt("too little information", "the characters cannot be told apart")
        return None

    def _strays(self) -> list[int]:
        """The positions, from 1, where a character outside the pattern is far better than any in it."""
        search = self.search
        slots = tuple("".join(sorted({*slot, *STANDARD})) for slot in self.slots)
        fit, forms = self.fits[0], search.typeface.forms_of(slots)
        if self.tables[0].misfits.max() > _SUSPECT_MISFIT:
            # The flaws were fitted to hide the wrong character.
            for heats in ((3, 2), (1, 1)):
                fit = search.fitter.improve(fit, forms, heats)
        fit = search.fitter.improve(fit, forms, (1,), refit=False)
        costs = rivals_of(slots, [self._table(fit, slots)], self._caution).by_position()
        return [
            place
            for place, (cost, wide, slot) in enumerate(
                zip(costs, slots, self.slots, strict=True), 1
            )
            if cost[list(map(wide.index, slot))].min() > _STRAY * self.threshold
        ]

    def alternatives(self) -> Iterator[Rivals]:
        """The rivals again, with the best pose fitted under other assumptions."""
        for fit in other_assumptions(self.search.fitter, self.fits[0]):
            table = replace(self._table(fit, self.slots), cost=self.tables[0].cost)
            yield rivals_of(self.slots, [table, *self.tables[1:]], self._caution)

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
        return Table.of(self.search.fitter, fit, owners, doubts, self._caution)


def other_assumptions(fitter: Fitter, fit: Fit) -> Iterator[Fit]:
    """``fit`` again with the declared camera's blur alone, with more blur, and other noise."""
    blurs = [P.BLUR_X, P.BLUR_Y]
    for blur in (np.zeros(2), fit.pose[blurs].clip(0) + _MORE_BLUR**2):
        pose = fit.pose.copy()
        pose[blurs] = blur
        yield fitter.improve(replace(fit, pose=pose), fit.forms, (1,), refit=False, held=blurs)
    for factor in (1 / 1.5, 1.5):
        variances = fit.variances.copy()
        variances[[NOISE, GRAIN]] *= factor**2
        other = fitter.improve(replace(fit, variances=variances), fit.forms, (1,), refit=False)
        yield replace(other, scale=max(other.scale, fit.scale))

"""A lesion at one place, present against absent, by likelihood ratios in its clutter."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from explorable.verdicts.medical.clutter import Single, surprise
from explorable.verdicts.medical.fits import CONTRASTS, Fit, tolerance
from explorable.verdicts.medical.slices import Array
from explorable_audit.findings import Verdict

LEVEL = 0.01
FAINTEST = 0.7
"""The least share of the contrast that does."""
_ADJUSTMENT_COST = 3.0
"""What the freedom to adjust an outline would add to the log likelihood ratio of clutter."""
_AGAINST_ABSENT, _AGAINST_PRESENT = (7.0, 2.0), (3.0, 1.5)
"""A bar is the first number, plus the second times the ratio that is usual in similar places."""
_RARE_AT_MOST = 11.0
"""Absent's bar also rises by the highest ratio there, up to this. Vessels in a clear lung are few and
strong, so the usual ratio does not show them. Any more would be out of a small lesion's reach."""
_ALONE = (2.0, 2.0, 5.0)
"""Those ratios where the image has no similar places."""
_TYPICAL = np.array(
    [
        [0.6, 0.2, -0.05, 0.15, 0, 0],
        [-0.2, 0.3, 0.04, 0, 0.2, 0.5],
        [-0.6, -0.3, 0.16, -0.1, 0, 0],
        [0.2, -0.7, -0.02, 0, -0.25, 0.5],
    ]
)
"""How real lesions differ from the outline described: off centre, in size, oval and softer."""
_ADJUSTED_TO = 0.7
"""How much of that difference adjusting an outline makes up."""
_FITTED = np.array([0.6, 0.8, 1, 1.25], np.float32)[:, None, None]
"""The shares of an inserted lesion's contrast at which it is looked for."""


@dataclass(frozen=True)
class Weighing:
    """The ratios are natural logs of likelihood ratios."""

    present: Verdict
    absent: Verdict
    inconclusive: Literal["too little information", "the model does not fit"] | None
    against_present: float
    """The lesion of any contrast, or none, that fits best, over the best that counts as present."""
    against_absent: float
    """The same lesion over none."""
    hidden: bool
    """Whether the lesion would be excluded, but that an undeclared blur could hide it."""

    @property
    def log_ratio(self) -> float:
        """Present over absent."""
        return self.against_absent - self.against_present


class Site(Fit):
    """A fit, with the bars that turn its ratios into verdicts."""

    @cached_property
    def _elsewhere(self) -> tuple[float, float, float]:
        """Ratios in similar places: usual for a lesion, usual for its opposite, the highest."""
        if not len(self.clutter.similar):
            return _ALONE
        differences, factor = self.clutter.standardised(self.clutter.similar)
        evidence, pattern = differences * factor, self._patterns[0] * factor
        pattern *= self.sign / np.linalg.norm(pattern, axis=1, keepdims=True)
        steps = CONTRASTS[6:34:3, None, None] * pattern
        none = surprise(evidence.copy())
        gains = [(none - surprise(evidence - s * steps).min(0)).clip(0) for s in (1, -1)]
        lesion, opposite = np.quantile(gains, 0.9, axis=1).tolist()
        return lesion, opposite, float(gains[0].max())

    @cached_property
    def bars(self) -> tuple[float, float]:
        """The ratios that exclude absent, and present."""
        (least, rise), (least_present, rise_present) = _AGAINST_ABSENT, _AGAINST_PRESENT
        lesion, opposite, rare = self._elsewhere
        absent = least + rise * lesion + min(rare, _RARE_AT_MOST)
        return absent, least_present + rise_present * opposite

    def weigh(self, contrast: float) -> Weighing:
        """Weigh a lesion of at least about ``contrast`` against none."""
        (contrasts, left), faintest = self._profile, FAINTEST * abs(contrast)
        at_faintest = self._left(np.array([faintest]), self._patterns).min()
        if self._adjustable:
            adjusted = self._left(np.r_[contrasts, faintest], self._adjusted) + _ADJUSTMENT_COST
            left = np.hstack([left, adjusted[:-1]])
            at_faintest = adjusted[-1].min(initial=at_faintest)
        present = float(left[contrasts >= faintest].min(initial=at_faintest))
        against_absent = -min(float(left[contrasts >= 0].min()), present)
        against_present = present + against_absent
        no_absent = against_absent > self.bars[0]
        no_present = against_present > self.bars[1] and not self.clipped(contrast)
        hidden = no_present and self._blur_could_hide(contrast)
        no_present &= not hidden
        ratios = against_present, against_absent, hidden
        if no_absent == no_present:
            if no_absent:
                return Weighing("inconclusive", "inconclusive", "the model does not fit", *ratios)
            return Weighing("inconclusive", "inconclusive", "too little information", *ratios)
        if no_absent:
            return Weighing("not excluded", "excluded", None, *ratios)
        return Weighing("excluded", "not excluded", None, *ratios)

    def _blur_could_hide(self, contrast: float) -> bool:
        """A default camera is sharper than most scanners, so it cannot exclude a lesion alone."""
        if not any(self.slice.scanner_blurs):
            return False
        soft = self._softened
        return not soft.clutter.usable or soft.weigh(contrast).against_present <= soft.bars[1]

    @cached_property
    def _softened(self) -> "Site":
        return Site(self.slice.softened(), *self._description)

    def clipped(self, contrast: float) -> bool:
        """Whether padding, or the limits of the stored values, could hide such a lesion."""
        window, (low, high) = self.window, self.slice.limits
        inside = self.clutter.inside
        unmeasured = window.binned(self.slice.unmeasured(window.box).astype(np.float64))[inside]
        level = float(np.median(window.values[inside])) + FAINTEST * contrast
        return bool(unmeasured.mean() > 0.25) or not low <= level <= high

    @cached_property
    def detectable(self) -> float:
        """The contrast at which half of such lesions would be found here."""
        (contrasts, left), unit, window = self._profile, self.sign * self._unit, self.window
        # What may already be there would make any further lesion look easy to find.
        there = self.sign * max(contrasts[left[:, 0].argmin()], 0)
        seen = window.seen(self.outlines[0] + np.vstack([np.zeros(6), self._off]), self._shape)
        seen = seen.repeat(window.bins[0], 1).repeat(window.bins[1], 2)
        clean, low, high = self.slice.values[window.box.slices] - there * seen[0], 0.0, 9.0
        for _ in range(9):
            middle = (low + high) / 2
            contrast = math.exp(middle) * unit
            recorded = (clean + contrast * seen[1:]).clip(*self.slice.limits)
            found = self._gain_on(window.binned(recorded), contrast)
            low, high = (low, middle) if found > self.bars[0] else (middle, high)
        return math.exp((low + high) / 2) * unit

    def _gain_on(self, windows: Array, contrast: float) -> float:
        """The mean log likelihood ratio of ``windows``, which hold lesions of ``contrast``."""
        differences, factor = self.clutter.standardised(windows)
        fitted = np.float32(contrast) * _FITTED * self._tried
        left = surprise((differences[:, None, None] - fitted) * factor[:, None, None])
        left[..., len(self.outlines) :] += _ADJUSTMENT_COST
        return float(np.mean(surprise(differences * factor) - left.min((1, 2))))

    @cached_property
    def _off(self) -> Array:
        """From the outline described to those of typical lesions."""
        diameter, edge = self.outlines[0, [2, 5]]
        slack = tolerance(self.slice, diameter)
        off: Array = _TYPICAL * [slack, slack, diameter, 1, 1, edge]
        return off

    @cached_property
    def _tried(self) -> Single:
        """The grid's patterns, then those that adjusting would reach on typical lesions."""
        if not self._adjustable:
            return self._patterns
        reached = self.outlines[0] + _ADJUSTED_TO * self._off
        return np.vstack([self._patterns, self._patterns_of(reached)])

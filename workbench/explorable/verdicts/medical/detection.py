"""A lesion at one place, present against absent, by likelihood ratios in its clutter."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from explorable.tools.selection import Point
from explorable.tools.shapes import Shape
from explorable.verdicts.medical.clutter import Clutter, Single, surprise
from explorable.verdicts.medical.slices import Array, Slice
from explorable_audit.findings import Verdict

LEVEL = 0.01
SIZES = (1, 0.8, 1.2)
"""The multiples of the diameter that count as the lesion described."""
FAINTEST = 0.7
"""The least share of the contrast that does."""
_CELLS = 5
"""Pixels are averaged into cells for as long as the lesion stays this many cells across."""
_EDGE = (0.15, 0.05)
"""The blur given to a lesion's edge: this share of a cell, or of its diameter if that is more."""
_TURNS = np.exp(1j * np.pi / 3 * np.arange(6))
_PLACES = np.concatenate([[0], 0.45 * _TURNS, 0.85 * _TURNS * np.exp(1j * np.pi / 6)])
_CONTRASTS = np.sinh(np.r_[0:8:49j, 8.5:13:10j]).astype(np.float32)
"""In units of the standard error that Gaussian noise would leave."""
_AGAINST_ABSENT, _AGAINST_PRESENT = (6.5, 4.0), (3.0, 1.5)
"""A bar is the first number, plus the second times the ratio that is usual in similar places."""
_RARE, _RARE_AT_MOST = 6.5, 14.0
"""Absent's bar is also at least this many times the ratio that is rare there. Vessels in a clear
lung are few and strong, so the usual ratio does not show them. A higher bar would
be out of reach of a small lesion of any contrast."""
_ALONE = (2.0, 2.0, 3.0)
"""Those ratios where the image has no similar places."""
_TYPICAL = (0.25, 0, -0.02, 0.2, 0, 0.5)
"""How a real lesion differs from the outline described: off centre, smaller, oval and softer."""
_FITTED = np.array([0.6, 0.8, 1, 1.25], np.float32)[:, None, None]
"""The shares of an inserted lesion's contrast at which it is looked for."""


def tolerance(slice: Slice, diameter: float) -> float:
    """How far from the place given a lesion's middle may lie, in millimetres."""
    return slice.pixel / 2 + diameter / 8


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

    @property
    def log_ratio(self) -> float:
        """Present over absent."""
        return self.against_absent - self.against_present


class Site:
    """One place in a slice, and lesions of one description there. ``sign`` is their contrast's."""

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
        length, slack = diameter * math.exp(math.hypot(*stretch) / 2), tolerance(slice, diameter)
        self.clutter = Clutter(slice, centre, length, _CELLS * length / diameter)
        self.window = self.clutter.window
        places = complex(*centre) + slack * _PLACES
        edge = max(_EDGE[0] * min(self.window.cell), _EDGE[1] * diameter)
        self.outlines = np.array(
            [[p.real, p.imag, size * diameter, *stretch, edge] for size in SIZES for p in places]
        )
        off = np.array([slack, 0, diameter, 1, 0, edge]) * _TYPICAL
        self._typical = self.outlines[0] + off

    @cached_property
    def _standard(self) -> tuple[Single, Single, float]:
        """The evidence and every lesion as standardised differences, and the lesions' contrast.

        The last lesion is the typical one, which is inserted and never fitted.
        """
        differences, factor = self.clutter.standardised(self.window.values[None])
        patterns = self._patterns * factor
        unit = self.sign / float(np.linalg.norm(patterns[0]))
        return (differences * factor)[0], patterns * unit, unit

    @cached_property
    def _patterns(self) -> Single:
        outlines = np.vstack([self.outlines, self._typical])
        return self.clutter.patterns(self.window.seen(outlines, self._shape))

    @cached_property
    def _profile(self) -> tuple[Array, Single]:
        """Contrasts of both signs, and the surprise that each leaves with each outline."""
        evidence, patterns, unit = self._standard
        contrasts = np.concatenate([-_CONTRASTS[:0:-1], _CONTRASTS])
        left = surprise(evidence - contrasts[:, None, None] * patterns[:-1])
        return contrasts * abs(unit), left - left[len(_CONTRASTS) - 1]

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
        (contrasts, left), (evidence, patterns, unit) = self._profile, self._standard
        nominal = left[:, : len(_PLACES)]
        level, place = np.unravel_index(nominal.argmin(), nominal.shape)
        below, above = contrasts.take([level - 1, level + 1], mode="clip")
        finer = np.linspace(below, above, 33)
        rest = evidence - (finer[:, None] / abs(unit) * patterns[place]).astype(np.float32)
        return self.sign * float(finer[surprise(rest).argmin()])

    @cached_property
    def _elsewhere(self) -> tuple[float, float, float]:
        """Ratios in similar places: usual for a lesion, usual for its opposite, rare for a lesion."""
        if not len(self.clutter.similar):
            return _ALONE
        differences, factor = self.clutter.standardised(self.clutter.similar)
        evidence, pattern = differences * factor, self._patterns[0] * factor
        pattern *= self.sign / np.linalg.norm(pattern, axis=1, keepdims=True)
        steps = _CONTRASTS[6:34:3, None, None] * pattern
        none = surprise(evidence.copy())
        gains = [(none - surprise(evidence - s * steps).min(0)).clip(0) for s in (1, -1)]
        lesion, opposite = np.quantile(gains, 0.9, axis=1).tolist()
        return lesion, opposite, float(np.quantile(gains[0], 0.97))

    @cached_property
    def bars(self) -> tuple[float, float]:
        """The ratios that exclude absent, and present."""
        (least, rise), (least_present, rise_present) = _AGAINST_ABSENT, _AGAINST_PRESENT
        lesion, opposite, rare = self._elsewhere
        absent = max(least + rise * lesion, min(_RARE * rare, _RARE_AT_MOST))
        return absent, least_present + rise_present * opposite

    def weigh(self, contrast: float) -> Weighing:
        """Weigh a lesion of at least about ``contrast`` against none."""
        (contrasts, left), (evidence, patterns, unit) = self._profile, self._standard
        faintest = FAINTEST * abs(contrast)
        at_faintest = surprise(evidence - faintest / abs(unit) * patterns[:-1]).min()
        at_faintest -= surprise(evidence.copy())
        present = float(left[contrasts >= faintest].min(initial=at_faintest))
        against_absent = -min(float(left[contrasts >= 0].min()), present)
        against_present = present + against_absent
        ratios = against_present, against_absent
        no_absent = against_absent > self.bars[0]
        no_present = against_present > self.bars[1] and not self.clipped(contrast)
        if no_absent == no_present:
            if no_absent:
                return Weighing("inconclusive", "inconclusive", "the model does not fit", *ratios)
            return Weighing("inconclusive", "inconclusive", "too little information", *ratios)
        if no_absent:
            return Weighing("not excluded", "excluded", None, *ratios)
        return Weighing("excluded", "not excluded", None, *ratios)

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
        (contrasts, left), (evidence, patterns, unit) = self._profile, self._standard
        clean = evidence - np.float32(contrasts[left[:, 0].argmin()] / abs(unit)) * patterns[0]
        fitted = _FITTED * patterns[:-1]
        low, high = 0.0, 9.0
        for _ in range(9):
            middle = (low + high) / 2
            scene = clean + math.exp(middle) * patterns[-1]
            gain = -surprise(scene - math.exp(middle) * fitted).min() + surprise(scene)
            low, high = (low, middle) if gain > self.bars[0] else (middle, high)
        return math.exp((low + high) / 2) * unit

"""From a rough region to the poses in which a text fits it."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, sqrt

import numpy as np

from explorable.verdicts.patterns import pose as P
from explorable.verdicts.patterns.drawing import Glyphs, Indices, Patch
from explorable.verdicts.patterns.fitting import Fit, Fitter
from explorable.verdicts.patterns.observed import Observed
from explorable.verdicts.patterns.pattern import Pattern
from explorable.verdicts.patterns.starts import Survey, alike
from explorable.verdicts.patterns.typeface import Array, Typeface

MAX_VALUES = 1250
"""Beyond this, pixels are summed in blocks: a fit's time grows with the cube of their number."""
_USUAL_FORMS = 4
"""How many of a character's forms are tried while poses are sought."""
_STARTS = 4
_RESPACINGS = 3
_BLURS = 0.03, 0.7
_STARTS_WITHIN = 30.0
_MORE_STARTS = 8
_WEAK, _CLEAR, _BLURRED = 0.5, 20.0, 0.6
"""More starts are tried if a character's gain is below this share of the usual or a clear one, or
if so much further blur is found."""
_ROUNDS = ((4, 2), 70.0), ((3, 1.5, 1), 60.0), ((1, 1), 50.0)
"""The heats of each round's steps, and how far behind the best a pose may be after it."""
_WIDTHS = {"I": 0.45, "1": 0.7, "M": 1.25, "W": 1.35}
"""The room that ordinary type gives them, in pitches."""
_WIDE_GAP = 1.6
_OWN_FITS = 4
_OWN_ROUNDS = ((2, 1, 1), 150.0), ((1, 1), 100.0), ((1, 1), 100.0)
_USUAL_VALUES = 400
"""With more, an unfinished fit lags further behind, and is allowed to."""
_NEAR, _SAME = 0.15, 0.08
"""Starts, and fits, count as one if no character moves by this much of its size."""
_BETTER = 3.0


class Search:
    """Its ``fits`` are the poses that were found, best first."""

    def __init__(
        self,
        observed: Observed,
        pattern: Pattern,
        typeface: Typeface,
        seed: int = 0,
        limit: int = MAX_VALUES,
    ) -> None:
        self.pattern, self.typeface = pattern, typeface
        self.prior = P.Prior.of(observed, pattern, typeface)
        self.forms, self._usual, self._plainest = (
            typeface.forms_of(pattern.slots, most) for most in (None, _USUAL_FORMS, 1)
        )
        glyphs, random = Glyphs(typeface.cells), np.random.default_rng(seed)
        survey = Survey(observed, glyphs, self.prior, self._usual, random)
        starts = [start.pose for start in survey.starts(self._usual, _STARTS, _STARTS_WITHIN)]
        usual = [self.prior.mean] if typeface.layout else []
        patch = patch_around(observed, starts + usual, limit)
        self.fitter = Fitter(patch, glyphs, typeface.costs, self.prior, starts[0])
        self._allowance = max(len(patch.index) / _USUAL_VALUES, 1)
        self.fits: list[Fit] = []
        blur = min(_BLURS, key=lambda blur: self._trial(starts[0], blur))
        for pose in starts:
            pose[[P.BLUR_X, P.BLUR_Y]] = blur
        fits = [self._settled(pose, 1) for pose in starts]
        if typeface.layout:
            fits.append(self._by_layout(starts[0]))
        self._refine(fits, _ROUNDS)

        self._space(survey)
        gains = self.fitter.gains(self.fits[0])
        weak = gains.min() < _WEAK * max(float(np.median(gains)), _CLEAR)
        if weak or P.further_blur(self.fits[0].pose) > _BLURRED:
            again = Survey(observed, glyphs, self.prior, self._usual, random, self.fits[0].pose)
            self._look_further(again, starts, blur)

    def _look_further(self, survey: Survey, tried: Sequence[Array], blur: float) -> None:
        best, fits = self.fits[0], list[Fit]()
        tried = [*tried, *(fit.pose for fit in self.fits)]
        for start in survey.starts(self._usual, _MORE_STARTS + _STARTS, np.inf):
            fresh = not any(alike(self.prior, start.pose, pose) for pose in tried)
            if fresh and len(fits) < _MORE_STARTS:
                start.pose[[P.BLUR_X, P.BLUR_Y]] = blur
                fits.append(replace(self._settled(start.pose, 1), variances=best.variances))
        self._refine(fits, _ROUNDS)
        if self.fits[0] is not best:
            self._space(survey)

    def _space(self, survey: Survey) -> None:
        """Try other spacings along the best line so far."""
        self._surveys = survey, survey.narrowed(self.fits[0].pose)
        (heats, within), last = _ROUNDS[1:]
        fits = [self._begun(pose, self._usual) for pose in self._other_spacings()]
        self._refine(fits, [(heats, within * self._allowance), last])

    def text_of(self, fit: Fit) -> str:
        return "".join(self.typeface.characters[fit.best])

    def include(self, texts: Sequence[str]) -> None:
        """Look for poses that suit ``texts`` in particular. Every rival is then judged in them too."""
        read = set(map(self.text_of, self.fits))
        found = []
        for text in (text for text in texts if text not in read):
            forms, usual = (self.typeface.forms_of(text, most) for most in (None, _USUAL_FORMS))
            wide, close = (survey.starts(usual, 1, 0)[0] for survey in self._surveys)
            found.append((close, forms))
            widths = np.array([_WIDTHS.get(character, 1) for character in text])
            proportional = replace(close, pose=self._respaced(close.pose, widths))
            for other, apart in (
                (wide, 2 * _NEAR),
                (proportional, _NEAR * (1 + (widths == 1).all())),
            ):
                if not alike(self.prior, other.pose, close.pose, apart):
                    found.append((other, forms))
        for start, forms in sorted(found, key=lambda each: -each[0].score)[:_OWN_FITS]:
            fit = self._begun(start.pose, forms)
            for heats, within in _OWN_ROUNDS:
                fit = self.fitter.improve(fit, forms, heats)
                hopeless = fit.cost > self.fits[0].cost + within * self._allowance
                if hopeless or not self._is_new(fit, self.fits):
                    break
            else:
                fit = self.fitter.improve(fit, self.forms, (1,), refit=False)
                self.fits = sorted([*self.fits, fit], key=lambda fit: fit.cost)

    def _other_spacings(self) -> list[Array]:
        """A wrong character often gets its fit from standing out of step, as J does for I."""
        best, learned = self.fits[0], self.typeface.layout is not None
        poses = [self._respaced(best.pose, np.ones(len(self.pattern)))]
        narrow = np.isin(list(self.text_of(best)), list("IJ1"))
        if narrow.any() and not learned:
            poses.append(self._respaced(best.pose, np.where(narrow, _WIDTHS["I"], 1)))
        found = self._surveys[1].starts(self._usual, _RESPACINGS + 2, _STARTS_WITHIN)
        poses += [start.pose for start in found]
        fresh = [
            pose
            for pose in poses
            if not any(alike(self.prior, pose, f.pose, _NEAR) for f in self.fits)
        ]
        return fresh[: _RESPACINGS + (not learned)]

    def _by_layout(self, rough: Array) -> Fit:
        """A start from the plate's outline alone, for characters too small to show where they are."""
        advances = [mixture[mixture[:, 0].argmax(), 1] for mixture in self.prior.mixtures]
        pose = self.prior.pose(self.prior.mean, np.array(advances), -1)
        pose[[P.SLOPE, P.BLUR_X, P.BLUR_Y]] = rough[[P.SLOPE, P.BLUR_X, P.BLUR_Y]]
        return self._settled(pose, 5)

    def _settled(self, pose: Array, steps: int) -> Fit:
        """A start whose pose is fitted to the average character."""
        fit = self.fitter.begin(pose, self._plainest)
        return self.fitter.improve(fit, self._plainest, (np.inf,) * steps, refit=False)

    def _respaced(self, pose: Array, widths: Array) -> Array:
        """The same line with characters of these ``widths``. Gaps, and most characters, stay put."""
        advances, other = pose[self.prior.advances], pose.copy()
        wanted = (widths[1:] + widths[:-1]) / 2
        # A slight gap beside a narrow character may only be the plate's edge, taken for it.
        gaps = (advances >= P.GAP) & ((wanted >= 1) | (advances > _WIDE_GAP))
        other[self.prior.advances] = np.where(gaps, advances, wanted)
        (old, old_pitch), (new, pitch) = P.slots(advances), P.slots(other[self.prior.advances])
        shift = np.array(np.median(old - new * old_pitch / pitch))
        other[[P.X, P.Y]] = P.to_region(pose, shift, np.zeros(()))
        other[[P.LENGTH, P.HEIGHT]] += np.log(old_pitch / pitch) * np.array([1, -1])
        return other

    def _trial(self, pose: Array, blur: float) -> float:
        pose = pose.copy()
        pose[[P.BLUR_X, P.BLUR_Y]] = blur
        fit = self.fitter.begin(pose, self._plainest)
        return self.fitter.improve(fit, self._plainest, (2,), refit=False).cost

    def _begun(self, pose: Array, forms: list[Indices]) -> Fit:
        """A start that takes over what the best fit has found out about blur, light and noise."""
        best, fit = self.fits[0], self.fitter.begin(pose, forms)
        if pose[P.CONTRAST] * best.pose[P.CONTRAST] < 0:
            return fit
        fit.pose[P.TAPER : P.PAPER + 1] = best.pose[P.TAPER : P.PAPER + 1]
        return replace(fit, variances=best.variances)

    def _is_new(self, fit: Fit, others: Sequence[Fit]) -> bool:
        return not any(
            alike(self.prior, fit.pose, other.pose, _SAME) and other.cost < fit.cost + _BETTER
            for other in others
        )

    def _refine(self, fits: list[Fit], rounds: Sequence[tuple[tuple[float, ...], float]]) -> None:
        for heats, within in rounds:
            improved = [
                self.fitter.improve(fit, self._usual if heats[0] > 1 else fit.likeliest, heats)
                for fit in fits
            ]
            limit = min((fit.cost for fit in (*improved, *self.fits)), default=0) + within
            fits = []
            for fit in sorted(improved, key=lambda fit: fit.cost):
                if fit.cost <= limit and self._is_new(fit, [*fits, *self.fits]):
                    fits.append(fit)
        fits = [self.fitter.improve(fit, self.forms, (1,), refit=False) for fit in fits]
        self.fits = sorted([*self.fits, *fits], key=lambda fit: fit.cost)


def patch_around(observed: Observed, poses: Sequence[Array], limit: int = MAX_VALUES) -> Patch:
    """The values on and just around the text in any of ``poses``."""
    factor = 1
    while True:
        binned = observed.binned(factor)
        points, pixel = binned.points.reshape(-1, 2), binned.block / observed.region.size[0]
        near = np.zeros(len(points), bool)
        for pose in poses:
            u, v = P.to_text(pose[P.WARP], points)
            length, height = np.exp([pose[P.LENGTH], pose[P.LENGTH] + pose[P.HEIGHT]])
            ends = (np.abs(u) < 0.52 + 1.5 * pixel / length) | (np.abs(points[:, 0]) < 0.5)
            near |= ends & (np.abs(v) < 0.55 + 1.2 * pixel / height)
        if near.sum() <= limit or factor >= min(observed.values.shape):
            (index,) = np.nonzero(near | (near.sum() < 9))
            index = index[np.argsort(index % binned.values.shape[1], kind="stable")]
            return Patch(binned, index[:limit])
        factor = max(factor + 1, ceil(factor * sqrt(near.sum() / limit) - 0.3))

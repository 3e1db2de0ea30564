"""From a rough region to the poses in which a text fits it."""

from collections.abc import Sequence
from math import ceil, sqrt

import numpy as np

from explorable.verdicts.patterns import pose as P
from explorable.verdicts.patterns.drawing import Glyphs, Patch
from explorable.verdicts.patterns.fitting import Fit, Fitter
from explorable.verdicts.patterns.observed import Observed
from explorable.verdicts.patterns.pattern import Pattern
from explorable.verdicts.patterns.starts import Survey, alike
from explorable.verdicts.patterns.typeface import Array, Typeface

MAX_VALUES = 1250
"""Beyond this, pixels are summed in blocks: a fit's time grows with the cube of their number."""
_STARTS = 6
_STARTS_WITHIN = 12.0
_ROUNDS = ((np.inf, 4, 2), (2, 1.5), (1, 1))
"""The heats of each round's steps."""
_KEPT_WITHIN = 60.0, 40.0, 30.0
"""After each round, how far behind the best a pose may be."""
_OWN_FITS = 3


class Search:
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
        self.forms = self.typeface.forms_of(pattern.slots)
        glyphs, random = Glyphs(typeface.cells), np.random.default_rng(seed)
        self._survey = Survey(observed, glyphs, self.prior, self.forms, random)
        starts = [start.pose for start in self._survey.starts(self.forms, _STARTS, _STARTS_WITHIN)]
        patch = patch_around(observed, starts, limit)
        self.fitter = Fitter(patch, glyphs, typeface.costs, self.prior, starts[0])
        self._tried = starts
        self.fits = self._refined([self.fitter.begin(pose, self.forms) for pose in starts])

    def text_of(self, fit: Fit) -> str:
        return "".join(self.typeface.characters[fit.best])

    def include(self, texts: Sequence[str]) -> None:
        """Look for poses that suit ``texts`` in particular. Every rival is then judged in them too."""
        found = [
            (start, forms)
            for forms in map(self.typeface.forms_of, texts)
            for start in self._survey.starts(forms, 1, 0)
        ]
        for start, forms in sorted(found, key=lambda each: -each[0].score)[:_OWN_FITS]:
            if any(alike(self.prior, start.pose, fit.pose) for fit in self.fits):
                continue
            fit = self.fitter.begin(start.pose, forms, self.fits[0].variances)
            fit = self.fitter.improve(fit, forms, _ROUNDS[0])
            if not any(alike(self.prior, fit.pose, known.pose, 0.2) for known in self.fits):
                fit = self.fitter.improve(fit, forms, (1, 1))
                fit = self.fitter.improve(fit, self.forms, (1,), refit=False)
                self.fits = sorted([*self.fits, fit], key=lambda fit: fit.cost)

    def _refined(self, fits: list[Fit]) -> list[Fit]:
        for heats, within in zip(_ROUNDS, _KEPT_WITHIN, strict=True):
            improved = [self.fitter.improve(fit, self.forms, heats) for fit in fits]
            fits = []
            for fit in sorted(improved, key=lambda fit: fit.cost):
                if not fits or (
                    fit.cost < fits[0].cost + within
                    and not any(alike(self.prior, fit.pose, kept.pose, 0.12) for kept in fits)
                ):
                    fits.append(fit)
        fits = [self.fitter.improve(fit, self.forms, (1,), refit=False) for fit in fits]
        return sorted(fits, key=lambda fit: fit.cost)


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

"""Rival pictures in a region, each in its own pose, and the rival that nothing is there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from PIL import Image
from scipy import ndimage

from explorable.picture import Picture
from explorable.verdicts.patterns import pose as P
from explorable.verdicts.patterns.calibration import Table, threshold
from explorable.verdicts.patterns.discrepancy import COARSE, FINE, GRAIN, NOISE
from explorable.verdicts.patterns.drawing import Glyphs
from explorable.verdicts.patterns.fitting import Fit, Fitter
from explorable.verdicts.patterns.observed import Observed
from explorable.verdicts.patterns.reading import Doubt, other_assumptions
from explorable.verdicts.patterns.search import patch_around
from explorable.verdicts.patterns.starts import alike
from explorable.verdicts.patterns.typeface import Array

_VALUES = 900
_CELL = 48
_GUESSES = 600
_STARTS = 3
_MOST_SATURATED = 0.9
_CAUTION = 3.0
_ONLY = [np.zeros(1, np.intp)]
_LUMA = np.array([0.299, 0.587, 0.114])
_UNEXPLAINED = 0.35
"""The share of a region's detail beyond which no rival accounts for it."""


@dataclass(frozen=True)
class Motif:
    """A picture as a departure from its background, cut to where it departs."""

    ink: Array
    share: tuple[float, float] = 1, 1
    """Of the picture's height and width."""

    @classmethod
    def of(cls, picture: Picture, weights: Array | None = None) -> Self:
        colours, opacity = picture.unit(), picture.opacity
        grey = (
            colours @ (_LUMA if weights is None else weights)
            if colours.shape[2] == 3
            else colours[..., 0]
        )
        if opacity.min() < 0.5:
            ink = opacity * (grey - (np.average(grey, weights=opacity + 1e-9) < 0.5))
        else:
            ink = grey - np.median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]]))
        if (most := np.abs(ink).max()) < 1e-3:
            return cls(np.zeros((2, 2), np.float32))
        (place,) = ndimage.find_objects((np.abs(ink) > 0.1 * most).view(np.uint8))
        cut = ink[place] / max(np.ptp(ink), most)
        return cls(cut.astype(np.float32), (len(cut) / len(ink), cut.shape[1] / ink.shape[1]))

    def glyphs(self, side: int) -> Glyphs:
        cell = Image.fromarray(self.ink).resize((side - 2, side - 2), Image.Resampling.BILINEAR)
        return Glyphs(np.pad(np.asarray(cell), 1)[None], (side / (side - 2),) * 2)


NOTHING = Motif(np.zeros((2, 2), np.float32))


def telling_colours(pixels: Array) -> Array | None:
    """Weights for red, green and blue, where a region varies in colour but hardly in brightness."""
    if pixels.shape[2] < 3:
        return None
    smooth = ndimage.gaussian_filter(pixels[..., :3].astype(float), (0.7, 0.7, 0))
    covariance = np.cov(smooth.reshape(-1, 3).T)
    axis = np.linalg.eigh(covariance)[1][:, -1]
    axis /= np.abs(axis).sum()
    return axis if _LUMA @ covariance @ _LUMA < 0.1 * axis @ covariance @ axis else None


class Matching:
    """The last of ``motifs`` is `NOTHING`."""

    def __init__(
        self, observed: Observed, motifs: Sequence[Motif], least: float, level: float, seed: int
    ) -> None:
        """``least`` is the faintest contrast that a picture may have, in stored values."""
        whole = _prior(observed, NOTHING)
        rough = whole.pose(whole.mean, np.zeros(0), 1)
        patch, random = patch_around(observed, [rough], _VALUES), np.random.default_rng(seed)
        edge = (np.array([0.5, observed.region.aspect / 2]) - np.abs(patch.points)) / patch.sizes
        base = Fitter(patch, NOTHING.glyphs(4), np.zeros(1, np.float32), whole, rough)
        base.inside = (edge.min(1) - 0.5).clip(0, 1)
        self.fitters, self.fits = [], []
        for motif in motifs:
            fitter = base.showing(motif.glyphs(_CELL), _prior(observed, motif))
            poses = _starts(fitter, random) if motif.ink.any() else [rough]
            self.fitters.append(fitter)
            self.fits.append(_fitted(fitter, poses, least / base.discrepancy.unit))
        self._table = self._tabulated()
        self.threshold = threshold(self._table, level, random)
        self.costs = self._tempered([fit.cost for fit in self.fits])

    def alternatives(self) -> list[Array]:
        """The costs again under each other assumption."""
        others = zip(*map(other_assumptions, self.fitters, self.fits), strict=True)
        return [self._tempered([fit.cost for fit in fits]) for fits in others]

    @property
    def doubt(self) -> Doubt | None:
        best, blank = self.fits[self.costs.argmin()].variances, self.fits[-1].variances
        flaws, detail = (each[[FINE, COARSE]].sum() for each in (best, blank))
        if flaws > max(_UNEXPLAINED * detail, 4 * best[[NOISE, GRAIN]].sum()):
            return Doubt(
                "the model does not fit",
                "the region holds detail that none of the pictures accounts for, so the region "
                "or the set of pictures is wrong",
            )
        if self.fitters[-1].discrepancy.bound.astype(bool).mean() > _MOST_SATURATED:
            return Doubt("too little information", "nearly all of the region is saturated")
        if self.costs.max() <= self.threshold:
            return Doubt(
                "too little information", "no picture can be told from nothing being there"
            )
        return None

    def _tempered(self, costs: Sequence[float]) -> Array:
        return self._table.tempered([np.subtract(costs, min(costs))])[0]

    def _tabulated(self) -> Table:
        """Every rival's prediction, under the noise that the best one leaves."""
        fitter, best = min(zip(self.fitters, self.fits, strict=True), key=lambda each: each[1].cost)
        inks = [
            f.draw(fit.pose).inks(_ONLY) for f, fit in zip(self.fitters, self.fits, strict=True)
        ]
        assert fitter.inside is not None
        white = fitter.discrepancy.whitening(best.variances, fitter.inside)(np.vstack(inks))
        divisors = np.full(len(inks), _CAUTION)
        return Table(0, [], [], [divisors], np.ones(1), [white / best.scale**0.5])


def _prior(observed: Observed, motif: Motif) -> P.Prior:
    """The region may be drawn around the whole picture, or only around what it shows."""
    aspect, (rows, columns) = observed.region.aspect, np.log(motif.share)
    own = np.log(len(motif.ink) / motif.ink.shape[1] / aspect) if motif.ink.any() else 0
    expected = {
        P.X: (0, 0.04 - columns / 8),
        P.Y: (0, (0.04 - rows / 8) * aspect),
        P.LENGTH: ((columns - max(own, 0)) / 2 - 0.03, 0.07 + (max(own, 0) - columns) / 4),
        P.HEIGHT: (np.log(aspect) + own / 2, 0.08 + abs(own) / 4),
        P.SLOPE: (0, 0.07),
        P.SHEAR: (0, 0.06),
        P.FILL: (0, 1e-3),
        P.BOLD: (0, 1e-3),
    }
    # Further off, a faint picture could hide in the clutter beside the region.
    return replace(P.Prior.plain(observed.region, (), expected), reach=2.5)


def _starts(fitter: Fitter, random: np.random.Generator) -> list[Array]:
    """The poses, among random ones, in which the blurred picture correlates best."""
    prior, patch, cell = fitter.prior, fitter.patch, fitter.glyphs.cells[0]
    assert fitter.inside is not None
    shapes = np.tile(prior.mean, (_GUESSES, 1))
    shapes[1:, :6] += prior.deviation[:6] * random.standard_normal((_GUESSES - 1, 6))
    size = np.exp(prior.mean[P.LENGTH] + np.array([prior.mean[P.HEIGHT], 0]))
    blur = np.hypot(0.5 * patch.sizes.mean(0)[::-1] / size, 0.025) * _CELL
    blurred = ndimage.gaussian_filter(np.pad(cell, _CELL // 2), blur)
    places = np.array(P.to_text(shapes[:, P.WARP], patch.points)[::-1]) * (_CELL - 2) + _CELL - 0.5
    seen = ndimage.map_coordinates(blurred, places, order=0)
    whitening = fitter.discrepancy.whitening(np.array([0.3, 0, 0.3, 0.3, 3, 1, 0]), fitter.inside)
    white, values = whitening(seen), whitening(fitter.discrepancy.values[None])[0]
    scores, found = white @ values / (np.linalg.norm(white, axis=1) + 1e-9), list[Array]()
    for index in np.argsort(-np.abs(scores), kind="stable")[:30]:
        pose = prior.limited(prior.pose(shapes[index], np.zeros(0), np.copysign(1, scores[index])))
        if not any(alike(prior, pose, other, 0.12) for other in found):
            found.append(pose)
    return found[:_STARTS]


def _fitted(fitter: Fitter, poses: Sequence[Array], least: float) -> Fit:
    fits = [fitter.improve(fitter.begin(pose, _ONLY), _ONLY, (1, 1, 1, 1)) for pose in poses]
    fit = min(fits, key=lambda fit: fit.cost)
    for _ in range(2):
        fit = fitter.improve(fit, _ONLY, (1, 1, 1))
    fit = fitter.improve(fit, _ONLY, (1,), refit=False)
    if abs(fit.pose[P.CONTRAST]) >= least or not fitter.glyphs.cells.any():
        return fit
    # With no contrast at all, any picture would fit a blank.
    pose = fit.pose.copy()
    pose[P.CONTRAST], fitter.held = np.copysign(least, pose[P.CONTRAST]), [P.CONTRAST]
    held = fitter.improve(replace(fit, pose=pose), _ONLY, (1, 1))
    held = fitter.improve(held, _ONLY, (1,), refit=False)
    return replace(held, cost=max(held.cost, fit.cost))

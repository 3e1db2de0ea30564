"""Fit a pose to the evidence by generalised least squares, while the characters are still open."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import lapack, solve_triangular

from explorable.verdicts.patterns import pose as P
from explorable.verdicts.patterns.choice import Choice, marginals, softmin
from explorable.verdicts.patterns.discrepancy import Discrepancy, Whitening, profiled
from explorable.verdicts.patterns.drawing import Drawing, Glyphs, Indices, Patch
from explorable.verdicts.patterns.typeface import Array

_KEPT = 10
"""How many forms at each position are followed between full searches."""


@dataclass(frozen=True)
class Fit:
    pose: Array
    forms: list[Indices]
    shares: list[Array]
    """How likely each of the forms is."""
    variances: Array
    cost: float = np.inf
    """The negative log-likelihood of the best string, with the pose integrated out."""
    scale: float = 1
    """The variance of its whitened residual."""
    choice: Choice | None = None
    value_costs: Array | None = None
    """The negative log-likelihood of each value, given those before it."""

    @property
    def best(self) -> list[int]:
        return [int(f[share.argmax()]) for f, share in zip(self.forms, self.shares, strict=True)]

    def spread(self, *parts: int) -> float:
        """The standard deviation of these parts of the discrepancy, as a share of the contrast."""
        variance = self.variances[list(parts)].sum() * self.scale
        return float(np.sqrt(variance) / abs(self.pose[P.CONTRAST]))

    @property
    def likeliest(self) -> list[Indices]:
        return [
            chosen[np.sort(np.argsort(-share, kind="stable")[:_KEPT])]
            for chosen, share in zip(self.forms, self.shares, strict=True)
        ]


class Fitter:
    def __init__(
        self, patch: Patch, glyphs: Glyphs, costs: Array, prior: P.Prior, rough: Array
    ) -> None:
        """``costs`` are the forms'. The ``rough`` pose sets the sizes of flaws."""
        self.patch, self.glyphs, self.costs, self.prior = patch, glyphs, costs, prior
        height = np.exp(rough[P.LENGTH] + rough[P.HEIGHT]) * patch.observed.region.size[0]
        self.discrepancy = Discrepancy(patch, height)
        self.inside: Array | None = None
        """Each value's share in what is tested. By default it follows the characters."""
        self.held: list[int] = []
        """Entries of the pose that are not fitted."""

    def showing(self, glyphs: Glyphs, prior: P.Prior) -> Self:
        """A fitter of other glyphs to the same values."""
        other = copy(self)
        other.glyphs, other.prior = glyphs, prior
        return other

    def _inside(self, drawing: Drawing, fit: Fit) -> Array:
        return drawing.cover(fit.forms, fit.shares).sum(0) if self.inside is None else self.inside

    def draw(self, pose: Array) -> Drawing:
        return Drawing(self.patch, self.glyphs, self.prior, pose)

    def begin(self, pose: Array, forms: list[Indices]) -> Fit:
        """A fit with every form open, and contrast and paper from the values under the text."""
        shares = [softmin(self.costs[chosen]) for chosen in forms]
        under = self.draw(pose).cover(forms, shares).sum(0) + 1e-6
        level = np.average(self.discrepancy.values, weights=under)
        spread = np.sqrt(np.average((self.discrepancy.values - level) ** 2, weights=under))
        pose = pose.copy()
        pose[P.CONTRAST] = np.sign(pose[P.CONTRAST]) * (3.2 * spread + 1e-3)
        pose[P.PAPER] = level - pose[P.CONTRAST] * self.glyphs.cells.mean()
        return Fit(pose, forms, shares, self.discrepancy.usual)

    def improve(
        self,
        fit: Fit,
        forms: list[Indices],
        heats: Sequence[float],
        *,
        refit: bool = True,
        held: Sequence[int] = (),
    ) -> Fit:
        """A step for each of ``heats``, which soften the choice of characters; then new variances.

        The first step looks at all of ``forms``. Entries of the pose can be ``held``.
        """
        whitening = None
        for heat in heats:
            drawing = self.draw(fit.pose)
            paper, slopes = drawing.linearised(fit.forms, fit.shares)
            shares = _carried(fit, forms)
            inks = drawing.inks(forms)
            beyond = self._beyond(paper + np.concatenate(shares) @ inks)
            if whitening is None:
                whitening = self.discrepancy.whitening(
                    fit.variances, self._inside(drawing, fit), beyond**2
                )
            rows = np.vstack(
                [self.discrepancy.values + beyond - paper, slopes, inks], dtype=np.float32
            )
            slopes_at = slice(1, 1 + len(slopes))
            white = whitening(rows)
            white[slopes_at][[*held, *self.held]] = 0
            fit, residual, absorbed = self._step(
                fit, forms, shares, white, slopes_at, whitening, heat
            )
            forms = fit.likeliest if np.isfinite(heat) else forms
        if not refit or whitening is None:
            return fit
        variances = self.discrepancy.refitted(fit.variances, whitening, residual, absorbed)
        return replace(fit, variances=variances)

    def prediction(self, fit: Fit) -> tuple[Array, Array]:
        """The values that ``fit``'s single forms lead to, and each one's share in the characters.

        The pose is fitted to them. The likeliest light and clutter are part of the prediction.
        """
        fit = self.improve(fit, fit.forms, (1,), refit=False)
        drawing = self.draw(fit.pose)
        plain = drawing.linearised(fit.forms, fit.shares)[0] + drawing.inks(fit.forms).sum(0)
        inside, plain = self._inside(drawing, fit), plain - self._beyond(plain)
        return plain + self.discrepancy.setting(fit.variances, inside, plain), inside

    def gains(self, fit: Fit) -> Array:
        """How much better each character explains its own values than clutter does, in nats."""
        assert fit.value_costs is not None
        cover = self.draw(fit.pose).cover(fit.forms, fit.shares)
        return np.asarray(cover @ (self.discrepancy.blank - fit.value_costs))

    def _beyond(self, prediction: Array) -> Array:
        """How far the prediction passes saturated values, which only bound the truth."""
        bound = self.discrepancy.bound
        return np.asarray(bound * (bound * (prediction - self.discrepancy.values)).clip(0))

    def _step(
        self,
        fit: Fit,
        forms: list[Indices],
        shares: list[Array],
        white: Array,
        slopes_at: slice,
        whitening: Whitening,
        heat: float,
    ) -> tuple[Fit, Array, Array]:
        count, known = white.shape[1], len(fit.pose)
        mean, precision, extra = self.prior.around(fit.pose)
        slight = slopes_at.stop - 1 - known
        root = np.eye(known + slight)
        root[:known, :known] = np.linalg.cholesky(precision).T
        # The prior joins the evidence as further values.
        slopes = np.hstack([white[slopes_at], root.T])
        factor = np.linalg.cholesky(slopes @ slopes.T)
        basis = (lapack.dtrtri(factor, lower=True)[0] @ slopes).astype(np.float32)
        rows = np.zeros((len(white) - len(slopes), count + len(root)), np.float32)
        rows[0, :count], rows[1:, :count] = white[0], white[slopes_at.stop :]
        rows[0, count:] = root[:, :known] @ (mean - fit.pose)
        along = rows @ basis.T
        rows -= along @ basis
        ends = np.cumsum([len(chosen) for chosen in forms])[:-1]
        choice = Choice(forms, np.split(rows[1:], ends), rows[0], [self.costs[f] for f in forms])

        if np.isfinite(heat):
            for _ in range(2):
                shares = marginals(*choice.chain(shares, heat * max(fit.scale, 1)))
        # What is still open about the characters is one more source of error.
        share = np.concatenate(shares)
        (open_,) = np.nonzero((share > 0.1 / len(share)) & (share < 0.999))
        open_ = open_[np.argsort(-share[open_], kind="stable")[:150]]
        owner, free = np.searchsorted(ends, open_, "right"), rows.shape[1]
        blended = np.array(
            [
                np.append(each @ ink, each @ mimicked)
                for each, ink, mimicked in zip(
                    shares, choice.inks, np.split(along[1:], ends), strict=True
                )
            ]
        )
        both = np.hstack([rows[1 + open_], along[1 + open_]])
        doubts = ((both - blended[owner]) * np.sqrt(share[open_, None])).astype(float)
        left = np.append(rows[0], along[0]) - blended.sum(0)
        gram = doubts[:, :free] @ doubts[:, :free].T + np.eye(len(doubts))
        left = left - np.linalg.solve(gram, doubts[:, :free] @ left[:free]) @ doubts
        move = solve_triangular(factor.T, left[free:], check_finite=False)[:known]
        pose = self.prior.limited(fit.pose + move)
        if pose[P.CONTRAST] / fit.pose[P.CONTRAST] < 0.4:
            pose[P.CONTRAST] = 0.4 * fit.pose[P.CONTRAST]

        best = [np.arange(len(each)) == each.argmax() for each in shares]
        residual = choice.residual([each.astype(np.float32) for each in best])
        squares = float(residual @ residual)
        occam = np.log(factor.diagonal() / root.diagonal()).sum()
        rarity = sum(cost[each][0] for cost, each in zip(choice.costs, best, strict=True))
        cost = whitening.cost + profiled(squares, count) + occam + extra + rarity
        scale, own = max(squares / count, 0.05), whitening.costs(residual[:count])
        fit = Fit(pose, forms, shares, fit.variances, float(cost), scale, choice, own)
        return fit, residual[:count], basis[:, :count]


def _carried(fit: Fit, forms: list[Indices]) -> list[Array]:
    """The shares of ``fit`` for another selection of forms."""
    shares = []
    for old, share, new in zip(fit.forms, fit.shares, forms, strict=True):
        carried = (new[:, None] == old) @ share + 1e-9
        shares.append((carried / carried.sum()).astype(np.float32))
    return shares

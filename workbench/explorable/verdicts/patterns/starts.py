"""Where the characters might be: rough poses for the fit to start from.

Many strips are cut from the region, each for a guess at the text's height, slope and pitch. Glyphs
are correlated along each strip, and dynamic programming spaces the characters. No verdict rests on
these interpolated strips.
"""

from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from explorable.verdicts.patterns import pose as P
from explorable.verdicts.patterns.drawing import Glyphs, Indices
from explorable.verdicts.patterns.observed import Observed
from explorable.verdicts.patterns.typeface import Array

_PER_PITCH = 6
_ROWS = np.linspace(-0.68, 0.68, 11)
_COLUMNS = np.arange(-3, 4) / _PER_PITCH
_ADVANCES = np.arange(4, 20)
_GUESSES = 400, 200, 120
_CANVAS = 24
"""Samples to a pitch in the enlargement that strips are cut from."""
_LIGHT_ON_DARK = 8.0
_LEANING = 3.5
_APART = 0.22
"""Poses differ if they move some character by this much of its size."""


@dataclass(frozen=True)
class Start:
    pose: Array
    score: float


class Survey:
    def __init__(
        self,
        observed: Observed,
        glyphs: Glyphs,
        prior: P.Prior,
        forms: list[Indices],
        random: np.random.Generator,
        found: Array | None = None,
    ) -> None:
        """Given a pose that was ``found`` before, it takes that blur and looks twice as hard."""
        self._prior, self._random, self._glyphs = prior, random, glyphs
        self._width, aspect = observed.region.size[0] / observed.block, observed.region.aspect
        self._zoom = _CANVAS * (prior.length + 1)
        self._half = np.array([0.75, 0.75 * aspect + 0.05])
        x, y = (np.arange(-half, half, 1 / self._zoom) for half in self._half)
        self._smoothing = 0.07 / (prior.length + 1)
        points = np.stack(np.meshgrid(x, y), -1)
        canvas = observed.at(points, smoothing=self._smoothing * observed.region.size[0])
        self._canvas = ((canvas - canvas.mean()) / (canvas.std() + 1e-9)).astype(np.float32)
        self._blur: Array = np.zeros(2) if found is None else _blur_of(found)
        effort = 1 if found is None else 2
        self._used = np.unique(np.concatenate(forms))

        guesses = self._guesses(effort * _GUESSES[0])
        self._correlate(guesses, np.median(guesses, 0))
        scores, count = self._spaced(forms)[0].max(0), effort * _GUESSES[1]
        leaders = guesses[np.argsort(-scores)[: effort * 25]]
        spread = np.array([0.01, 0.05, 0.04, 0.05, 0.012, 0.05]) * np.ones((count, 1))
        spread[:, 1] *= np.exp(np.median(leaders[:, 3]))
        picks = (len(leaders) * random.random(count) ** 2).astype(int)
        guesses = leaders[picks] + spread * random.standard_normal(spread.shape)
        guesses[: len(leaders)] = leaders
        self._correlate(guesses, np.median(leaders[:5], 0))

    def narrowed(self, pose: Array) -> Self:
        """With strips cut where a fit has found the line, for a closer look at the spacing."""
        guess = pose[:6].copy()
        guess[P.HEIGHT] += guess[P.LENGTH]
        guess[P.LENGTH] += np.log(P.slots(pose[self._prior.advances])[1])
        spread = np.array([0.01, 0.015 * np.exp(guess[P.HEIGHT]), 0.04, 0.02, 0.003, 0.015])
        other = copy(self)
        other._blur = _blur_of(pose)
        other._correlate(guess + spread * self._random.standard_normal((_GUESSES[2], 6)), guess)
        return other

    def starts(self, forms: list[Indices], count: int, within: float) -> list[Start]:
        """The best distinct poses for these forms, with scores ``within`` so much of the best."""
        scores, shapes, advances = self._spaced(forms, vary=count > 1)
        order = np.argsort(-scores, axis=None, kind="stable")[: 50 * count if count > 1 else 1]
        at = np.unravel_index(order[scores.flat[order] >= scores.max() - within], scores.shape)
        scores, shapes, advances, contrasts = scores[at], shapes[at], advances[at], 2.0 * at[0] - 1
        marks, left, found = _marks(shapes, advances), np.ones(len(scores), bool), list[Start]()
        while left.any() and len(found) < count:
            best = left.argmax()
            pose = self._prior.pose(shapes[best], advances[best], contrasts[best])
            found.append(Start(pose, float(scores[best])))
            left &= (np.abs(marks - marks[best]) > _APART * _size(pose, advances[best])).any(
                (1, 2, 3)
            ) | (contrasts != contrasts[best])
        return found

    def _guesses(self, count: int) -> Array:
        """Rows of x, y, log pitch, log height, slope and shear."""
        prior, random = self._prior, self._random
        draws = random.standard_t(5, (count, 6)).clip(-5, 5) * 1.2
        guesses = prior.mean[:6] + prior.deviation[:6] * draws
        # Half follow the region's long edges, as a turned plate or as one seen from the side.
        guesses[::2, P.SLOPE] = self._slope() + 0.015 * draws[::2, P.SLOPE]
        guesses[::4, P.SHEAR] += guesses[::4, P.SLOPE] / 2
        guesses[2::4, P.SHEAR] -= guesses[2::4, P.SLOPE] / 2
        pitches = np.ones(count)
        for mixture in prior.mixtures:
            parts = random.choice(mixture, count, p=mixture[:, 0] / mixture[:, 0].sum())
            pitches += random.normal(parts[:, 1], parts[:, 2])
        guesses[:, P.HEIGHT] += guesses[:, P.LENGTH]
        guesses[:, P.LENGTH] -= np.log(pitches)
        return np.asarray(guesses)

    def _slope(self) -> float:
        """The slope along which the long edges in the region run."""
        columns = self._canvas.shape[1]
        edges = np.diff(self._canvas[:, columns // 6 : -columns // 6 : 4], axis=0)
        y, x = np.indices(edges.shape)
        slopes = np.linspace(-0.25, 0.25, 41)
        sharpness = [
            (np.bincount(lines - lines.min(), edges.ravel()) ** 2).sum()
            for slope in slopes
            for lines in [(y - 4 * slope * x).round().astype(np.intp).ravel()]
        ]
        return float(slopes[np.argmax(sharpness)])

    def _correlate(self, guesses: Array, typical: Array) -> None:
        x, y, pitch, height, slope, shear = guesses.T[..., None, None].astype(np.float32)
        reach = _PER_PITCH * (self._prior.length + 4) // 2 + 3
        along = np.arange(-reach, reach + 1, dtype=np.float32)[:, None] / _PER_PITCH * np.exp(pitch)
        down = _ROWS.astype(np.float32) * np.exp(height)
        places = y + down + slope * along, x + along - (slope / 2 + shear) * down
        rows, columns = (
            ((place + half) * self._zoom + 0.5).astype(np.intp).clip(0, side - 1)
            for place, half, side in zip(places, self._half[::-1], self._canvas.shape, strict=True)
        )
        windows = sliding_window_view(self._canvas[rows, columns], len(_COLUMNS), 1)
        pixels = np.exp(typical[[3, 2]]) * self._width
        templates, whitening = self._templates(pixels, np.exp(typical[[3, 2]]))
        white = whitening @ windows.reshape(-1, len(whitening)).T
        energy = np.einsum("ij,ij->j", white, white).reshape(windows.shape[:2])
        energy += 0.03 * np.median(energy) + 1e-9
        self._correlations = (templates @ (white / np.sqrt(energy).ravel())).reshape(
            -1, *energy.shape
        )
        self._guessed, self._along = (
            guesses,
            along[:, len(_COLUMNS) // 2 : -(len(_COLUMNS) // 2), 0] + x[:, 0],
        )
        self._weight = float(np.clip(0.6 * pixels.prod(), 6, 20))

    def _templates(self, pixels: Array, size: Array) -> tuple[Array, Array]:
        """Glyphs between average neighbours, and the matrix that discounts shading and clutter."""
        blur = np.sqrt(
            (0.42**2 + self._blur) / pixels**2 + (self._smoothing / size) ** 2 + (0.04**2, 0.05**2)
        )
        spans = np.multiply(self._glyphs.span, (1, np.exp(self._prior.mean[P.FILL])))
        cells = self._glyphs.cells[self._used]

        def seen(axis: int, places: Array) -> Array:
            count = cells.shape[axis + 1]
            samples = ((np.arange(count) + 0.5) / count - 0.5) * spans[axis]
            return np.asarray(np.exp(-0.5 * ((places[:, None] - samples) / blur[axis]) ** 2))

        down, beside = seen(0, _ROWS), seen(1, _COLUMNS - 1) + seen(1, _COLUMNS + 1)
        templates = down @ cells @ seen(1, _COLUMNS).T + down @ cells.mean(0) @ beside.T
        places = np.stack(np.meshgrid(_ROWS, _COLUMNS, indexing="ij"), -1).reshape(-1, 2)
        apart = places[:, None] - places
        near = np.exp(-0.25 * ((apart / np.hypot(blur, 0.06)) ** 2).sum(2))
        margin = ((np.abs(places[:, 0]) + blur[0] - 0.6) / 0.2).clip(0, 1)
        covariance = 0.15 * np.eye(len(places)) + near * (1 + 3 * np.outer(margin, margin))
        covariance += 100 + 3 * np.exp(-(apart**2).sum(2))
        whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        white = templates.reshape(len(cells), -1) @ whitening.T
        norms = np.linalg.norm(white, axis=1, keepdims=True) + 1e-9
        inks = cells.sum((1, 2))[:, None]
        # A thin stroke correlates with any edge, so its word counts for less.
        white *= np.minimum(inks / np.median(inks), 1) ** 0.15 / norms
        # Take out the constant exactly, whatever the region's mean.
        whitening -= whitening.mean(1, keepdims=True)
        return white.astype(np.float32), whitening.astype(np.float32)

    def _spaced(self, forms: list[Indices], *, vary: bool = False) -> tuple[Array, Array, Array]:
        """The best spacing for each polarity and guess: its score, `P.SHAPE` and advances."""
        prior, guesses, along = self._prior, self._guessed, self._along
        matches: dict[bytes, Array] = {}
        for chosen in forms:
            if chosen.tobytes() not in matches:
                own = self._correlations[np.searchsorted(self._used, chosen)]
                best = np.stack([-own.min(0), own.max(0)]).clip(0, 0.97)
                matches[chosen.tobytes()] = -self._weight * np.log1p(-(best**2))
        unary = [matches[chosen.tobytes()] for chosen in forms]
        steps = [
            np.log(prior.likelihoods(place, _ADVANCES / _PER_PITCH, 0.07).sum(1))
            for place in range(prior.length - 1)
        ]
        half = (np.exp(prior.mean[P.LENGTH]) - np.exp(guesses[:, 2:3])) / 2
        loose = np.hypot(prior.deviation[P.X], prior.deviation[P.LENGTH] / 2)
        ends = [-P.surprise((along - prior.mean[P.X] - side * half) / loose) for side in (-1, 1)]
        # Random leanings make the guesses fall on different spacings, and so give second choices.
        knots = np.abs(np.linspace(0, 13, along.shape[1]) - np.arange(14)[:, None])
        lean = np.random.default_rng(0).normal(0, _LEANING * vary, (len(forms), len(guesses), 14))
        lean = (lean @ (1 - knots).clip(0)).astype(np.float32)
        totals = [unary[0] + ends[0].astype(np.float32) + lean[0]]
        for place, step in enumerate(steps, 1):
            best = np.full_like(totals[0], -1e9)
            for advance, gain in zip(_ADVANCES, step.tolist(), strict=True):
                view = best[..., advance:]
                np.maximum(view, totals[-1][..., :-advance] + gain, out=view)
            totals.append(best + unary[place] + lean[place])
        path = [(totals.pop() + ends[1]).argmax(2)[..., None]]
        scores = np.take_along_axis(unary[-1], path[0], 2)[..., 0]
        for place in reversed(range(len(steps))):
            before = path[0] - _ADVANCES
            options = np.take_along_axis(totals[place], before.clip(0), 2) - 1e9 * (before < 0)
            choice = (options + steps[place]).argmax(2)
            path.insert(0, (path[0] - _ADVANCES[choice][..., None]).clip(0))
            scores = (
                scores + steps[place][choice] + np.take_along_axis(unary[place], path[0], 2)[..., 0]
            )

        places = np.concatenate(path, 2)
        advances = np.diff(places) / _PER_PITCH
        shapes = np.tile(prior.mean, (*scores.shape, 1))
        shapes[..., :6] = guesses
        shapes[..., P.X] = np.take_along_axis(along[None], places[..., [0, -1]], 2).mean(2)
        shapes[..., P.Y] += guesses[:, P.SLOPE] * (shapes[..., P.X] - guesses[:, P.X])
        shapes[..., P.LENGTH] += np.log(1 + advances.sum(2))
        shapes[..., P.HEIGHT] -= shapes[..., P.LENGTH]
        scores = scores - P.surprise((shapes - prior.mean) / prior.deviation).sum(2)
        scores[1] -= _LIGHT_ON_DARK
        return scores, shapes, advances


def alike(prior: P.Prior, one: Array, other: Array, tolerance: float = _APART) -> bool:
    """Whether two poses put the top and foot of every character in the same place."""
    poses = np.array([one, other])
    gaps = np.abs(np.diff(_marks(poses, poses[:, prior.advances]), axis=0))
    near = (gaps < tolerance * _size(other, other[prior.advances])).all()
    return bool(near and one[P.CONTRAST] * other[P.CONTRAST] > 0)


def _blur_of(pose: Array) -> Array:
    return pose[[P.BLUR_Y, P.BLUR_X]].clip(0)


def _marks(shapes: Array, advances: Array) -> Array:
    """x and y of the top and foot of each character, for each of several poses."""
    warps = shapes.T[..., None, None]
    return P.to_region(warps, P.slots(advances)[0][:, None], np.array([[-0.5], [0.5]]))


def _size(shape: Array, advances: Array) -> Array:
    return np.asarray(
        np.exp(shape[P.LENGTH]) * np.array([P.slots(advances)[1], 0.6 * np.exp(shape[P.HEIGHT])])
    )

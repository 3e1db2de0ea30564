"""Learn glyphs, layout and surroundings from labelled photographs of one kind of plate."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.cluster import hierarchy

from explorable.picture import Picture
from explorable.verdicts.patterns import pose as P
from explorable.verdicts.patterns.drawing import Glyphs
from explorable.verdicts.patterns.fitting import Fitter
from explorable.verdicts.patterns.observed import Observed
from explorable.verdicts.patterns.pattern import Pattern
from explorable.verdicts.patterns.search import Search, patch_around
from explorable.verdicts.patterns.typeface import (
    BACKDROP,
    BACKDROP_SPAN,
    BODY,
    CELL,
    STANDARD,
    STEM,
    Advance,
    Array,
    Form,
    Layout,
    Typeface,
    stock,
)
from explorable_audit.errors import InputError

_VALUES = 700
_VARIATIONS = 20
_NEAR = 0.13, 0.4
"""How far the surroundings matter, in text lengths and character heights."""
_PER_FORM = 2
"""How many exemplars it takes for a character to get one more form."""
_MAX_FORMS = 5
_HAZE = 0.04
"""So much of the range at either end of a mean glyph is taken for blur, and cut off."""
_STOCK_COST = 6.0
_SCARCITY = 3.0
_TWINS = {"O": "0", "I": "1"}
"""Letters that are mostly stamped like a digit, of which there are more exemplars."""
_LEAST_LIKENESS = 0.45
_LEAST_DEVIATION = 0.008, 0.008, 0.015, 0.02, 0.015, 0.02, 0.03, 0.03, 0.02, 0.25, 0.1, 0.1


@dataclass(frozen=True)
class Sample:
    """A photograph, with its text found in it."""

    observed: Observed
    text: str
    shape: Array
    advances: Array
    polarity: float

    @classmethod
    def find(cls, observed: Observed, text: str, gaps: frozenset[int] = frozenset()) -> Self:
        pattern = Pattern(tuple(text), gaps)
        search = Search(observed, pattern, Typeface.load(None, pattern.alphabet), limit=_VALUES)
        pose = search.fits[0].pose
        shape, advances = pose[: len(P.SHAPE)], pose[search.prior.advances]
        return cls(observed, text, shape, advances, float(np.sign(pose[P.CONTRAST])))

    def refitted(self, typeface: Typeface) -> Self:
        prior = P.Prior.of(self.observed, Pattern(tuple(self.text)), typeface)
        prior = replace(prior, backdrop=prior.backdrop[:0])
        pose = prior.pose(self.shape, self.advances, self.polarity)
        pose[[P.BOLD, P.BLUR_X, P.BLUR_Y]] = 0
        patch = patch_around(self.observed, [pose], _VALUES)
        fitter = Fitter(patch, Glyphs(typeface.cells), typeface.costs, prior, pose)
        forms = typeface.forms_of(self.text)
        fit = fitter.improve(fitter.begin(pose, forms), forms, (2, 1))
        pose = fitter.improve(fit, forms, (1, 1), refit=False).pose
        return replace(self, shape=pose[: len(P.SHAPE)], advances=pose[prior.advances])

    @property
    def height(self) -> float:
        """Of its characters, in pixels."""
        return float(np.exp(self.shape[[P.LENGTH, P.HEIGHT]].sum()) * self.observed.region.size[0])

    def cut(self) -> tuple[Array, Array]:
        """Its characters' cells and its surroundings, with paper as 0 and ink as 1."""
        centres, pitch = P.slots(self.advances)
        across = _middles(CELL[1], CELL[1] / BODY[1] * np.exp(self.shape[P.FILL]) * pitch)
        down = _middles(CELL[0], CELL[0] / BODY[0])[:, None]
        cells = self._ink(centres[:, None, None] + across, down, self.height / BODY[0])
        own = np.abs(across) <= max(pitch / 2, across[-1] * BODY[1] / CELL[1] * 1.1)
        paper, ink = np.percentile(cells[:, 1:-1, own], (20, 95), axis=(1, 2))
        contrast = np.polyval(np.polyfit(centres, ink - paper, min(len(centres) // 4, 1)), centres)
        contrast = np.maximum(contrast, max(0.5 * np.median(ink - paper), 1e-6))
        cells = ((cells - paper[:, None, None]) / contrast[:, None, None]).clip(-0.2, 1.3) * own
        cells[:, [0, -1]] = 0

        u, v = _middles(BACKDROP[1], BACKDROP_SPAN[1]), _middles(BACKDROP[0], BACKDROP_SPAN[0])
        around = self._ink(u, v[:, None], self.height * BACKDROP_SPAN[0] / BACKDROP[0])
        around = (around - np.interp(u, centres, paper)) / np.interp(u, centres, contrast)
        taken = np.outer(np.abs(v) < down[-2], np.abs(u - centres[:, None]).min(0) < pitch / 2)
        return cells, around.clip(-1.5, 2) * ~taken

    def _ink(self, u: Array, v: Array, spacing: float) -> Array:
        smoothing = 0.4 * np.sqrt(max(spacing**2 - 1, 0))
        return self.polarity * self.observed.at(P.to_region(self.shape, u, v), smoothing=smoothing)


def learn(
    samples: Sequence[Sample], progress: Callable[[float], object] = lambda _: None
) -> tuple[Typeface, list[int]]:
    """The typeface, and the places of the samples in which the label's text was not found."""
    first, _ = _estimate(samples)
    refitted = []
    for sample in samples:
        refitted.append(sample.refitted(first))
        progress(len(refitted) / len(samples))
    return _estimate(refitted)


def _estimate(samples: Sequence[Sample]) -> tuple[Typeface, list[int]]:
    alphabet = "".join(sorted(set(STANDARD).union(*(sample.text for sample in samples))))
    plain = Typeface.load(None, alphabet)
    templates = _standardised(plain.cells)
    exemplars: dict[str, list[tuple[Array, float]]] = defaultdict(list)
    kept, surroundings, unfit = [], [], []
    for place, sample in enumerate(_evened(samples)):
        cells, around = sample.cut()
        likeness = _standardised(cells) @ templates.T
        own = np.array(
            [row[f].max() for row, f in zip(likeness, plain.forms_of(sample.text), strict=True)]
        )
        # A label with a slip, or a character under dirt, must not spoil a glyph.
        sound = (own > _LEAST_LIKENESS) & (own > likeness.max(1) - 0.12)
        if sound.mean() < 0.6:
            unfit.append(place)
            continue
        kept.append(sample)
        surroundings.append(around)
        for character, cell, usable in zip(sample.text, cells, sound, strict=True):
            if usable:
                exemplars[character].append((cell, min(sample.height / BODY[0], 1) ** 2))
    if not kept:
        raise InputError(
            "no photograph shows its label's text inside its box; check the boxes and the texts"
        )
    heavier = np.median(
        [
            cell.sum() / plain.cells[plain.characters == character].sum((1, 2)).mean()
            for character, seen in exemplars.items()
            for cell, _ in seen
        ]
    )
    stem, forms = round(float(np.clip(STEM * heavier, 0.12, 0.36)), 2), []
    for character in alphabet:
        seen = exemplars[character]
        twins = exemplars[_TWINS[character]] if character in _TWINS else []
        # A shape that rests on few exemplars should not win a close contest by its accidents.
        scarcity = _SCARCITY / (1 + len(seen + twins))
        forms += _forms(character, seen + twins, scarcity)
        forms += stock(character, scarcity + _STOCK_COST * np.log1p(len(seen)), stem)
    return Typeface.of(forms, _layout(kept, np.array(surroundings)), len(kept)), unfit


def _evened(samples: Sequence[Sample]) -> list[Sample]:
    """With the usual advances where theirs are close, so that a glyph keeps its place in its cell."""
    evened = []
    for sample in samples:
        if len(sample.text) > 2:
            others = np.array(
                [each.advances for each in samples if len(each.text) == len(sample.text)]
            )
            near = np.abs(others - sample.advances) < 0.2
            advances = np.nanmedian(np.where(near, others, np.nan), 0)
            wanted, found = P.slots(advances)[0], P.slots(sample.advances)[0]
            stretch, shift = np.polyfit(wanted, found, 1)
            if np.abs(stretch * wanted + shift - found).max() * len(found) < 0.12:
                shape = sample.shape.copy()
                shape[[P.X, P.Y]] = P.to_region(shape, shift, np.zeros(()))
                shape[[P.LENGTH, P.HEIGHT]] += np.log(stretch) * np.array([1, -1])
                sample = replace(sample, shape=shape, advances=advances)
        evened.append(sample)
    return evened


def _forms(
    character: str, seen: list[tuple[Array, float]], cost: float
) -> list[tuple[Form, Array]]:
    """The mean of the exemplars, and the means of groups of them that look alike."""
    if not seen:
        return []
    cells, weights = map(np.array, zip(*seen, strict=True))
    groups = [np.ones(len(cells), bool)]
    if len(cells) > 1:
        tree = hierarchy.ward(_standardised(cells))
        members = hierarchy.fcluster(tree, min(len(cells) // _PER_FORM + 1, _MAX_FORMS), "maxclust")
        groups += [members == group for group in range(1, members.max() + 1) if members.max() > 1]
    return [
        (
            Form(
                character=character,
                cost=cost - 0.5 * np.log(group.mean()),
                doubt=1 / (1 + group.sum()),
            ),
            (np.average(cells[group], 0, weights[group]) - _HAZE) / (1 - 2 * _HAZE),
        )
        for group in groups
    ]


def _layout(samples: Sequence[Sample], surroundings: Array) -> Layout:
    shapes = np.array([sample.shape for sample in samples])
    middle = np.median(shapes, 0)
    # With few photographs, the spread is mostly that of any text.
    plain = P.Prior.plain(samples[0].observed.region).deviation
    spread = 1.48 * np.median(np.abs(shapes - middle), 0)
    spread = np.sqrt((len(shapes) * spread**2 + plain**2) / (len(shapes) + 1))
    middle[[P.SLOPE, P.SHEAR, P.TAPER, P.TILT, P.BOLD]] = 0
    advances = {
        length: tuple(
            map(_mixture, np.array([s.advances for s in samples if len(s.text) == length]).T)
        )
        for length in sorted({len(sample.text) for sample in samples})
    }
    mean = surroundings.mean(0)
    departures = surroundings - mean
    u, v = map(_middles, BACKDROP[::-1], BACKDROP_SPAN[::-1])
    # What lies far from the text varies most, and matters least.
    along, down = (np.abs(u) - 0.5).clip(0) / _NEAR[0], (np.abs(v) - 0.5).clip(0) / _NEAR[1]
    near = np.exp(-np.add.outer(down**2, along**2))
    mixes = np.linalg.svd((departures * near).reshape(len(departures), -1), False)[0]
    variations = np.tensordot(mixes.T[: min(_VARIATIONS, len(samples) - 1)], departures, 1)
    layers = np.vstack([mean, variations.reshape(-1, BACKDROP[1]) / np.sqrt(len(samples))])
    return Layout(
        placement=tuple(zip(middle, np.maximum(spread, _LEAST_DEVIATION), strict=True)),
        advances=advances,
        backdrop=Picture(layers.round(4)),
    )


def _mixture(advances: Array) -> tuple[Advance, ...]:
    return tuple(
        (
            len(part) / (len(advances) + 1),
            float(np.median(part)),
            float(np.sqrt((part.var() * len(part) + usual**2) / (len(part) + 1) + 0.02**2)),
        )
        for part, usual in ((advances[advances < P.GAP], 0.05), (advances[advances >= P.GAP], 0.2))
        if len(part)
    )


def _standardised(cells: Array) -> Array:
    rows = ndimage.gaussian_filter(cells, (0, 1, 1)).reshape(len(cells), -1)
    rows -= rows.mean(1, keepdims=True)
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9))


def _middles(count: int, span: float) -> Array:
    return ((np.arange(count) + 0.5) / count - 0.5) * span

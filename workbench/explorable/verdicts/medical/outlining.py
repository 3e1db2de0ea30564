"""The outlines that a finding could have, from a click near its middle.

A click may mean the disc that stands out most, the one that stands out once that is taken away, or
something too faint to stand out at all. Each reading has a share of the outlines.
"""

import math
from collections.abc import Generator as Steps
from dataclasses import dataclass

import numpy as np

from explorable.engine.outcome import Progress
from explorable.tools.selection import Point
from explorable.verdicts.medical.fits import Fit
from explorable.verdicts.medical.ovals import Ovals, aim
from explorable.verdicts.medical.slices import Array, Slice
from explorable_audit.box import Box
from explorable_audit.errors import InputError

_LARGEST_MM = 40
_MOST_PIXELS = 512
"""The widest finding, in output pixels."""
_LEEWAY = 1.8
"""By what factor a finding may be smaller or larger than the user says."""
_SCAN_STEP = 1.5
_TRUST = 0.8
"""How much a reading's log likelihood ratio counts. Anatomy has round things of its own."""
_CHANCE = 2.5
"""The ratio that a finding too faint to stand out is credited with."""
_NEGLIGIBLE = 0.02
_STANDS_OUT = 7.0
_NESTED = 0.5
"""A disc under this share of another's diameter is a finding of its own."""
_RIPPLE = 0.02
"""Unless it has under this share of the other's contrast, as a reconstruction's own ripples do."""
_UNRIVALLED = 0.9
_COUNT = 768


@dataclass(frozen=True)
class Outlines:
    """A sample, in random order."""

    slice: Slice
    box: Box
    outlines: Array
    """As `draw` takes them."""
    contrasts: Array
    stands_out: bool
    """Whether the leading reading is more than noise would give."""
    unrivalled: bool
    """Whether its share is so large that a range is about it alone."""

    @property
    def conclusive(self) -> bool:
        return self.stands_out and self.unrivalled


def outline(
    slice: Slice, at: Point, about: float | None, random: np.random.Generator
) -> Steps[Progress, None, Outlines]:
    """Sample the outlines of the finding at ``at``, whose diameter may be known to be ``about``."""
    sizes = sizes_tried(slice, about)
    first = _scan(slice, at, sizes)[0]
    yield Progress(0.2)
    ovals = Ovals(first, at)
    readings, box = [ovals.sample(random)], ovals.box
    yield Progress(0.6)
    typical = readings[0][np.argsort(readings[0][:, 2])[len(readings[0]) // 2]]
    rest = slice.minus(typical[-1] * slice.seen(typical[None, :-1], box)[0], box)
    rivals, lead = _scan(rest, at, sizes), _merit(first, at)
    # A lesion inside a round organ stands out less than the organ, and may still be what is meant.
    inner = [
        fit
        for fit in rivals
        if fit.best[0][2] < _NESTED * typical[2]
        and abs(fit.best[1]) > _RIPPLE * abs(typical[-1])
        and _merit(fit, at) > _STANDS_OUT
    ]
    second = (inner or rivals)[0]
    merits = np.array([lead, lead if inner else min(_merit(second, at), lead), _CHANCE])
    shares = np.exp(_TRUST * (merits - merits.max()))
    shares[shares < _NEGLIGIBLE] = 0
    counts = np.round(_COUNT * shares / shares.sum()).astype(int)
    yield Progress(0.7)
    readings.append(readings[0])
    if counts[1]:
        ovals = Ovals(second, at)
        readings[1], box = ovals.sample(random), box | ovals.box
    readings.append(_unseen(slice, at, sizes, random))
    if counts[2]:
        box |= slice.box_at(at, tuple(int(sizes[1] / p) + 9 for p in slice.spacing))
    parts = [random.permutation(rows)[:n] for rows, n in zip(readings, counts, strict=True)]
    drawn = random.permutation(np.vstack(parts))
    clear = bool(merits[0] > _STANDS_OUT), bool(counts[0] >= _UNRIVALLED * _COUNT)
    return Outlines(slice, box, drawn[:, :-1], drawn[:, -1], *clear)


def sizes_tried(slice: Slice, about: float | None) -> tuple[float, float]:
    widest = _MOST_PIXELS / slice.camera.scale * min(slice.spacing)
    if not about:
        return slice.pixel, min(max(_LARGEST_MM, 4 * slice.pixel), widest)
    if not slice.pixel / 4 <= about <= widest:
        raise InputError(
            f"findings of {slice.pixel / 4:.2g} to {widest:.3g} mm can be measured at this scale "
            "and pixel size; check both, and the diameter"
        )
    return about / _LEEWAY, about * _LEEWAY


def _scan(slice: Slice, at: Point, sizes: tuple[float, float]) -> list[Fit]:
    """A disc of each size, the one that stands out most first."""
    count = max(round(math.log(sizes[1] / sizes[0], _SCAN_STEP)), 1)
    diameters = np.geomspace(*sizes, 2 * count + 1)[1::2]
    fits = [fit for d in diameters if (fit := Fit(slice, at, float(d), 1)).clutter.usable]
    if not fits:
        raise InputError(
            "the image leaves too little around the finding to measure it by; open a larger part "
            "of the slice, or check the pixel size"
        )
    return sorted(fits, key=lambda fit: -_merit(fit, at))


def _merit(fit: Fit, at: Point) -> float:
    x, y, diameter = map(float, fit.best[0][:3])
    return fit.gain - (math.dist((x, y), at) / aim(fit.slice, diameter)) ** 2 / 2 / _TRUST


def _unseen(
    slice: Slice, at: Point, sizes: tuple[float, float], random: np.random.Generator
) -> Array:
    rows = np.zeros((_COUNT, 7))
    rows[:, 2] = np.exp(random.uniform(math.log(sizes[0]), math.log(sizes[1]), _COUNT))
    rows[:, :2] = random.normal(at, aim(slice, rows[:, 2:3]) / 2, (_COUNT, 2))
    return rows

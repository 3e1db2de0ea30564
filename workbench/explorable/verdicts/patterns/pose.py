"""What is unknown besides the characters, and what is expected of it before the evidence is seen.

Text has coordinates of its own: u runs from -1/2 to 1/2 along it, and v from -1/2 at the top of
the characters to 1/2 at their foot.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from explorable.verdicts.patterns.observed import Observed, Region
from explorable.verdicts.patterns.pattern import Pattern
from explorable.verdicts.patterns.typeface import BACKDROP, Advance, Array, Typeface

SHAPE = X, Y, LENGTH, HEIGHT, SLOPE, SHEAR, TAPER, TILT, FILL, BOLD, BLUR_X, BLUR_Y = range(12)
"""Places in a pose. LENGTH, HEIGHT (in lengths) and FILL (width in pitches) are logarithms."""
WARP = slice(8)
CONTRAST, PAPER = 12, 13
GAP = 1.25
"""An advance beyond this many pitches is a gap."""

_BOX_ERROR = 0.6
"""How far the edge of a box is commonly off, in evidence pixels."""
_TAILS = 4
"""The degrees of freedom of Student's t, which every expectation follows."""
_PLAIN: tuple[Advance, ...] = (0.7, 1, 0.05), (0.18, 0.95, 0.17), (0.12, 1.55, 0.35)
_PARTED: tuple[Advance, ...] = (0.15, 1, 0.05), (0.85, 1.5, 0.35)
_UNUSUAL = 0.15
"""The share of texts that are taken not to follow a learned layout."""


def to_text(warp: Array, points: Array) -> tuple[Array, Array]:
    """u and v of ``points`` in the region. Leading axes of ``warp`` give leading axes of both."""
    x, y, length, height, slope, shear, taper, tilt = np.moveaxis(warp, -1, 0)[..., None]
    across, down = points[:, 0] - x, points[:, 1] - y
    scale = np.exp(length) * np.maximum(1 + taper * across + tilt * down, 0.2)
    return (
        (across + (slope / 2 + shear) * down) / scale,
        (down - slope * across) / (scale * np.exp(height)),
    )


def to_region(warp: Array, u: Array, v: Array) -> Array:
    """The inverse of `to_text`."""
    x, y, length, height, slope, shear, taper, tilt = warp[WARP]
    along, down = u * np.exp(length), v * np.exp(length + height)
    lean = slope / 2 + shear
    across, down = along - lean * down, down + slope * along
    scale = 1 + slope * lean - taper * across - tilt * down
    return np.stack([x + across / scale, y + down / scale], -1)


def slots(advances: Array) -> tuple[Array, Array]:
    """u of the middle of each character, and the pitch."""
    ends = np.cumulative_sum(advances, axis=-1, include_initial=True) + 1
    return (ends - 0.5) / ends[..., -1:] - 0.5, 1 / ends[..., -1]


def further_blur(pose: Array) -> float:
    """Beyond the camera's, as a Gaussian's sigma along the axis that has more, in blocks."""
    return float(np.sqrt(max(*pose[[BLUR_X, BLUR_Y]], 0)))


def surprise(deviations: Array) -> Array:
    """The negative log-density of standardised ``deviations``, from 0."""
    return np.asarray((_TAILS + 1) / 2 * np.log1p(deviations**2 / _TAILS))


@dataclass(frozen=True)
class Prior:
    """A pose is one vector: `SHAPE`, contrast, paper, then advances, gains and backdrop weights."""

    mean: Array
    deviation: Array
    """Both of `SHAPE`."""
    mixtures: tuple[Array, ...]
    """For each advance, its rows of share, mean and deviation."""
    backdrop: Array
    reach: float = 15
    """How many deviations the shape may stray."""

    @classmethod
    def of(cls, observed: Observed, pattern: Pattern, typeface: Typeface) -> Self:
        advances = [_PARTED if n in pattern.gaps else _PLAIN for n in range(len(pattern) - 1)]
        mixtures = list(map(np.array, advances))
        if not (layout := typeface.layout):
            return cls.plain(observed.region, mixtures)
        for place, learned in enumerate(layout.advances.get(len(pattern), ())):
            unusual = mixtures[place] * (_UNUSUAL, 1, 1)
            mixtures[place] = np.concatenate([np.reshape(learned, (-1, 3)), unusual])
        prior = cls.plain(observed.region, mixtures, dict(enumerate(layout.placement[:BLUR_X])))
        return replace(prior, backdrop=layout.backdrop.pixels.reshape(-1, *BACKDROP))

    @classmethod
    def plain(
        cls,
        region: Region,
        mixtures: Sequence[Array] = (),
        known: Mapping[int, tuple[float, float]] | None = None,
    ) -> Self:
        """For any line of text that fills most of ``region``, but for what is ``known``."""
        expected = {
            X: (0, 0.035),
            Y: (0, 0.07 * region.aspect),
            LENGTH: (np.log(0.86), 0.08),
            HEIGHT: (np.log(0.58 * region.aspect / 0.86), 0.2),
            SLOPE: (0, 0.04),
            SHEAR: (0, 0.05),
            TAPER: (0, 0.06),
            TILT: (0, 0.05),
            FILL: (np.log(0.78), 0.08),
            BOLD: (0, 0.4),
            BLUR_X: (0.03, 0.15),
            BLUR_Y: (0.03, 0.15),
            **(known or {}),
        }
        mean, deviation = np.array([expected[place] for place in SHAPE]).T
        error = _BOX_ERROR / region.size[0]
        deviation[:HEIGHT] = np.hypot(deviation[:HEIGHT], error * np.array([1, 1, 1.4]))
        return cls(mean, deviation, tuple(mixtures), np.zeros((0, *BACKDROP), np.float32))

    @property
    def length(self) -> int:
        return len(self.mixtures) + 1

    @property
    def advances(self) -> slice:
        return slice(PAPER + 1, PAPER + self.length)

    @property
    def gains(self) -> slice:
        return slice(self.advances.stop, self.advances.stop + self.length)

    @property
    def weights(self) -> slice:
        return slice(self.gains.stop, self.gains.stop + len(self.backdrop))

    def pose(self, shape: Array, advances: Array, contrast: float) -> Array:
        weights = np.arange(len(self.backdrop)) == 0
        return np.concatenate([shape, (contrast, 0), advances, np.zeros(self.length), weights])

    def likelihoods(self, place: int, advances: Array, rounding: float = 0) -> Array:
        """The density of ``advances`` under each part of one mixture, on a last axis."""
        share, mean, deviation = self.mixtures[place].T
        deviation = np.hypot(deviation, rounding)
        spread = (advances[..., None] - mean) / deviation
        return np.asarray(share / deviation * np.exp(-0.5 * spread**2) + 1e-12)

    def around(self, pose: Array) -> tuple[Array, Array, float]:
        """The Gaussian that stands for the prior near ``pose``: its mean and precision.

        Last comes what must be added to that Gaussian's cost to give the prior's.
        """
        standard = (pose[: len(SHAPE)] - self.mean) / self.deviation
        firmness = (_TAILS + 1) / (_TAILS + standard**2)
        extra = (surprise(standard) - (firmness * standard**2 - np.log(firmness)) / 2).sum()
        parts = np.zeros((self.length - 1, 3))
        for place, advance in enumerate(pose[self.advances]):
            parts[place] = self.mixtures[place][self.likelihoods(place, advance).argmax()]
        mean = self.pose(self.mean, parts[:, 1], pose[CONTRAST])
        mean[PAPER] = pose[PAPER]
        deviation = np.ones(len(pose))
        deviation[: len(SHAPE)] = self.deviation / np.sqrt(firmness)
        deviation[[CONTRAST, PAPER]], deviation[self.advances] = 2, parts[:, 2]
        deviation[self.weights][:1] = 0.3
        precision = np.diag(deviation**-2.0)
        precision[self.gains, self.gains] = self._gain_precision
        return mean, precision, float(extra - np.log(parts[:, 0]).sum())

    @cached_property
    def _gain_precision(self) -> Array:
        """Light changes the contrast slowly along the text."""
        apart = np.subtract.outer(*[np.arange(self.length)] * 2)
        return np.linalg.inv(0.12**2 * np.exp(-((apart / 4) ** 2)) + 0.04**2 * (apart == 0))

    def limited(self, pose: Array) -> Array:
        """Within what can be drawn."""
        pose = pose.copy()
        shape = pose[: len(SHAPE)]
        shape[:BLUR_X] = shape.clip(
            *(self.mean + n * self.deviation for n in (-self.reach, self.reach))
        )[:BLUR_X]
        pose[BOLD] = pose[BOLD].clip(-1.2, 1.5)
        shape[BLUR_X:] = shape[BLUR_X:].clip(-0.1, 9)
        pose[self.advances] = pose[self.advances].clip(0.5, 4)
        pose[self.gains] = pose[self.gains].clip(-0.7, 1)
        return pose

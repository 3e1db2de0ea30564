"""Straight motion and defocus, from the dark lines or rings that they leave in the spectrum.

The cepstrum proposes candidates (Cannon, 1976). Each is refined by the correlation of its own
pattern of zeros with the ripple of the logarithmic spectrum.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from scipy import fft, ndimage, optimize, special

from explorable.camera.kernels import Floats
from explorable.camera.spectrum import power, textured
from explorable_audit.arrays import Pixels

SHORTEST = 4.0
"""Below this many pixels the first zero is too near the limit of the spectrum to be told."""
_TILE, _TILES, _MIN_SIDE = 192, 16, 40
_PEAKS = 3


@dataclass(frozen=True)
class Zeros:
    kind: Literal["motion", "defocus"]
    extent: float
    angle: float
    correlation: float
    significance: float
    """The correlation, times the root of the number of frequencies that it rests on."""


def find_zeros(colour: Pixels) -> Zeros | None:
    """The streak or disc that matches best, however poorly. None if the image is small or flat."""
    if min(colour.shape[:2]) < _MIN_SIDE:
        return None
    tiles = textured(colour, _TILE, _TILES)
    if not np.ptp(tiles):
        return None
    spectrum, longest = _Spectrum(tiles), min(tiles[0].shape) / 3.5
    diameter = max(
        np.geomspace(SHORTEST, longest, 40), key=lambda d: spectrum.match("defocus", d).significance
    )
    starts = [spectrum.match("defocus", diameter)]
    starts += [spectrum.match("motion", *streak) for streak in spectrum.streaks(longest)]
    best = sorted(starts, key=lambda zeros: -zeros.significance)[:2]
    return max(map(spectrum.refined, best), key=lambda zeros: zeros.significance)


class _Spectrum:
    def __init__(self, tiles: list[Floats]) -> None:
        measured = power(tiles)
        self._shape = measured.shape
        up, right = np.meshgrid(
            -fft.fftfreq(len(measured)), fft.fftfreq(measured.shape[1]), indexing="ij"
        )
        noise = max(np.median(measured[np.hypot(up, right) > 0.35]), (np.ptp(tiles) / 400) ** 2)
        self._log = np.log(measured + noise)
        level = np.exp(ndimage.gaussian_filter(self._log, 3, mode="wrap"))
        self._clear = np.square(1 - noise / level) * (np.hypot(up, right) > 2 / min(self._shape))
        self._used = (self._clear > 0.1) & (right >= 0)
        self._up, self._right, self._weights = (v[self._used] for v in (up, right, self._clear))
        self._ripple = lru_cache(maxsize=None)(self._ripple_at)

    def _ripple_at(self, octave: float) -> Floats:
        """The spectrum less its trend, for a blur of about 2**octave pixels."""
        sigmas = [0.4 * n / 2**octave for n in self._shape]
        ripple: Floats = self._log - ndimage.gaussian_filter(self._log, sigmas, mode="wrap")
        return ripple

    def streaks(self, longest: float) -> list[tuple[float, float]]:
        """The length and angle of the deepest pits of the cepstrum."""
        cepstrum = fft.ifft2(self._ripple(2) * self._clear).real
        up, right = (fft.fftfreq(n, 1 / n) for n in self._shape)
        length = np.hypot(up[:, None], right)
        pits = cepstrum == ndimage.minimum_filter(cepstrum, 5, mode="wrap")
        rows, columns = np.nonzero(pits & (length >= SHORTEST) & (length <= longest) & (right >= 0))
        deepest = np.argsort((cepstrum * np.sqrt(length))[rows, columns])[:_PEAKS]
        return [
            (float(length[y, x]), float(np.degrees(np.arctan2(-up[y], right[x]))))
            for y, x in zip(rows[deepest], columns[deepest], strict=True)
        ]

    def match(
        self, kind: Literal["motion", "defocus"], extent: float, angle: float = 0, near: float = 0
    ) -> Zeros:
        """``near`` is the extent that sets the trend, so that it stays put during a refinement."""
        if kind == "motion":
            turn = np.radians(angle)
            x = np.pi * extent * np.abs(self._right * np.cos(turn) + self._up * np.sin(turn))
            pattern, first = np.square(np.sin(x)), np.pi
        else:
            x = np.pi * extent * np.hypot(self._right, self._up)
            pattern, first = np.square(special.j1(x)) * np.pi / 2 * x, 3.83
        # A real blur varies over the image, which fills in the later zeros.
        weights = self._weights * np.clip(2 * x / first - 1, 0, 1) / (1 + (x / 10) ** 4)
        # A smooth blur that sinks into the noise looks like a first zero, but never comes back.
        lobe = self._weights[(x > 1.2 * first) & (x < 1.6 * first)].sum()
        ring = np.pi / 2 * (1.6**2 - 1.2**2) * (first / np.pi / extent) ** 2 * self._log.size
        if (count := float(weights.sum())) < 5 or (kind == "defocus" and lobe < 0.25 * ring):
            return Zeros(kind, extent, angle, 0, 0)
        ripple = self._ripple(round(2 * np.log2(near or extent)) / 2)[self._used]
        moments = np.cov(ripple, np.log(pattern + 0.15), aweights=weights)
        correlation = float(moments[0, 1] / np.sqrt(moments[0, 0] * moments[1, 1] + 1e-30))
        return Zeros(kind, float(extent), float(angle % 180), correlation, correlation * count**0.5)

    def refined(self, start: Zeros) -> Zeros:
        def at(steps: Floats) -> Zeros:
            extent = start.extent * float(np.exp(0.04 * steps[0]))
            turn = float(steps[-1]) * 40 / start.extent * (start.kind == "motion")
            return self.match(start.kind, extent, start.angle + turn, start.extent)

        size = 1 + (start.kind == "motion")
        options = {
            "initial_simplex": np.eye(size + 1, size),
            "xatol": 0.05,
            "fatol": 1e-3,
            "maxfev": 60,
        }
        found = optimize.minimize(
            lambda steps: -at(steps).correlation,
            np.zeros(size),
            method="Nelder-Mead",
            bounds=[(-5, 5)] * size,
            options=options,
        )
        return at(found.x)

"""How the evidence may differ from the right prediction: a Gaussian process, fitted to the case.

Its parts are the sensor's noise, the grain of compression, flaws of the print at two sizes, uneven
light, and the clutter and detail of whatever lies beside the characters.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from explorable.verdicts.patterns.drawing import Patch
from explorable.verdicts.patterns.typeface import Array

PARTS = NOISE, GRAIN, FINE, COARSE, LIGHT, CLUTTER, DETAIL = range(7)
_EVERYWHERE, _BESIDE = slice(CLUTTER), slice(CLUTTER, None)
_USUAL = np.array([0.04, 0.08, 0.09, 0.06, 0.17, 0.4, 0.15]) ** 2
"""Their variances before fitting, where the values have a variance of 1."""
_LEAST = np.array([0.01, 0.01, 0.03, 0.02, 0.05, 0.1, 0.05]) ** 2
_PSEUDO_COUNT = 3
_PIXEL = 0.55
"""Over how many pixels the camera alone correlates fine detail."""


class Discrepancy:
    def __init__(self, patch: Patch, height: float) -> None:
        """``height`` is that of the characters, in evidence pixels."""
        observed = patch.observed
        raw = observed.values.ravel()[patch.index]
        self.offset, self.unit = float(raw.mean()), float(raw.std()) or 1.0
        self.values = (raw - self.offset) / self.unit
        self.bound = observed.bound.ravel()[patch.index]

        rows, columns = np.divmod(patch.index, observed.values.shape[1])
        rows, columns = rows - rows.min(), columns - columns.min()
        keys = rows * (2 * columns.max() + 1) + columns
        lags = np.mgrid[-rows.max() : rows.max() + 1, -columns.max() : columns.max() + 1]
        squared = (lags**2).sum(0).ravel() * observed.step**2
        pixel = _PIXEL * observed.block

        def bell(size: float) -> Array:
            return np.asarray(np.exp(-squared / (2 * (pixel**2 + (size * height) ** 2))))

        clutter = np.exp((pixel - np.sqrt(squared + pixel**2)) / (0.6 * height))
        grain = _grain(lags.shape[1:], observed.step / observed.block)
        tables = np.array(
            [squared == 0, grain, bell(0.05), bell(0.18), bell(0.9), clutter, bell(0.08)],
            np.float32,
        )
        tables[np.abs(tables) < 1e-6] = 0
        self._shapes = tables.take(np.subtract.outer(keys + len(squared) // 2, keys), 1)
        self.usual, self._least = _USUAL.copy(), _LEAST.copy()
        if observed.rounding:
            known = observed.rounding.covariance(*np.divmod(patch.index, observed.values.shape[1]))
            self._shapes[GRAIN] = known / known.diagonal().mean()
            self.usual[GRAIN] = self._least[GRAIN] = known.diagonal().mean() / self.unit**2
        if observed.noise is not None:
            self._shapes[NOISE] = observed.noise[np.ix_(patch.index, patch.index)]

    def whitening(self, variances: Array, inside: Array, slack: Array | float = 0) -> "Whitening":
        """``inside`` is each value's share in the characters; ``slack`` is more variance for it."""
        outside = (1 - inside).clip(0, 1).astype(np.float32)
        covariance = self._sum(variances, _BESIDE)
        covariance *= outside
        covariance *= outside[:, None]
        covariance += self._sum(variances, _EVERYWHERE)
        # The last term keeps single precision positive definite.
        covariance.ravel()[:: len(outside) + 1] += slack + 1e-4 * variances.sum()
        factor, failed = lapack.spotrf(covariance.T, lower=True, overwrite_a=True)
        if failed:
            return self.whitening(variances, inside, 4 * slack + 1e-3 * variances.sum())
        cost = float(np.log(factor.diagonal(), dtype=float).sum())
        inverse, _ = lapack.strtri(factor, lower=True, overwrite_c=True)
        return Whitening(inverse, cost, outside)

    def refitted(
        self, variances: Array, whitening: "Whitening", residual: Array, absorbed: Array
    ) -> Array:
        """One of MacKay's fixed-point steps towards the likeliest variances.

        The residual is whitened, as are the orthonormal rows along which the pose ``absorbed`` it.
        """
        back = np.vstack([residual, absorbed]).astype(np.float32) @ whitening.inverse
        # The lower half of the precision, which counts twice but for its diagonal.
        half, _ = lapack.slauum(whitening.inverse, lower=True)
        if len(absorbed):
            half = blas.ssyrk(-1, back[1:].T, 1, half, lower=True, overwrite_c=True)
        np.fill_diagonal(half, half.diagonal() / 2)
        seen, expected, pull = np.zeros(len(PARTS)), np.zeros(len(PARTS)), back[0]
        for part, shape in enumerate(self._shapes):
            if part == CLUTTER:
                half *= whitening.outside
                half *= whitening.outside[:, None]
                pull = pull * whitening.outside
            seen[part], expected[part] = pull @ shape @ pull, 2 * np.vdot(shape, half.T)
        seen, expected = np.clip([seen, expected], 0, None) * variances + _PSEUDO_COUNT
        return np.asarray(np.maximum(variances * (seen / expected).clip(0.15, 8), self._least))

    def setting(self, variances: Array, inside: Array, prediction: Array) -> Array:
        """The likeliest uneven light and clutter, given a ``prediction`` without them."""
        whitening = self.whitening(variances, inside)
        back = whitening((self.values - prediction)[None])[0] @ whitening.inverse
        beside = whitening.outside * (self._sum(variances, _BESIDE) @ (whitening.outside * back))
        return np.asarray(variances[LIGHT] * (self._shapes[LIGHT] @ back) + beside)

    @cached_property
    def blank(self) -> Array:
        """The negative log-likelihood of each value, given those before it, if all is clutter."""
        variances, nowhere = self.usual, np.zeros(len(self.values))
        for _ in range(3):
            whitening = self.whitening(variances, nowhere)
            residual = whitening(self.values[None])[0]
            variances = self.refitted(variances, whitening, residual, np.zeros((0, len(nowhere))))
        whitening = self.whitening(variances, nowhere)
        return whitening.costs(whitening(self.values[None])[0])

    def _sum(self, variances: Array, parts: slice) -> Array:
        return np.tensordot(variances[parts].astype(np.float32), self._shapes[parts], 1)


@dataclass(frozen=True)
class Whitening:
    inverse: Array
    """Of the covariance's Cholesky factor."""
    cost: float
    """Half the logarithm of its determinant."""
    outside: Array

    def __call__(self, rows: Array) -> Array:
        white = blas.strmm(1, self.inverse, rows.astype(np.float32).T, lower=True, overwrite_b=True)
        return np.asarray(white.T)

    def costs(self, residual: Array) -> Array:
        """Each value's part in the negative log-likelihood of a whitened residual."""
        squares = residual.astype(float) ** 2
        scale = max(squares.mean(), 0.05)
        return np.asarray((np.log(scale) + squares / scale) / 2 - np.log(self.inverse.diagonal()))


def profiled(squares: float, count: int) -> float:
    """The negative log-likelihood of a whitened residual, at its likeliest scale."""
    return float(count / 2 * (1 + np.log(max(squares / count, 0.05))))


def _grain(shape: tuple[int, ...], spacing: float) -> Array:
    """The correlation of a codec's rounding, whose steps grow with frequency, at every lag."""
    frequency = np.hypot(*np.meshgrid(*(np.fft.fftfreq(n, spacing) for n in shape), indexing="ij"))
    power = np.interp(frequency, (0.1, 0.42), (0.12, 1)) ** 2
    return np.fft.fftshift(np.fft.ifft2(power / power.mean()).real).ravel()

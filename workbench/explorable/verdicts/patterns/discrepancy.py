"""How the evidence may differ from the right prediction: a Gaussian process, fitted to the case.

Its parts are the sensor's noise, flaws of the print at two sizes, uneven light, and whatever lies
beside the characters.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from explorable.verdicts.patterns.drawing import Patch
from explorable.verdicts.patterns.typeface import Array

PARTS = NOISE, FINE, COARSE, LIGHT, CLUTTER = range(5)
USUAL = np.array([0.12, 0.2, 0.1, 0.25, 1.2]) ** 2
"""Their variances before fitting, where the values have a variance of 1."""
_LEAST = np.array([0.03, 0.04, 0.03, 0.05, 0.1]) ** 2
_PSEUDO_COUNT = 3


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
        pixel = 0.55 * observed.block

        def bell(size: float) -> Array:
            return np.asarray(np.exp(-squared / (2 * (pixel**2 + (size * height) ** 2))))

        clutter = np.exp((pixel - np.sqrt(squared + pixel**2)) / (0.6 * height))
        tables = np.array([squared == 0, bell(0.05), bell(0.18), bell(0.9), clutter], np.float32)
        tables[tables < 1e-6] = 0
        self._shapes = tables.take(np.subtract.outer(keys + len(squared) // 2, keys), 1)
        if observed.noise is not None:
            noise = observed.noise[np.ix_(patch.index, patch.index)]
            self._shapes[NOISE] = noise / np.median(noise.diagonal())

    def whitening(self, variances: Array, inside: Array, slack: Array | float = 0) -> "Whitening":
        """``inside`` is each value's share in the characters; ``slack`` is more variance for it."""
        outside = (1 - inside).clip(0, 1).astype(np.float32)
        covariance = self._shapes[CLUTTER] * outside
        covariance *= outside[:, None] * np.float32(variances[CLUTTER])
        covariance += np.tensordot(
            variances[:CLUTTER].astype(np.float32), self._shapes[:CLUTTER], 1
        )
        # The last term keeps single precision positive definite.
        covariance.ravel()[:: len(outside) + 1] += slack + 2e-5 * variances.sum()
        factor, _ = lapack.spotrf(covariance.T, lower=True, overwrite_a=True)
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
        weights = np.stack(
            [np.outer(back[0], back[0]), whitening.precision - back[1:].T @ back[1:]]
        )
        shapes = self._shapes.reshape(len(PARTS), -1)
        sums = np.array([shapes @ weight.ravel() for weight in weights])
        weights *= self._shapes[CLUTTER]
        sums[:, CLUTTER] = weights @ whitening.outside @ whitening.outside
        seen, expected = sums.clip(0) * variances + _PSEUDO_COUNT
        return np.asarray(np.maximum(variances * (seen / expected).clip(0.15, 8), _LEAST))

    def setting(self, variances: Array, inside: Array, prediction: Array) -> Array:
        """The likeliest uneven light and clutter, given a ``prediction`` without them."""
        whitening = self.whitening(variances, inside)
        back = whitening((self.values - prediction)[None])[0] @ whitening.inverse
        clutter = whitening.outside * (self._shapes[CLUTTER] @ (whitening.outside * back))
        return np.asarray(
            variances[LIGHT] * (self._shapes[LIGHT] @ back) + variances[CLUTTER] * clutter
        )

    @cached_property
    def blank_cost(self) -> float:
        """The negative log-likelihood of the values as clutter, with no text or picture."""
        variances, nowhere = USUAL, np.zeros(len(self.values))
        for _ in range(3):
            whitening = self.whitening(variances, nowhere)
            residual = whitening(self.values[None])[0]
            variances = self.refitted(variances, whitening, residual, np.zeros((0, len(nowhere))))
        whitening = self.whitening(variances, nowhere)
        return whitening.cost + profiled(
            float((whitening(self.values[None]) ** 2).sum()), len(nowhere)
        )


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

    @property
    def precision(self) -> Array:
        return self.inverse.T @ self.inverse


def profiled(squares: float, count: int) -> float:
    """The negative log-likelihood of a whitened residual, at its likeliest scale."""
    return float(count / 2 * (1 + np.log(max(squares / count, 0.05))))

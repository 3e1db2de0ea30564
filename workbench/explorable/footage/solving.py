"""The sharp image that best explains weighted frames, with a preference for few edges.

One round minimises sum(w (S B x - y)^2) + sum(g^T D g) by conjugate gradients. B blurs, S reads each
frame's pixels, and g is the gradient of x less what a model expects. The stiffness D comes from the
last round's edges, which makes the rounds together a kind of total variation.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from explorable.footage.views import Canvas, Planes, Spectra, View, Weights, columns


class System:
    """One round's linear equations. Vectors are spectra, where blur and preconditioner are cheap."""

    def __init__(
        self, canvas: Canvas, views: Sequence[View], weights: Sequence[Weights], stiffness: Planes
    ) -> None:
        self._canvas, self._views, self._stiffness = canvas, views, stiffness
        self._weights = [weight.reshape(-1, 1) for weight in weights]
        self._blurs = canvas.blurs
        density = np.zeros(len(self._blurs))
        for view, weight in zip(views, weights, strict=True):
            density[view.blur] += weight.sum() / canvas.inner.area
        spline = np.outer(np.sinc(canvas.fy), np.sinc(canvas.fx)) ** 6
        measured = spline * sum(
            d * np.abs(b) ** 2 for d, b in zip(density, self._blurs, strict=True)
        )
        roughness = np.add.outer(*(4 * np.sin(np.pi * f) ** 2 for f in (canvas.fy, canvas.fx)))
        typical = float(
            np.exp(np.log((stiffness[0] + stiffness[2])[canvas.inner.slices] / 2).mean())
        )
        total = measured + typical * roughness
        self._inverse = (1 / total).astype(np.float32)
        self.freedom = float((measured / total).mean() * canvas.inner.area)
        """About how many numbers of each plane the frames decide, and not the preference."""

    def solve(self, start: Spectra, expected: Planes | None, steps: int) -> Spectra:
        residual = self._gathered([columns(view.lit) for view in self._views]) - self._times(start)
        if expected is not None:
            residual += fft.rfft2(self._bending(expected))
        solution, direction, previous = start.copy(), np.zeros_like(start), 1.0
        for _ in range(steps):
            eased = residual * self._inverse
            current = _dot(residual, eased)
            direction = eased + np.float32(current / previous) * direction
            mapped = self._times(direction)
            if not (curvature := _dot(direction, mapped)) > 0 or not current > 0:
                break
            solution += np.float32(current / curvature) * direction
            residual -= np.float32(current / curvature) * mapped
            previous = current
        return solution

    def _times(self, spectra: Spectra) -> Spectra:
        blurred = self._canvas.blurred(spectra)
        total = self._gathered([view.reader @ blurred[view.blur] for view in self._views])
        total += fft.rfft2(self._bending(fft.irfft2(spectra, self._canvas.shape)))
        return total

    def _gathered(self, samples: Sequence[NDArray[np.float32]]) -> Spectra:
        """B^T S^T W ``samples``."""
        sums: dict[int, NDArray[np.float32]] = {}
        for view, weight, values in zip(self._views, self._weights, samples, strict=True):
            spread = view.reader.T @ (weight * values)
            sums[view.blur] = np.add(spread, sums.get(view.blur, 0), out=spread)
        total: Spectra = sum(  # type: ignore[assignment]
            fft.rfft2(image.T.reshape(-1, *self._canvas.shape)) * self._blurs[blur].conj()
            for blur, image in sums.items()
        )
        return total

    def _bending(self, image: Planes) -> Planes:
        (a, b, c), (dy, dx) = self._stiffness, slopes(image)
        down, across = a * dy + b * dx, b * dy + c * dx
        bending: Planes = np.roll(down, 1, 1) - down + np.roll(across, 1, 2) - across
        return bending


def slopes(image: Planes) -> tuple[Planes, Planes]:
    return np.roll(image, -1, 1) - image, np.roll(image, -1, 2) - image


def _dot(a: Spectra, b: Spectra) -> float:
    """The images' inner product. Every column but the first and last stands for two."""
    ends = np.vdot(a[..., 0], b[..., 0]) + np.vdot(a[..., -1], b[..., -1])
    return float(2 * np.vdot(a, b).real - ends.real)

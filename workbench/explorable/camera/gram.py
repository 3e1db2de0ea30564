"""Inverses of G = H H^T, the one hard part of the CEM. Tensors are (N, height, width)."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from scipy import fft, sparse
from scipy.sparse.linalg import splu
from torch import Tensor

from explorable.camera.banded import Banded
from explorable.camera.cholesky import cholesky
from explorable_audit.camera import CameraRecord

Map = Callable[[Tensor], Tensor]

_WORST_CONDITION = 1e7
"""Beyond this G is regularised. A Gaussian of 0.75 evidence pixels has about 2e4."""
_MAX_STEPS = 2000
_ARNOLDI_STEPS = 10


class Gram(Protocol):
    @property
    def benign(self) -> bool:
        """Whether G is conditioned well enough to be inverted in float32."""

    @property
    def peak(self) -> float:
        """About the largest eigenvalue of G."""

    def solve(self, samples: Tensor) -> Tensor:
        """G^-1 y."""

    def damped(self, samples: Tensor, damping: float) -> Tensor:
        """(G + damping)^-1 y."""

    def preconditioned(self, samples: Tensor, damping: float) -> Tensor:
        """A quick, symmetric approximation of `damped` that never overshoots it."""


def conjugate_gradients(
    apply: Map, precondition: Map, samples: Tensor, goal: float, steps: int = _MAX_STEPS
) -> Tensor:
    """The solution of ``apply(x) = samples`` for each plane, with no residual above ``goal``."""

    def dot(a: Tensor, b: Tensor) -> Tensor:
        return (a * b).sum((1, 2), keepdim=True)

    residual, tiny = samples.clone(), torch.finfo(samples.dtype).tiny
    solution, direction = torch.zeros_like(residual), torch.zeros_like(residual)
    previous = torch.ones_like(residual[:, :1, :1])
    for _ in range(steps):
        if residual.abs().max() <= goal:
            break
        filtered = precondition(residual)
        current = dot(residual, filtered)
        direction = torch.addcmul(filtered, current / (previous + tiny), direction)
        mapped = apply(direction)
        step = current / (dot(direction, mapped) + tiny)
        solution.addcmul_(step, direction)
        residual.addcmul_(step, mapped, value=-1)
        previous = current
    return solution


class SeparableGram:
    """G for a separable kernel: the Kronecker product of one small matrix for each axis."""

    def __init__(self, vertical: Any, horizontal: Any) -> None:
        self._axes = [axis @ axis.T for axis in (vertical, horizontal)]

    @cached_property
    def _inverses(self) -> tuple[list[Banded], float]:
        inverses, condition = [], 1.0
        for gram in self._axes:
            norm = float(abs(gram).sum(0).max())
            inverse = _inverse(gram, 1e-15 * norm)
            if np.linalg.norm(inverse, 1) * norm > _WORST_CONDITION**0.5:
                inverse = _inverse(gram, _WORST_CONDITION**-0.5 * norm)
            condition *= np.linalg.norm(inverse, 1) * norm
            # The inverse of a banded matrix decays exponentially away from its diagonal.
            inverse[np.abs(inverse) < 1e-15 * inverse.max()] = 0
            inverses.append(Banded(inverse))
        return inverses, condition

    @cached_property
    def _spectrum(self) -> tuple[Tensor, Tensor, Tensor]:
        (down, left), (across, right) = (
            torch.linalg.eigh(torch.from_numpy(_dense(gram))) for gram in self._axes
        )
        return left, torch.outer(down.clamp(min=0), across.clamp(min=0)), right

    @property
    def benign(self) -> bool:
        return self._inverses[1] < 30

    @cached_property
    def peak(self) -> float:
        return math.prod(float(np.linalg.eigvalsh(_dense(gram))[-1]) for gram in self._axes)

    def solve(self, samples: Tensor) -> Tensor:
        vertical, horizontal = self._inverses[0]
        precise = samples if self.benign else samples.double()
        return horizontal.horizontal(vertical.vertical(precise)).to(samples.dtype)

    def damped(self, samples: Tensor, damping: float) -> Tensor:
        left, values, right = (part.to(samples) for part in self._spectrum)
        return left @ (left.T @ samples @ right / (values + damping)) @ right.T

    preconditioned = damped


def _dense(matrix: Any) -> Any:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _inverse(gram: Any, ridge: float) -> Any:
    size = gram.shape[0]
    if not sparse.issparse(gram):
        return np.linalg.inv(gram + ridge * np.eye(size))
    return splu(sparse.csc_array(gram + ridge * sparse.eye_array(size))).solve(np.eye(size))


class FourierGram:
    """G for any kernel: conjugate gradients, preconditioned by the paper's filter k (Eq. 8).

    That filter inverts G away from the borders, so the iterations only have the borders to mend.
    The window of an edit is solved for at every step, and is small enough to be factored instead.
    """

    benign = False

    def __init__(self, camera: CameraRecord, shape: tuple[int, int], apply: Map) -> None:
        self._camera, self._apply, self._shape, scale = camera, apply, shape, camera.scale
        rows, columns = self._padded = [
            fft.next_fast_len(n + 2 * camera.reach + 1, real=True) for n in shape
        ]
        kernel = camera.kernel
        # G's own kernel is the autocorrelation at whole evidence pixels.
        cells = [-(-2 * taps // scale) for taps in kernel.shape]
        power = np.abs(fft.rfft2(kernel, [n * scale for n in cells])) ** 2
        lags = fft.irfft2(power, [n * scale for n in cells])[::scale, ::scale]
        wrapped = np.zeros((rows, columns))
        down, across = (np.rint(fft.fftfreq(n) * n).astype(int) for n in cells)
        np.add.at(wrapped, (down[:, None] % rows, across % columns), lags)
        self._power = torch.from_numpy(fft.rfft2(wrapped).real.clip(0))
        self._top = float(self._power.max())
        floor = self._top / _WORST_CONDITION
        self._ridge = floor if self._power.min() < floor else 0.0
        self._gains: dict[float, float] = {}

    def _filter(self, samples: Tensor, damping: float) -> Tensor:
        spectrum = torch.fft.rfft2(samples, self._padded) / (self._power.to(samples) + damping)
        out: Tensor = torch.fft.irfft2(spectrum, self._padded)
        return out[:, : self._shape[0], : self._shape[1]]

    def _iterate(self, samples: Tensor, ridge: float, accuracy: float) -> Tensor:
        return conjugate_gradients(
            lambda u: self._apply(u).add_(u, alpha=ridge),
            lambda u: self._filter(u, max(ridge, 1e-4 * self._top)),
            samples,
            accuracy * float(samples.abs().max()),
        )

    def solve(self, samples: Tensor) -> Tensor:
        if factor := cholesky(self._camera, self._shape, self._ridge + 1e-15 * self._top):
            return factor.solve(samples)
        accuracy = 1e-11 if samples.dtype == torch.float64 else 1e-4
        return self._iterate(samples.double(), self._ridge, accuracy).to(samples.dtype)

    def damped(self, samples: Tensor, damping: float) -> Tensor:
        return self._iterate(samples, damping, 3e-3)

    def preconditioned(self, samples: Tensor, damping: float) -> Tensor:
        def tapered(values: Tensor) -> Tensor:
            taper = self._taper.to(values)
            plain = (1 - taper.square()) / self._top
            return self._filter(taper * values, damping).mul_(taper).addcmul_(plain, values)

        if damping not in self._gains:
            gain = self._largest(lambda u: tapered(self._apply(u).add_(u, alpha=damping)))
            self._gains[damping] = 1 / gain
        return tapered(samples).mul_(self._gains[damping])

    @cached_property
    def _taper(self) -> Tensor:
        """The filter overshoots at the borders, so it gives way there to a plain gradient."""
        ramp = max(4, self._camera.reach)
        down, across = (
            torch.arange(n).minimum(torch.arange(n).flip(0)).div(ramp).clamp(max=1)
            for n in self._shape
        )
        return torch.outer(*(0.3 + 0.7 * torch.sin(d * math.pi / 2) for d in (down, across)))

    @cached_property
    def peak(self) -> float:
        return max(self._largest(self._apply), self._top)

    def _largest(self, apply: Map) -> float:
        """A little over the largest eigenvalue, by Arnoldi's iteration."""
        basis = torch.randn(1, math.prod(self._shape), generator=torch.Generator().manual_seed(0))
        basis, images = basis / basis.norm(), []
        for _ in range(min(_ARNOLDI_STEPS, basis.shape[1])):
            images.append(apply(basis[-1].view(1, *self._shape)).flatten())
            fresh = images[-1] - basis @ images[-1] @ basis
            if fresh.norm() < 1e-3 * images[-1].norm():
                break
            basis = torch.cat([basis, fresh[None] / fresh.norm()])
        projected = basis[: len(images)] @ torch.stack(images).T
        return 1.05 * float(torch.linalg.eigvals(projected).abs().max())

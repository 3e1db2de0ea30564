"""Inverses of G = H H^T, the one hard part of the CEM. Tensors are (N, height, width)."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from scipy import fft, sparse
from scipy.sparse.linalg import splu
from torch import Tensor

from explorable.camera.banded import Banded
from explorable_audit.camera import CameraRecord

_WORST_CONDITION = 1e7
"""Beyond this G is regularised. A Gaussian of 0.75 evidence pixels has about 2e4."""
_MAX_STEPS = 2000


class Gram(Protocol):
    @property
    def benign(self) -> bool:
        """Whether G is conditioned well enough to be inverted in float32."""

    def solve(self, samples: Tensor) -> Tensor:
        """G^-1 y."""

    def damped(self, samples: Tensor, damping: float) -> Tensor:
        """A symmetric approximation of (G + damping)^-1 y that never overshoots it."""


class SeparableGram:
    """G for a separable kernel: the Kronecker product of one small matrix for each axis."""

    def __init__(self, vertical: Any, horizontal: Any) -> None:
        self._axes = [sparse.csc_array(axis @ axis.T) for axis in (vertical, horizontal)]

    @cached_property
    def _inverses(self) -> tuple[list[Banded], float]:
        inverses, condition = [], 1.0
        for gram in self._axes:
            size, norm = gram.shape[0], sparse.linalg.norm(gram, 1)
            floor = sparse.eye_array(size, format="csc") * norm
            inverse = splu(gram + 1e-15 * floor).solve(np.eye(size))
            if np.linalg.norm(inverse, 1) * norm > _WORST_CONDITION**0.5:
                inverse = splu(gram + _WORST_CONDITION**-0.5 * floor).solve(np.eye(size))
            condition *= np.linalg.norm(inverse, 1) * norm
            # The inverse of a banded matrix decays exponentially away from its diagonal.
            inverse[np.abs(inverse) < 1e-15 * inverse.max()] = 0
            inverses.append(Banded(inverse))
        return inverses, condition

    @cached_property
    def _spectrum(self) -> tuple[Tensor, Tensor, Tensor]:
        (down, left), (across, right) = (
            torch.linalg.eigh(torch.from_numpy(gram.toarray())) for gram in self._axes
        )
        return left, torch.outer(down, across), right

    @property
    def benign(self) -> bool:
        return self._inverses[1] < 30

    def solve(self, samples: Tensor) -> Tensor:
        vertical, horizontal = self._inverses[0]
        precise = samples if self.benign else samples.double()
        return horizontal.horizontal(vertical.vertical(precise)).to(samples.dtype)

    def damped(self, samples: Tensor, damping: float) -> Tensor:
        left, values, right = (part.to(samples) for part in self._spectrum)
        return left @ (left.T @ samples @ right / (values + damping)) @ right.T


class FourierGram:
    """G for any kernel: conjugate gradients, preconditioned by the paper's filter k (Eq. 8).

    That filter inverts G away from the borders, so the iterations only have the borders to mend.
    """

    benign = False

    def __init__(
        self, camera: CameraRecord, shape: tuple[int, int], apply: Callable[[Tensor], Tensor]
    ) -> None:
        self._apply, self._shape, scale = apply, shape, camera.scale
        rows, columns = self._padded = [fft.next_fast_len(n + 2 * camera.reach + 1) for n in shape]
        power = np.abs(fft.fft2(camera.kernel, (rows * scale, columns * scale))) ** 2
        aliased = power.reshape(scale, rows, scale, columns).mean((0, 2))
        self._power = torch.from_numpy(aliased[:, : columns // 2 + 1].copy())
        self._gains: dict[float, float] = {}

    def _filter(self, samples: Tensor, damping: float) -> Tensor:
        spectrum = torch.fft.rfft2(samples, self._padded) / (self._power.to(samples) + damping)
        out: Tensor = torch.fft.irfft2(spectrum, self._padded)
        return out[:, : self._shape[0], : self._shape[1]]

    def solve(self, samples: Tensor) -> Tensor:
        def dot(a: Tensor, b: Tensor) -> Tensor:
            return (a * b).sum((1, 2), keepdim=True)

        peak, tiny = float(self._power.max()), torch.finfo(torch.float64).tiny
        ridge = peak / _WORST_CONDITION if self._power.min() < peak / _WORST_CONDITION else 0.0
        residual = samples.to(torch.float64, copy=True)
        goal = residual.abs().max() * (1e-11 if samples.dtype == torch.float64 else 1e-4)
        solution, direction = torch.zeros_like(residual), torch.zeros_like(residual)
        previous = torch.ones_like(residual[:, :1, :1])
        for _ in range(_MAX_STEPS):
            if residual.abs().max() <= goal:
                break
            filtered = self._filter(residual, 1e-4 * peak)
            current = dot(residual, filtered)
            direction = filtered + current / (previous + tiny) * direction
            mapped = self._apply(direction) + ridge * direction
            step = current / (dot(direction, mapped) + tiny)
            solution += step * direction
            residual -= step * mapped
            previous = current
        return solution.to(samples.dtype)

    def damped(self, samples: Tensor, damping: float) -> Tensor:
        if damping not in self._gains:
            # The filter overshoots at the borders; power iteration finds by how much.
            probe = torch.randn(1, *self._shape, generator=torch.Generator().manual_seed(0))
            for _ in range(20):
                probe = probe / probe.norm()
                probe = self._filter(self._apply(probe) + damping * probe, damping)
            self._gains[damping] = 1 / (1.05 * float(probe.norm()))
        return self._filter(samples, damping) * self._gains[damping]

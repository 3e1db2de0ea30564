"""The camera as a linear operator H, and the CEM that follows from it.

References
----------
Y. Bahat and T. Michaeli, "Explorable Super Resolution", CVPR 2020, section 2.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from explorable.camera.banded import Banded
from explorable.camera.gram import FourierGram, Gram, SeparableGram
from explorable_audit.camera import CameraRecord

Map = Callable[[Tensor], Tensor]


class Operator:
    """H for one camera and one size of evidence. Tensors are (..., height, width).

    Every method is differentiable, and keeps its argument's type and device. H is held as a sum of
    separable terms, so a separable kernel is the case of one term.

    Examples
    --------
    >>> from explorable.camera import Camera
    >>> camera = operator_for(Camera.bicubic(4), (5, 7))
    >>> evidence = torch.rand(3, 5, 7)
    >>> sharp = camera.project(torch.rand(3, 20, 28), evidence)
    >>> torch.allclose(camera.forward(sharp), evidence, atol=1e-5)
    True
    """

    def __init__(self, camera: CameraRecord, shape: tuple[int, int]) -> None:
        self.camera, self.shape = camera, shape
        self._terms = [
            [_Axis.of(taps, camera.scale, offset, n) for taps, offset, n in axes]
            for axes in (zip(f, camera.offset, shape, strict=True) for f in _factors(camera))
        ]

    @cached_property
    def gram(self) -> Gram:
        """Inverses of H H^T."""
        if len(self._terms) == 1:
            return SeparableGram(*(axis.matrix for axis in self._terms[0]))
        return FourierGram(self.camera, self.shape, lambda u: self._down(self._up(u)))

    def forward(self, image: Tensor) -> Tensor:
        """H x: the evidence that ``image`` would give, before clipping and rounding."""
        return _linear(image, self._down, self._up)

    def adjoint(self, samples: Tensor) -> Tensor:
        """H^T y."""
        return _linear(samples, self._up, self._down)

    def pseudo_inverse(self, samples: Tensor) -> Tensor:
        """H^T (H H^T)^-1 y: the image of least energy that gives ``samples``."""
        return _linear(samples, self._lift, lambda x: self.gram.solve(self._down(x)))

    def null(self, image: Tensor) -> Tensor:
        """The part of ``image`` that the camera cannot see (Eq. 6)."""
        return _linear(image, self._null, self._null)

    def project(self, image: Tensor, evidence: Tensor) -> Tensor:
        """The CEM: the image nearest to ``image`` whose downsampling is ``evidence`` (Eq. 7)."""
        # A wide kernel amplifies float32's rounding errors; a second round removes them.
        for _ in range(1 if image.dtype == torch.float64 or self.gram.benign else 2):
            image = self.pseudo_inverse(evidence - self.forward(image)).add_(image)
        return image

    def _down(self, image: Tensor) -> Tensor:
        return _total(x.down.horizontal(y.down.vertical(image)) for y, x in self._terms)

    def _up(self, samples: Tensor) -> Tensor:
        return _total(x.up.horizontal(y.up.vertical(samples)) for y, x in self._terms)

    def _lift(self, samples: Tensor) -> Tensor:
        return self._up(self.gram.solve(samples))

    def _null(self, image: Tensor) -> Tensor:
        lifted = self._lift(self._down(image))
        return torch.sub(image, lifted, out=lifted)


@lru_cache(maxsize=64)
def operator_for(camera: CameraRecord, shape: tuple[int, int]) -> Operator:
    """The operator of ``camera`` for evidence of ``shape`` (height, width)."""
    return Operator(camera, shape)


class _Axis:
    """Filtering and subsampling along one axis, with the mirrored border folded in."""

    def __init__(self, taps: tuple[float, ...], scale: int, offset: int, samples: int) -> None:
        length = samples * scale
        rows = np.repeat(np.arange(samples), len(taps))
        reads = (rows * scale + offset + np.tile(np.arange(len(taps)), samples)) % (2 * length)
        columns = np.minimum(reads, 2 * length - 1 - reads)
        self.matrix = sparse.csr_array(
            (np.tile(taps, samples), (rows, columns)), shape=(samples, length)
        )
        self.down, self.up = Banded(self.matrix), Banded(self.matrix.T)

    @staticmethod
    @lru_cache(maxsize=1024)
    def of(taps: tuple[float, ...], scale: int, offset: int, samples: int) -> "_Axis":
        return _Axis(taps, scale, offset, samples)


def _factors(camera: CameraRecord) -> list[tuple[tuple[float, ...], tuple[float, ...]]]:
    if camera.axis_taps:
        return [camera.axis_taps]
    left, weights, right = np.linalg.svd(camera.kernel)
    rank = int((weights > 1e-14 * weights[0]).sum())
    return [(tuple(left[:, k] * weights[k]), tuple(right[k])) for k in range(rank)]


def _total(parts: Iterator[Tensor]) -> Tensor:
    total = next(parts)
    for part in parts:
        total += part
    return total


def _planewise(apply: Map, image: Tensor) -> Tensor:
    out = apply(image.reshape(-1, *image.shape[-2:]))
    # Unlike a view, the result may be changed in place under autograd.
    return out.view(*image.shape[:-2], *out.shape[-2:]).detach()


def _linear(image: Tensor, apply: Map, transpose: Map) -> Tensor:
    if not image.requires_grad:
        return _planewise(apply, image)
    out: Tensor = _Linear.apply(image, apply, transpose)  # type: ignore[no-untyped-call]
    return out


class _Linear(torch.autograd.Function):
    """A linear map, whose gradient is its transpose: nothing is saved for the backward pass."""

    @staticmethod
    def forward(ctx: Any, image: Tensor, apply: Map, transpose: Map) -> Tensor:
        ctx.maps = transpose, apply
        return _planewise(apply, image)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _linear(gradients[0], *ctx.maps), None, None

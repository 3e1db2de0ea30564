"""The camera as a linear operator H, and the CEM that follows from it.

References
----------
Y. Bahat and T. Michaeli, "Explorable Super Resolution", CVPR 2020, section 2.
"""

from functools import cached_property, lru_cache
from typing import Any

import torch
from torch import Tensor

from explorable.camera.axes import Axis, factors, terms
from explorable.camera.gram import FourierGram, Gram, Map, SeparableGram
from explorable.camera.spectral import Spectral
from explorable_audit.box import Box
from explorable_audit.camera import CameraRecord

_TYPICAL = 32


class Operator:
    """H for one camera and one size of evidence. Tensors are (..., height, width).

    Every method is differentiable, and keeps its argument's type and device.

    Examples
    --------
    >>> from explorable.camera import Camera
    >>> camera = operator_for(Camera.bicubic(4), (5, 7))
    >>> evidence = torch.rand(3, 5, 7)
    >>> sharp = camera.project(torch.rand(3, 20, 28), evidence)
    >>> torch.allclose(camera.forward(sharp), evidence, atol=1e-5)
    True
    """

    def __init__(
        self, camera: CameraRecord, shape: tuple[int, int], part: Box | None = None
    ) -> None:
        """With ``part``, images cover only that box, and are zero elsewhere (k-space only)."""
        self.camera, self.shape, self.part = camera, shape, part
        self.axes: list[Axis] | None = None
        """The vertical and the horizontal factor of H, if it is separable."""
        if camera.taps and len(factors(camera)) > 1:
            self._spectral = Spectral(camera, shape)
            return
        (self.axes,) = terms(camera, shape)
        if part:
            spans = zip(self.axes, part.finer(camera.scale).slices, strict=True)
            self.axes = [Axis(axis.matrix[:, span]) for axis, span in spans]

    @cached_property
    def gram(self) -> Gram:
        """Inverses of H H^T."""
        if self.axes:
            return SeparableGram(*(axis.matrix for axis in self.axes))
        return FourierGram(self.camera, self.shape, lambda u: self._down(self._up(u)))

    @cached_property
    def typical(self) -> Gram:
        """`gram` on a small image, which has nearly the same norm and condition at less cost."""
        height, width = (min(n, max(_TYPICAL, 3 * self.camera.halo)) for n in self.shape)
        return operator_for(self.camera, (height, width)).gram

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
        if not self.axes:
            return self._spectral.down(image)
        return self.axes[1].down.horizontal(self.axes[0].down.vertical(image))

    def _up(self, samples: Tensor) -> Tensor:
        if not self.axes:
            return self._spectral.up(samples)
        return self.axes[1].up.horizontal(self.axes[0].up.vertical(samples))

    def _lift(self, samples: Tensor) -> Tensor:
        return self._up(self.gram.solve(samples))

    def _null(self, image: Tensor) -> Tensor:
        lifted = self._lift(self._down(image))
        return torch.sub(image, lifted, out=lifted)


@lru_cache(maxsize=64)
def operator_for(camera: CameraRecord, shape: tuple[int, int]) -> Operator:
    """The operator of ``camera`` for evidence of ``shape`` (height, width)."""
    return Operator(camera, shape)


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

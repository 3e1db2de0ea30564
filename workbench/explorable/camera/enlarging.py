"""Enlargement with the camera's blur undone, and no learned part. Images are near 0..1."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from explorable.camera.gram import conjugate_gradients
from explorable.camera.kernels import Camera
from explorable.camera.operator import operator_for
from explorable.camera.response import coarse, is_weak
from explorable_audit.camera import CameraRecord

_GRADIENT = 0.1
"""The scale of the Laplace prior on differences between neighbouring pixels."""
_FLAT = 0.008
"""Below this a difference is penalised by its square."""
_CHROMA = 8.0
"""How much smoother colour is than brightness."""
_FIRST_NOISE = 0.006
_ROUNDS, _STEPS = 4, 14


def enlarge(evidence: Tensor, camera: CameraRecord, tolerance: float = 0) -> Tensor:
    """A bicubic enlargement with the camera's blur undone, short of amplifying rounding noise.

    Under a ``tolerance``, in the units of ``evidence``, a wide blur is undone only as far as the
    noise allows.
    """
    if tolerance and is_weak(camera):
        evidence, camera = (
            _deblurred(evidence[0], camera, tolerance)[None],
            Camera.box(camera.scale),
        )
    operator = operator_for(camera, (evidence.shape[2], evidence.shape[3]))
    image = F.interpolate(evidence, scale_factor=camera.scale, mode="bicubic")
    lacking = (evidence - operator.forward(image))[0]
    return image.add_(operator.adjoint(operator.gram.damped(lacking, 1e-3 / camera.scale**2)))


def _deblurred(evidence: Tensor, camera: CameraRecord, tolerance: float) -> Tensor:
    """What a perfect lens would have shown: total variation, by reweighted least squares."""
    operator = operator_for(coarse(camera), (evidence.shape[1], evidence.shape[2]))
    image, noise = (
        evidence.clone(memory_format=torch.contiguous_format),
        min(tolerance / 3, _FIRST_NOISE),
    )
    slope = torch.full_like(evidence[:1], 3 * _FLAT)

    def normal(stacked: Tensor, weights: Tensor) -> Tensor:
        """The channels are coupled, so they are solved as one plane."""
        planes = stacked.view(evidence.shape)
        rough = _roughness(planes.mean(0, keepdim=True).lerp(planes, _CHROMA), weights)
        return operator.adjoint(operator.forward(planes)).add_(rough).flatten(0, 1)[None]

    for _ in range(_ROUNDS):
        apply = partial(normal, weights=noise**2 / _GRADIENT / slope)
        lacking = operator.adjoint(evidence).flatten(0, 1) - apply(image)
        image += conjugate_gradients(apply, torch.clone, lacking, 0, _STEPS).view_as(image)
        # The solution explains part of the noise, so what it leaves is scaled up.
        left = (operator.forward(image) - evidence).abs().median()
        noise = min(max(2.5 * float(left), _FIRST_NOISE / 3), tolerance / 3)
        down, across = _differences(image.mean(0, keepdim=True))
        slope = (down.square() + across.square() + _FLAT**2).sqrt()
    return image


def _differences(image: Tensor) -> tuple[Tensor, Tensor]:
    return image.diff(dim=1, append=image[:, -1:]), image.diff(dim=2, append=image[:, :, -1:])


def _roughness(image: Tensor, weights: Tensor) -> Tensor:
    """D^T W D x, where D takes `_differences`."""
    down, across = (weights * part for part in _differences(image))
    return down.roll(1, 1) - down + across.roll(1, 2) - across

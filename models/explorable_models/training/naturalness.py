"""How natural the fine contrast is, as a loss that needs no adversary and so few steps.

These are moments of Ruderman's normalised luminance. NIQE is built on the same quantity, so a
model trained with this loss is favoured by it.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

_SIGMA, _RADIUS = 7 / 6, 3


def unnaturalness(images: Tensor, truth: Tensor) -> Tensor:
    """For ``images`` (views, N, 3, H, W) of ``truth`` (N, 3, H, W), the gap in their moments.

    The first view is compared direction by direction. The others, whose z asks for a direction,
    are compared on the mean over each pair of directions at right angles.
    """
    gaps = _moments(images.flatten(0, 1)).unflatten(0, images.shape[:2]) - _moments(truth)
    evened = gaps[1:].unflatten(-1, (2, 2)).mean(-1)
    return torch.cat([gaps[:1].abs().mean((2, 3)), evened.abs().mean((2, 3))])


def _moments(images: Tensor) -> Tensor:
    """(N, moments, 4 directions), at full and half size."""
    grey = 219 * images.mean(1, keepdim=True)
    half = F.interpolate(grey, scale_factor=0.5, mode="bicubic", antialias=True)
    moments = []
    for m in map(_normalised, (grey, half)):
        corner, right, below = m[..., :-1, :-1], m[..., :-1, 1:], m[..., 1:, :-1]
        products = torch.cat(
            [corner * right, corner * below, corner * m[..., 1:, 1:], right * below], 1
        )
        for values in (m.expand(-1, 4, -1, -1), products):
            size, power = values.abs().mean((2, 3)), values.square().mean((2, 3))
            moments += [size.sqrt(), size / (power + 1e-8).sqrt()]
        moments.append(products.mean((2, 3)) / (products.abs().mean((2, 3)) + 0.02) / 2)
    return torch.stack(moments, 1)


def _normalised(grey: Tensor) -> Tensor:
    taps = torch.arange(-_RADIUS, _RADIUS + 1, device=grey.device).div(_SIGMA).square().div(-2)
    window = torch.outer(taps.softmax(0), taps.softmax(0))[None, None]
    mean, square = F.conv2d(torch.cat([grey, grey.square()]), window).chunk(2)
    inner = grey[..., _RADIUS:-_RADIUS, _RADIUS:-_RADIUS]
    return (inner - mean) / ((square - mean.square()).clamp(min=0.02).sqrt() + 1)

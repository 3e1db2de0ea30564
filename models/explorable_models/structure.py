"""The structure tensor, and how the three channels of z ask for one."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F


def knobs_to_z(strength: float, cross_strength: float, degrees: float) -> tuple[float, ...]:
    """z for gradients of ``strength`` along a direction and ``cross_strength`` across it.

    Strengths run from -1 to 1, and both at 0 are neutral. The direction turns from x (right)
    towards y (down). z holds the tensor's xx, yy and xy entries. The off-diagonal has the
    difference of the eigenvalues, where Appendix C of the first paper prints their product.
    """
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return (
        strength * cos**2 + cross_strength * sin**2,
        strength * sin**2 + cross_strength * cos**2,
        (strength - cross_strength) * sin * cos,
    )


def gradient_products(image: Tensor) -> Tensor:
    """The xx, yy and xy products of the Sobel gradient of the mean channel, (N, 3, H, W)."""
    grey = F.pad(image.mean(1, keepdim=True), (1, 1, 1, 1), mode="replicate")
    across, down = grey[..., 2:] - grey[..., :-2], grey[..., 2:, :] - grey[..., :-2, :]
    x = (across[..., :-2, :] + 2 * across[..., 1:-1, :] + across[..., 2:, :]) / 8
    y = (down[..., :-2] + 2 * down[..., 1:-1] + down[..., 2:]) / 8
    return torch.cat([x * x, y * y, x * y], 1)


def orientation(image: Tensor) -> tuple[float, float, float]:
    """The energy along and across the main gradient direction, and that direction in degrees."""
    xx, yy, xy = gradient_products(image).mean((0, 2, 3)).tolist()
    spread = math.hypot((xx - yy) / 2, xy)
    degrees = math.degrees(math.atan2(2 * xy, xx - yy)) / 2 % 180
    return (xx + yy) / 2 + spread, (xx + yy) / 2 - spread, degrees

"""Measures over small neighbourhoods, which several tools use."""

import torch
from torch import Tensor
from torch.nn import functional as F

PATCH = 6
"""The side of the first paper's patches, in output pixels."""


def local_mean(image: Tensor, side: int = PATCH) -> Tensor:
    """The mean of the ``side`` x ``side`` patch around each pixel."""
    before, after = (side - 1) // 2, side // 2
    padded = F.pad(image, (before, after, before, after), mode="replicate")
    height, width = image.shape[2:]
    rows = sum((padded[:, :, k : k + height] for k in range(1, side)), padded[:, :, :height])
    return sum((rows[..., k : k + width] for k in range(1, side)), rows[..., :width]) / side**2


def local_variance(image: Tensor) -> Tensor:
    """The variance of the patch around each pixel, averaged over channels."""
    centred = image - image.detach().mean((2, 3), keepdim=True)
    power = local_mean(centred.square().mean(1, keepdim=True))
    return (power - local_mean(centred).square().mean(1, keepdim=True)).clamp(min=0)


def sample(image: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """``image`` at positions in its own pixels (0.5 is the first centre), its edge continued.

    ``x`` and ``y`` broadcast to (N, H, W).
    """
    x, y = torch.broadcast_tensors(2 * x / image.shape[3] - 1, 2 * y / image.shape[2] - 1)
    grid = torch.stack([x, y], -1).view(-1, *x.shape[-2:], 2).to(image.dtype)
    return F.grid_sample(image.expand(len(grid), -1, -1, -1), grid, "bilinear", "border", False)


def with_channels(image: Tensor, channels: int) -> Tensor:
    """Colour content as grey, for grey evidence. Grey content broadcasts as it is."""
    return image.mean(1, keepdim=True) if channels < image.shape[1] else image

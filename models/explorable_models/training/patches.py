"""Random training patches, cut on the device that trains."""

import math
import random
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from explorable_models.descriptor import Domain

_LEVELS = 255 * 128


class Patches:
    """Patches from groups of images, each group taking an equal share.

    Images are (1 or 3, H, W) in 0..1. Each is kept in ``views`` versions, reduced and rotated, and a
    patch is one of its eight flips and turns. No step reads from the host, so a step can be a CUDA graph.
    """

    def __init__(
        self,
        groups: Sequence[Sequence[Tensor]],
        side: int,
        domain: Domain,
        device: torch.device,
        views: int,
    ) -> None:
        self.side, self.domain = side, domain
        self._dice = random.Random(0)
        pixels, shapes, shares = [], [], []
        for group in groups:
            images = [
                self._view(image.to(device), view) for image in group for view in range(views)
            ]
            pixels += [(im * _LEVELS).round().short().expand(3, -1, -1).flatten(1) for im in images]
            shapes += [image.shape[1:] for image in images]
            # Between one share an image and one a pixel: large images hold more, but of one scene.
            weights = torch.tensor([image[0].numel() ** 0.5 for image in images])
            shares.append(weights / weights.sum() / len(groups))
        self._pixels = torch.cat(pixels, 1)
        self._shapes = torch.tensor(shapes, device=device)
        areas = self._shapes.prod(1)
        self._starts = areas.cumsum(0) - areas
        self._bounds = torch.cat(shares).cumsum(0)[:-1].to(device)

    def _view(self, image: Tensor, view: int) -> Tensor:
        """The image itself for every sixth view; otherwise smaller, and for even views rotated."""
        smallest = max(0.45, self.side / min(image.shape[1:]))
        if view % 6 and smallest < 0.85:
            batch = image[None]
            if view % 2 == 0:
                angle, aspect = (
                    self._dice.uniform(0.05, math.pi / 4),
                    image.shape[1] / image.shape[2],
                )
                cos, sin = math.cos(angle), math.sin(angle)
                turn = image.new_tensor([[[cos, -sin * aspect, 0], [sin / aspect, cos, 0]]])
                grid = F.affine_grid(turn, list(batch.shape), align_corners=False)
                batch = F.grid_sample(batch, grid, "bicubic", "reflection", align_corners=False)
            zoom = self._dice.uniform(smallest, 0.85)
            image = F.interpolate(batch, scale_factor=zoom, mode="bicubic", antialias=True)[0]
        while min(image.shape[1:]) < self.side:
            axis = 1 if image.shape[1] < self.side else 2
            image = torch.cat([image, image.flip(axis)], axis)
        return image.clamp(0, 1)

    def draw(self, count: int) -> Tensor:
        """A batch, (count, 3, side, side)."""
        device = self._pixels.device
        dice = torch.rand(9, count, 1, 1, device=device)
        which = torch.searchsorted(self._bounds, dice[0])
        height, width = self._shapes[which].unbind(-1)
        steps = torch.arange(self.side, device=device)
        rows = torch.where(dice[1] < 0.5, steps[:, None], self.side - 1 - steps[:, None])
        columns = torch.where(dice[2] < 0.5, steps, self.side - 1 - steps)
        turned = dice[3] < 0.5
        top, left = (
            (d * (n - self.side)).round().long() for d, n in ((dice[4], height), (dice[5], width))
        )
        corner = self._starts[which] + top * width + left
        index = (corner + rows * torch.where(turned, 1, width)) + columns * torch.where(
            turned, width, 1
        )
        batch = self._pixels[:, index].transpose(0, 1).contiguous() / _LEVELS
        first, second, third = dice[6:, :, None]
        if self.domain == "medical":
            gain = 0.35 + 0.65 * first.sqrt()
            batch = batch.mean(1, keepdim=True) * gain + (1 - gain) * second.square()
            return torch.where(third < 0.1, 1 - batch, batch).repeat(1, 3, 1, 1)
        batch = torch.where(first < 0.25, batch.flip(1), batch) ** (0.8 + 0.45 * third)
        return torch.where(second < 0.08, batch.mean(1, keepdim=True), batch)

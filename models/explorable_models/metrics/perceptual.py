"""Distances between VGG16 features. The libraries that offer them all need torchvision."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

from explorable_models.vgg import Vgg


class Lpips:
    """LPIPS (Zhang et al., 2018) on VGG16. ``heads`` holds the authors' five linear layers."""

    def __init__(self, vgg: Vgg, heads: Path) -> None:
        self._vgg = vgg
        self._heads = [head.view(1, -1, 1, 1) for _, head in sorted(load_file(heads).items())]

    def maps(self, images: Sequence[Tensor], truth: Tensor) -> Tensor:
        """Each image's distance to ``truth`` at every pixel. A map's mean is its LPIPS."""
        wanted = self._vgg(truth)

        def one(image: Tensor) -> Tensor:
            levels = zip(self._vgg(image), wanted, self._heads, strict=True)
            gaps = [F.conv2d((a - b).square(), head) for a, b, head in levels]
            return torch.cat(
                [F.interpolate(g, truth.shape[2:], mode="bilinear") for g in gaps]
            ).sum(0)

        return torch.cat([one(image) for image in images])


def diversity_score(maps: Tensor) -> float:
    """NTIRE 2021's score (FxSR's Eq. 16) from the LPIPS maps of several samples."""
    best_image, best_pixels = maps.mean((1, 2)).min(), maps.amin(0).mean()
    return float(100 * (best_image - best_pixels) / best_image)


class Dists:
    """DISTS (Ding et al., 2020), given the authors' weights for texture and for structure."""

    def __init__(self, vgg: Vgg, alpha: Tensor, beta: Tensor) -> None:
        total = alpha.sum() + beta.sum()
        self._vgg, self._alpha, self._beta = vgg, alpha.flatten() / total, beta.flatten() / total

    def __call__(self, image: Tensor, truth: Tensor) -> float:
        pair = torch.cat([image, truth])
        textures, structures = [], []
        for a, b in (level.flatten(2) for level in [pair, *self._vgg.blocks(pair, _l2_pool)]):
            (var_a, mean_a), (var_b, mean_b) = (torch.var_mean(x, 1, correction=0) for x in (a, b))
            covariance = (a * b).mean(1) - mean_a * mean_b
            textures.append((2 * mean_a * mean_b + 1e-6) / (mean_a**2 + mean_b**2 + 1e-6))
            structures.append((2 * covariance + 1e-6) / (var_a + var_b + 1e-6))
        return float(1 - self._alpha @ torch.cat(textures) - self._beta @ torch.cat(structures))


def _l2_pool(x: Tensor) -> Tensor:
    taps = torch.tensor([0.25, 0.5, 0.25])
    window = torch.outer(taps, taps).expand(x.shape[1], 1, 3, 3)
    return (F.conv2d(x.square(), window, stride=2, padding=1, groups=x.shape[1]) + 1e-12).sqrt()

"""The adversary of both papers: one body, with an output for each paper's loss."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Critic(nn.Module):
    """Scores detail, given the faithful image that it is added to.

    Seeing the two apart lets a small critic learn in thousands of steps, not hundreds of thousands.
    """

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        inputs = 8
        for width, stride in ((64, 2), (64, 1), (128, 2), (128, 1), (128, 2)):
            layers += [nn.Conv2d(inputs, width, 2 + stride, stride, 1), nn.LeakyReLU(0.2)]
            inputs = width
        self.layers = nn.Sequential(*layers, nn.Conv2d(inputs, 2, 1))

    def forward(self, image: Tensor, base: Tensor) -> tuple[Tensor, Tensor]:
        """Logits for each place, and a Wasserstein score for each image."""
        grey, faithful = image.mean(1, keepdim=True), base.mean(1, keepdim=True)
        local = F.avg_pool2d(faithful, 5, 1, 2, count_include_pad=False)
        edges = [12 * (grey - local), 12 * (faithful - local)]
        x = torch.cat([12 * (image - base), 3 * (base - 0.5), *edges], 1)
        out = self.layers(x.contiguous(memory_format=torch.channels_last)).float()
        return out[:, 0], out[:, 1].mean((1, 2)) / 12


def relativistic(favoured: Tensor, other: Tensor) -> Tensor:
    """FxSR's Eq. 10 and 11 for each image: low when ``favoured`` has the higher logits."""
    return (F.softplus(other.mean() - favoured) + F.softplus(other - favoured.mean())).mean((1, 2))


def gradient_penalty(score: Tensor, image: Tensor) -> Tensor:
    """WGAN-GP's penalty, scaled so that a score is in units of RMS pixel difference."""
    (gradient,) = torch.autograd.grad(score.sum(), image, create_graph=True)
    slope = (gradient.square().sum((1, 2, 3)) * image[0].numel() + 1e-12).sqrt()
    return (slope - 1).square().mean()

"""The size that both papers use: ESRGAN's 23 RRDB blocks, with the controls fed to each."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from explorable_models.descriptor import Descriptor
from explorable_models.networks import Network, conv, resize

_WIDTH, _GROWTH, _CONDITION = 64, 32, 32


def _leaky(x: Tensor) -> Tensor:
    return F.leaky_relu(x, 0.2)


class Dense(nn.Module):
    """A residual dense block behind a spatial feature transform of the style."""

    def __init__(self) -> None:
        super().__init__()
        self.transform = conv(_CONDITION, 2 * _WIDTH, 1)
        self.grow = nn.ModuleList(conv(_WIDTH + 3 + k * _GROWTH, _GROWTH) for k in range(4))
        self.fuse = conv(_WIDTH + 3 + 4 * _GROWTH, _WIDTH)

    def forward(self, x: Tensor, z: Tensor, condition: Tensor) -> Tensor:
        stretch, shift = self.transform(condition).chunk(2, 1)
        seen = torch.cat([x * (1 + stretch) + shift, z], 1)
        for layer in self.grow:
            seen = torch.cat([seen, _leaky(layer(seen))], 1)
        out: Tensor = x + 0.2 * self.fuse(seen)
        return out


class Paper(Network):
    """Every block sees the controls, so nothing beyond the first layer can be cached."""

    # Its true receptive field is hundreds of pixels. The first paper pads by 10.
    halo = context = 10

    def __init__(self, descriptor: Descriptor) -> None:
        super().__init__(descriptor)
        self.first = conv(3, _WIDTH)
        self.condition = nn.Sequential(
            conv(1, _CONDITION, 1), nn.LeakyReLU(0.2), conv(_CONDITION, _CONDITION, 1)
        )
        self.blocks = nn.ModuleList(Dense() for _ in range(23 * 3))
        self.join = conv(_WIDTH, _WIDTH)
        self.factors = {4: [2, 2], 6: [2, 3], 8: [2, 2, 2]}.get(
            descriptor.scale, [descriptor.scale]
        )
        self.enlarge = nn.ModuleList(conv(_WIDTH, _WIDTH) for _ in self.factors)
        self.refine, self.last = conv(_WIDTH + 3, _WIDTH), conv(_WIDTH + 3, 3)

    def faithful(self, evidence: Tensor) -> Tensor:
        return self.at_rest(self.first(evidence - 0.5))

    def prepare(self, evidence: Tensor, grain: Tensor) -> Tensor:
        features: Tensor = self.first(evidence - 0.5)
        return features

    def render(self, features: Tensor, z: Tensor, style: Tensor) -> Tensor:
        coarse = F.adaptive_avg_pool2d(z, (style.shape[-2], style.shape[-1]))
        coarse = coarse.contiguous(memory_format=torch.channels_last)
        condition = self.condition(style)
        x = entry = features
        for count, block in enumerate(self.blocks, 1):
            x = block(x, coarse, condition)
            if count % 3 == 0:
                x = entry = entry + 0.2 * (x - entry)
        x = features + self.join(x)
        for factor, layer in zip(self.factors, self.enlarge, strict=True):
            x = _leaky(layer(F.interpolate(x, scale_factor=factor)))
        fine = resize(z, x.shape[-2:]).contiguous(memory_format=torch.channels_last)
        x = self.last(torch.cat([_leaky(self.refine(torch.cat([x, fine], 1))), fine], 1))
        return resize(x.float() + 0.5, z.shape[-2:])

    def split(self, evidence: Tensor, grain: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.prepare(evidence, grain)
        base = self.at_rest(features)
        return base, features, base

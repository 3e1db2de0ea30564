"""The generator family: (evidence, z, style) -> image, before the CEM.

Tensors are (N, C, H, W) with values near 0..1. Evidence and z have three channels; grey evidence
is repeated. The style map has one channel at the evidence's size, and z has the output's size.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from explorable_models.descriptor import Descriptor

GRAIN_CHANNELS = 16


class Network(nn.Module, ABC):
    """A network in two parts: `prepare` runs once for a place, `render` once for each edit.

    The image is ``base + render(features, z, style) - rest``, with the three from `split`.
    """

    halo: int
    """Evidence pixels by which a change of z or style spreads."""
    context: int
    """Evidence pixels around a place that shape its features."""

    def __init__(self, descriptor: Descriptor) -> None:
        super().__init__()
        self.descriptor = descriptor

    @abstractmethod
    def faithful(self, evidence: Tensor) -> Tensor:
        """The estimate with the least expected error."""

    @abstractmethod
    def prepare(self, evidence: Tensor, grain: Tensor) -> Tensor:
        """Features that do not depend on the controls, at the evidence's size."""

    @abstractmethod
    def render(self, features: Tensor, z: Tensor, style: Tensor) -> Tensor:
        """What the controls add, up to a constant image, at the size of ``z``."""

    @abstractmethod
    def split(self, evidence: Tensor, grain: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The base image, the features, and what `render` gives at rest."""

    def at_rest(self, features: Tensor) -> Tensor:
        """`render` at neutral z and T = 0."""
        count, _, height, width = features.shape
        scale = self.descriptor.scale
        z = torch.zeros(count, 3, height * scale, width * scale, device=features.device)
        return self.render(features, z, z[:, :1, :height, :width])


def conv(inputs: int, outputs: int, size: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2)


def resize(image: Tensor, size: tuple[int, ...]) -> Tensor:
    """``image`` at another whole scale of the same evidence."""
    if image.shape[-2:] == size:
        return image
    return F.interpolate(image, size, mode="bicubic", antialias=True)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = conv(width, width), conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = x + self.second(F.silu(self.first(x)))
        return out


class Gated(Residual):
    """A residual block whose input decides, pixel by pixel, how much of its work to keep."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.gate = conv(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        change = self.second(F.silu(self.first(x), inplace=True))
        return torch.addcmul(x, change, torch.sigmoid(self.gate(x)), value=2)


class Trunk(nn.Module):
    """Evidence to features and the faithful image, computed at the evidence's size."""

    width = 48

    def __init__(self, scale: int) -> None:
        super().__init__()
        self.scale = scale
        self.first = conv(6, self.width)
        self.blocks = nn.Sequential(*(Gated(self.width) for _ in range(9)))
        self.last = conv(self.width, 3 * scale**2)

    def forward(self, evidence: Tensor) -> tuple[Tensor, Tensor]:
        # Local contrast enters on its own, so that faint detail survives training in bfloat16.
        contrast = evidence - F.avg_pool2d(evidence, 3, 1, 1, count_include_pad=False)
        x = torch.cat([evidence - 0.5, 8 * contrast], 1)
        features = self.blocks(self.first(x.contiguous(memory_format=torch.channels_last)))
        cells = 0.1 * self.last(features).float() + evidence.repeat_interleave(self.scale**2, 1)
        return features, F.pixel_shuffle(cells, self.scale).contiguous()


class Head(nn.Module):
    """Texture under control of z and the style map.

    Most of its weights are in `prepare`, which makes a bank of candidate textures. `forward` selects
    from the bank through spatial feature transforms (SFT) and mixes the selection.

    The mean of z over an evidence pixel is the structure tensor asked for there. What z varies
    within that pixel passes straight to the output, by a learned local gain; that is what lets a
    few steps of optimisation reach a given pattern.
    """

    bank, width = 96, 32

    def __init__(self, scale: int) -> None:
        super().__init__()
        self.scale = scale
        self.textures = nn.Sequential(
            conv(Trunk.width + GRAIN_CHANNELS, 64),
            *(Residual(64) for _ in range(3)),
            conv(64, self.bank, 1),
        )
        self.carriers = nn.Conv2d(GRAIN_CHANNELS, self.bank // 2, 3, padding=1, bias=False)
        self.gain = conv(Trunk.width, 1)
        self.condition = conv(4, 32, 1)
        self.transforms = conv(32, self.bank + 2 * self.width, 1)
        self.narrow = nn.Conv2d(self.bank, self.width, 1, bias=False)
        self.block = Residual(self.width)
        self.last = conv(self.width, 3 * scale**2)
        self.direct = conv(self.bank, 3 * scale**2, 1)

    def prepare(self, features: Tensor, grain: Tensor) -> Tensor:
        energy = features.float().square().mean(1, keepdim=True)
        features = features * (energy + 1).rsqrt()
        shapes, envelopes = self.textures(torch.cat([features, 0.5 * grain], 1)).chunk(2, 1)
        # A constant in the bank would print the same pattern in every evidence pixel: a grid.
        shapes = shapes - F.avg_pool2d(shapes, 7, 1, 3, count_include_pad=False)
        noises = envelopes * self.carriers(grain)
        gain = 0.15 + 0.85 * torch.sigmoid(self.gain(features) - 1)
        return torch.cat([gain, shapes, noises], 1)

    def forward(self, features: Tensor, z: Tensor, style: Tensor) -> Tensor:
        gain, bank = features[:, :1], features[:, 1:]
        scale = z.shape[-1] // style.shape[-1]
        structure = F.avg_pool2d(z, scale)
        controls = torch.cat([structure, style], 1).contiguous(memory_format=torch.channels_last)
        # A sine lets distant settings select unrelated textures, which is what diversity needs.
        transforms = self.transforms(torch.sin(4 * self.condition(controls)))
        select, stretch, shift = transforms.split([self.bank, self.width, self.width], 1)
        chosen = bank * select
        mixed = self.block(torch.addcmul(0.1 * shift, self.narrow(chosen), 1 + stretch))
        cells = 0.1 * self.last(mixed).add_(self.direct(chosen)).float()
        texture = resize(F.pixel_shuffle(cells, self.scale), z.shape[-2:])
        detail = z - F.interpolate(structure, scale_factor=scale)
        return torch.addcmul(texture, detail, F.interpolate(gain.float(), scale_factor=scale))


class Light(Network):
    """The shipped size. Its head adds nothing at rest, so the first variant needs the trunk only."""

    halo, context = 3, 33

    def __init__(self, descriptor: Descriptor) -> None:
        super().__init__(descriptor)
        self.trunk, self.head = Trunk(descriptor.scale), Head(descriptor.scale)

    def faithful(self, evidence: Tensor) -> Tensor:
        image: Tensor = self.trunk(evidence)[1]
        return image

    def prepare(self, evidence: Tensor, grain: Tensor) -> Tensor:
        return self.head.prepare(self.trunk(evidence)[0], grain)

    def render(self, features: Tensor, z: Tensor, style: Tensor) -> Tensor:
        image: Tensor = self.head(features, z, style)
        return image

    def split(self, evidence: Tensor, grain: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        # Training the controls must not cost the trunk any fidelity.
        with torch.no_grad():
            hidden, base = self.trunk(evidence)
        features = self.head.prepare(hidden, grain)
        rest = self.at_rest(features) if self.descriptor.anchored else torch.zeros_like(base)
        return base, features, rest


def build(descriptor: Descriptor) -> Network:
    """An untrained network."""
    from explorable_models.paper import Paper

    network: Network = {"light": Light, "paper": Paper}[descriptor.size](descriptor)
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]

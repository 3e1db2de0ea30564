"""VGG16's features, for the perceptual loss and for LPIPS."""

from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

_BLOCKS = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))


class Vgg(nn.Module):
    """The last activation of each of the five blocks, with unit length at every pixel."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        inputs = 3
        for block in _BLOCKS:
            for width in block:
                layers += [nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(inplace=True)]
                inputs = width
            layers.append(nn.MaxPool2d(2))
        self.features = nn.Sequential(*layers[:-1])
        self.mean = nn.Buffer(torch.tensor([0.485, 0.456, 0.406])[:, None, None], persistent=False)
        self.std = nn.Buffer(torch.tensor([0.229, 0.224, 0.225])[:, None, None], persistent=False)
        self.requires_grad_(False)

    @classmethod
    def pretrained(cls, path: Path | None = None) -> "Vgg":
        """Load ImageNet weights from ``path``, or download ``timm/vgg16.tv_in1k``."""
        if path is None:
            from huggingface_hub import hf_hub_download

            path = Path(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
        vgg = cls()
        vgg.load_state_dict({k: v for k, v in load_file(path).items() if k.startswith("features")})
        return vgg.to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]

    def blocks(self, image: Tensor, pool: Callable[[Tensor], Tensor] | None = None) -> list[Tensor]:
        """The five activations as they are, with ``pool`` in place of max pooling if given."""
        x = ((image - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        levels = []
        for layer in self.features:
            if isinstance(layer, nn.MaxPool2d):
                levels.append(x)
                x = (pool or layer)(x)
            else:
                x = layer(x)
        return [*levels, x]

    def forward(self, image: Tensor) -> list[Tensor]:
        return [F.normalize(level.float(), dim=1, eps=1e-6) for level in self.blocks(image)]

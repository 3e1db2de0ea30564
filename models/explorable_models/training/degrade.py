"""How training patches become evidence. The camera is handed in by the caller."""

import math
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from explorable_models.descriptor import Descriptor


class Cem(Protocol):
    """A camera with its consistency enforcing module, for one size of image."""

    def forward(self, image: Tensor) -> Tensor: ...
    def null(self, image: Tensor) -> Tensor: ...
    def project(self, image: Tensor, evidence: Tensor) -> Tensor: ...


# ITU-T T.81, tables K.1 and K.2.
_LUMA_STEPS = (
    (16, 11, 10, 16, 24, 40, 51, 61),
    (12, 12, 14, 19, 26, 58, 60, 55),
    (14, 13, 16, 24, 40, 57, 69, 56),
    (14, 17, 22, 29, 51, 87, 80, 62),
    (18, 22, 37, 56, 68, 109, 103, 77),
    (24, 35, 55, 64, 81, 104, 113, 92),
    (49, 64, 78, 87, 103, 121, 120, 101),
    (72, 92, 95, 98, 112, 100, 103, 99),
)
_CHROMA_CORNER = ((17, 18, 24, 47), (18, 21, 26, 66), (24, 26, 56, 99), (47, 66, 99, 99))
_TO_YCC = ((0.299, 0.587, 0.114), (-0.168736, -0.331264, 0.5), (0.5, -0.418688, -0.081312))


class Degrader:
    """Reduces patches as the evidence of one kind of model is reduced."""

    def __init__(self, descriptor: Descriptor, cem: Cem, device: torch.device) -> None:
        self.descriptor, self.cem = descriptor, cem
        k = torch.arange(8.0, device=device)
        self._dct = torch.cos(k[:, None] * (2 * k + 1) * math.pi / 16) / 2
        self._dct[0] /= 2**0.5
        corner = torch.tensor(_CHROMA_CORNER, device=device)
        self._luma = torch.tensor(_LUMA_STEPS, device=device)
        self._chroma = F.pad(corner, (0, 4, 0, 4), value=99)
        self._to_ycc = torch.tensor(_TO_YCC, device=device)
        self._to_rgb = self._to_ycc.inverse()

    def evidence(self, truth: Tensor) -> Tensor:
        """8-bit photographs, unrounded medical values, or noisy JPEG of quality 50 to 98."""
        reduced = self.cem.forward(truth)
        if self.descriptor.objective == "ca":
            noise, coarseness, subsampled = torch.rand(3, len(truth), 1, 1, 1, device=truth.device)
            speckle = torch.randn_like(reduced) * 0.6 + torch.randn_like(reduced[:, :1]) * 0.8
            reduced = reduced + speckle * noise.square() * 8 / 255
            reduced = self._jpeg(reduced.clamp(0, 1), 0.04 + 0.96 * coarseness**2, subsampled < 0.7)
        elif self.descriptor.domain == "medical":
            return reduced
        return (reduced.clamp(0, 1) * 255).round() / 255

    def consistent(self, image: Tensor, evidence: Tensor) -> Tensor:
        """The CEM, except on compressed evidence, whose artefacts it would put back."""
        return image if self.descriptor.objective == "ca" else self.cem.project(image, evidence)

    def _jpeg(self, image: Tensor, coarseness: Tensor, subsampled: Tensor) -> Tensor:
        height, width = image.shape[-2:]
        # The block grid starts anywhere in a crop of real evidence; here it is off by 3 and 5.
        padded = F.pad(image, (5, -(width + 5) % 16, 3, -(height + 3) % 16), mode="replicate")
        ycc = torch.einsum("kc,nchw->nkhw", self._to_ycc, padded * 255 - 128)
        luma = self._quantise(ycc[:, :1], self._luma * coarseness)
        full = self._quantise(ycc[:, 1:], self._chroma * coarseness)
        half = self._quantise(F.avg_pool2d(ycc[:, 1:], 2), self._chroma * coarseness)
        chroma = torch.where(subsampled, F.interpolate(half, scale_factor=2, mode="bilinear"), full)
        rgb = torch.einsum("ck,nkhw->nchw", self._to_rgb, torch.cat([luma, chroma], 1))
        return (rgb[..., 3 : 3 + height, 5 : 5 + width] + 128) / 255

    def _quantise(self, planes: Tensor, steps: Tensor) -> Tensor:
        blocks = planes.unfold(2, 8, 8).unfold(3, 8, 8)
        steps = steps.round().clamp(min=1)[:, :, None, None]
        kept = (self._dct @ blocks @ self._dct.T / steps).round() * steps
        return (self._dct.T @ kept @ self._dct).transpose(3, 4).reshape(planes.shape)

"""A kernel that is not separable, applied through Fourier transforms."""

import numpy as np
import torch
from scipy import fft
from torch import Tensor

from explorable.camera.axes import add_at, mirrored
from explorable_audit.camera import CameraRecord


class Spectral:
    """H and its transpose on (N, H, W), at a cost that does not grow with the kernel.

    The mirrored image is split into scale x scale interleaved planes of the evidence's size, each
    with its own part of the kernel, so no sample is computed that the camera would drop.
    """

    def __init__(self, camera: CameraRecord, shape: tuple[int, int]) -> None:
        scale, kernel = camera.scale, camera.kernel
        self._scale, self._shape, self._offset = scale, shape, camera.offset
        cells = [-(-taps // scale) for taps in kernel.shape]
        self._size = [
            fft.next_fast_len(n + more - 1, real=True) for n, more in zip(shape, cells, strict=True)
        ]
        self._reads = [
            torch.from_numpy(mirrored(np.arange(size * scale) + offset, n * scale))
            for size, offset, n in zip(self._size, camera.offset, shape, strict=True)
        ]
        whole = np.zeros((1, cells[0] * scale, cells[1] * scale))
        whole[0, : kernel.shape[0], : kernel.shape[1]] = kernel
        self._phases = torch.nn.functional.pixel_unshuffle(torch.from_numpy(whole), scale)
        self._spectra: dict[tuple[torch.dtype, torch.device], tuple[Tensor, Tensor]] = {}

    def down(self, image: Tensor) -> Tensor:
        conjugate, (rows, columns) = self._like(image)[1], self._size
        out = image.new_empty(len(image), *self._shape)
        for plane, result in zip(image, out, strict=True):
            padded = self._pad(self._pad(plane, 1), 0).view(rows, self._scale, columns, -1)
            spectra = torch.fft.rfft2(padded.permute(1, 3, 0, 2).reshape(-1, rows, columns))
            seen = torch.fft.irfft2(spectra.mul_(conjugate).sum(0), self._size)
            result.copy_(seen[: self._shape[0], : self._shape[1]])
        return out

    def up(self, samples: Tensor) -> Tensor:
        spectra, scale = self._like(samples)[0], self._scale
        out = samples.new_empty(len(samples), *(n * scale for n in self._shape))
        for plane, result in zip(torch.fft.rfft2(samples, self._size), out, strict=True):
            phases = torch.fft.irfft2(plane * spectra, self._size)
            padded = torch.nn.functional.pixel_shuffle(phases, scale)[0]
            result.copy_(self._fold(self._fold(padded, 0), 1))
        return out

    def _like(self, image: Tensor) -> tuple[Tensor, Tensor]:
        key = (image.dtype, image.device)
        if key not in self._spectra:
            spectra = torch.fft.rfft2(self._phases.to(image), self._size)
            self._spectra[key] = spectra, spectra.conj().resolve_conj()
        return self._spectra[key]

    def _margins(self, axis: int, like: Tensor) -> tuple[Tensor, Tensor] | None:
        """What the padding before and after the image reads. None if the image is not all read."""
        reads, start = self._reads[axis].to(like.device), -self._offset[axis]
        end = start + self._shape[axis] * self._scale
        return (reads[:start], reads[end:]) if start >= 0 and end <= len(reads) else None

    def _pad(self, plane: Tensor, axis: int) -> Tensor:
        if not (margins := self._margins(axis, plane)):
            return plane.index_select(axis, self._reads[axis].to(plane.device))
        before, after = (plane.index_select(axis, reads) for reads in margins)
        return torch.cat([before, plane, after], axis)

    def _fold(self, padded: Tensor, axis: int) -> Tensor:
        """The transpose of `_pad`. It overwrites ``padded``."""
        length = self._shape[axis] * self._scale
        if not (margins := self._margins(axis, padded)):
            out = padded.new_zeros([length if n == axis else padded.shape[n] for n in (0, 1)])
            return add_at(out, axis, self._reads[axis].to(padded.device), padded)
        before, plane, after = padded.split([len(margins[0]), length, len(margins[1])], axis)
        outside = torch.cat([before, after], axis)
        return add_at(plane, axis, torch.cat(margins), outside)

"""The camera on scattered cells of an image, with all other pixels frozen.

Clipping breaks consistency in many small places. Gathered into one batch, they cost what they
cover, and not what the image or their bounding boxes do. Cells that lie alike to the borders share
one dense matrix, so it does not matter whether the kernel is separable.
"""

from functools import lru_cache

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

from explorable.camera.axes import add_at, terms
from explorable.camera.constraints import Bounded, Constraints
from explorable_audit.camera import CameraRecord

MAX_REACH = 8
"""Beyond this a cell's matrix costs more than the whole image's Fourier transform."""
_PIXELS = 16
"""About a cell's side, in output pixels."""


class Cells:
    """Pixels are (cells, side, side), and samples are a flat list of those that the cells reach."""

    def __init__(self, whole: Constraints, failing: Tensor, margin: int) -> None:
        """The cells within ``margin`` evidence pixels of ``failing`` (channels, height, width)."""
        self._whole, (_, height, width) = whole, failing.shape
        grid, scale = _grid(whole.camera, (height, width)), whole.camera.scale
        near = F.pad(failing.float(), (margin, margin + grid.side - 1) * 2)
        for axis in (1, 2):
            near = near.unfold(axis, grid.side + 2 * margin, grid.side).amax(-1)
        places = near.nonzero()
        kinds, order = grid.kinds.to(places)[places[:, 1], places[:, 2]].sort(stable=True)
        present, counts = (part.tolist() for part in kinds.unique_consecutive(return_counts=True))
        self._matrices, self._counts = (
            [grid.matrix(k).to(whole.sample_low) for k in present],
            counts,
        )
        channel, row, column = places[order].T[..., None, None]

        def spread(steps: Tensor, fineness: int) -> tuple[Tensor, Tensor]:
            """Places in a flattened array, and whether each is inside the image."""
            rows, columns = height * fineness, width * fineness
            y, x = (
                row * grid.side * fineness + steps[:, None],
                column * grid.side * fineness + steps,
            )
            top, left = y.clamp(0, rows - 1), x.clamp(0, columns - 1)
            return (channel * rows + top) * columns + left, (y == top) & (x == left)

        self._pixels, self._inside = spread(torch.arange(grid.side * scale).to(places), scale)
        reached = spread(torch.arange(-grid.reach, grid.side + grid.reach).to(places), 1)[
            0
        ].flatten()
        used = failing.new_zeros(failing.numel()).index_fill_(0, reached, True)
        self.samples = used.nonzero()[:, 0]
        """Their places in the flattened evidence."""
        self._slots = (used.cumsum(0) - 1).take(reached)

    def constraints(self, seen: Tensor, pixels: Tensor) -> tuple[Bounded, Tensor]:
        """The problem on these cells, and what the frozen pixels give to its samples.

        ``seen`` is what the camera makes of the whole image, when the cells hold ``pixels``.
        """
        whole = self._whole
        frozen = seen.take(self.samples) - self.forward(pixels)
        low, high = (
            bound[0, 0, 0].expand_as(pixels) if whole.even else self.gather(bound)
            for bound in (whole.low, whole.high)
        )
        below, above = (
            b.take(self.samples) - frozen for b in (whole.sample_low, whole.sample_high)
        )
        return Bounded(self, low, high, below, above, whole.step, whole.limit), frozen

    def gather(self, image: Tensor) -> Tensor:
        return image.take(self._pixels)

    def scatter(self, pixels: Tensor, image: Tensor) -> None:
        places, values = self._pixels.flatten(), pixels.flatten()
        # Places beyond the image repeat its last pixel, so they must not be written.
        places = places.where(self._inside.flatten(), places[0])
        image.view(-1)[places] = values.where(self._inside.flatten(), values[0])

    def forward(self, pixels: Tensor) -> Tensor:
        shares = self._products(pixels.flatten(1), [matrix.T for matrix in self._matrices])
        return add_at(pixels.new_zeros(len(self.samples)), 0, self._slots, shares.view(-1))

    def adjoint(self, samples: Tensor) -> Tensor:
        shares = samples.index_select(0, self._slots).view(len(self._pixels), -1)
        return self._products(shares, self._matrices).view(self._pixels.shape)

    def _products(self, rows: Tensor, matrices: list[Tensor]) -> Tensor:
        out = rows.new_empty(len(rows), matrices[0].shape[1])
        for part, matrix, result in zip(
            rows.split(self._counts), matrices, out.split(self._counts), strict=True
        ):
            torch.mm(part, matrix, out=result)
        return out


class _Grid:
    """The cells of one size of image, and the matrix from a cell's pixels to the samples near it."""

    def __init__(self, camera: CameraRecord, shape: tuple[int, int]) -> None:
        self.side, self.reach = -(-_PIXELS // camera.scale), camera.reach
        self._pieces, kinds, pairs = [], [], terms(camera, shape)
        for axis, samples in enumerate(shape):
            starts = np.arange(0, samples, self.side)
            inner = (starts > self.reach) & (starts + self.side < samples - self.reach)
            _, firsts, kind = np.unique(np.where(inner, -1, starts), True, True)
            matrices = [pair[axis].matrix for pair in pairs]
            self._pieces.append([self._piece(matrices, int(starts[n])) for n in firsts])
            kinds.append(kind)
        self.kinds = torch.from_numpy(kinds[0][:, None] * len(self._pieces[1]) + kinds[1])
        self.matrix = lru_cache(maxsize=None)(self._matrix)

    def _piece(self, matrices: list[sparse.csr_array], start: int) -> Tensor:
        """(terms, samples, pixels) for the cell at ``start``, with zeros beyond the image."""
        samples, pixels = matrices[0].shape
        scale, first = pixels // samples, max(start - self.reach, 0)
        out = np.zeros((len(matrices), self.side + 2 * self.reach, self.side * scale))
        for term, matrix in zip(out, matrices, strict=True):
            part = matrix[first : start + self.side + self.reach].toarray()
            part = part[:, start * scale : (start + self.side) * scale]
            term[first - start + self.reach :][: len(part), : part.shape[1]] = part
        return torch.from_numpy(out)

    def _matrix(self, kind: int) -> Tensor:
        row, column = divmod(kind, len(self._pieces[1]))
        product = torch.einsum("kia,kjb->ijab", self._pieces[0][row], self._pieces[1][column])
        return product.flatten(2).flatten(0, 1)


_grid = lru_cache(maxsize=8)(_Grid)

"""Banded matrices, applied along one axis of an image as a few dense products."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

_BLOCK = 16
_DENSE = 72


class Banded:
    """A matrix cut into blocks of rows, each keeping only the columns that it uses.

    The cost of a product is linear in the size of the image, and border rows need no special case.
    """

    def __init__(self, matrix: Any) -> None:
        self.rows: int = matrix.shape[0]
        self._spans: list[tuple[slice, slice]] = []
        self._blocks: list[Tensor] = []
        self._cast: dict[tuple[torch.dtype, torch.device], list[Tensor]] = {}
        if isinstance(matrix, np.ndarray) and np.count_nonzero(matrix) > matrix.size / 3:
            self._spans, self._blocks = [(slice(None), slice(None))], [torch.tensor(matrix)]
            return
        matrix = sparse.csr_array(matrix)
        short = min(matrix.shape)
        step = self.rows if short <= _DENSE else _BLOCK * (self.rows // short)
        for start in range(0, self.rows, step):
            part = matrix[start : start + step]
            used = part.indices if part.nnz else np.zeros(1, int)
            columns = slice(int(used.min()), int(used.max()) + 1)
            self._spans.append((slice(start, start + step), columns))
            self._blocks.append(torch.from_numpy(part[:, columns].toarray()))

    def _like(self, image: Tensor) -> list[Tensor]:
        key = (image.dtype, image.device)
        if key not in self._cast:
            self._cast[key] = [block.to(image) for block in self._blocks]
        return self._cast[key]

    def vertical(self, image: Tensor) -> Tensor:
        """``matrix @ plane`` for each plane of ``image`` (N, H, W)."""
        blocks = self._like(image)
        if len(blocks) == 1:
            return torch.bmm(blocks[0].expand(len(image), -1, -1), image[:, self._spans[0][1]])
        out = image.new_empty(len(image), self.rows, image.shape[2])
        for (rows, columns), block in zip(self._spans, blocks, strict=True):
            out[:, rows] = torch.bmm(block.expand(len(image), -1, -1), image[:, columns])
        return out

    def horizontal(self, image: Tensor) -> Tensor:
        """``plane @ matrix.T`` for each plane of ``image`` (N, H, W)."""
        lines = image.reshape(-1, image.shape[2])
        out = image.new_empty(len(lines), self.rows)
        for (rows, columns), block in zip(self._spans, self._like(image), strict=True):
            torch.mm(lines[:, columns], block.T, out=out[:, rows])
        return out.view(len(image), -1, self.rows)

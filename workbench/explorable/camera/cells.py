"""A separable camera on a few scattered cells of an image, with all other pixels frozen.

Clipping breaks consistency in many small places. Gathered into one batch, they cost what they
cover, and not what the image or their bounding boxes do.
"""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from explorable.camera.axes import Axis, add_at
from explorable.camera.constraints import Bounded, Constraints

_PIXELS = 16
"""About a cell's side, in output pixels."""


class Cells:
    """Pixels are (cells, side, side), and samples are a flat list of those that the cells reach."""

    def __init__(self, constraints: Constraints, failing: Tensor, margin: int) -> None:
        """The cells within ``margin`` evidence pixels of ``failing`` (channels, height, width)."""
        camera, axes = constraints.camera, constraints.operator.axes
        assert axes
        self._whole = constraints
        side, (_, height, width) = -(-_PIXELS // camera.scale), failing.shape
        near = F.pad(failing.float(), (margin, margin + side - 1) * 2)
        for axis in (1, 2):
            near = near.unfold(axis, side + 2 * margin, side).amax(-1)
        channel, row, column = near.nonzero().T
        (down, rows, ys), (across, columns, xs) = (
            [part.to(failing.device)[places] for part in _pieces(axis, side, camera.reach)]
            for axis, places in zip(axes, (row, column), strict=True)
        )
        self._down, self._across = (m.to(constraints.sample_low) for m in (down, across))
        planes = channel[:, None, None]
        reached = (planes * height + rows[:, :, None]) * width + columns[:, None]
        used = torch.zeros(failing.numel(), dtype=torch.bool, device=failing.device)
        used[reached] = True
        self.samples = used.nonzero()[:, 0]
        """Their places in the flattened evidence."""
        self._slots = (used.cumsum(0) - 1)[reached].flatten()
        self._pixels = planes, ys[:, :, None], xs[:, None]
        self._flat = (
            (planes * height * camera.scale + ys[:, :, None]) * (width * camera.scale) + xs[:, None]
        ).flatten()
        self._real = (self._down.any(1)[:, :, None] & self._across.any(1)[:, None]).flatten()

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
        below, above = (b.take(self.samples) - frozen for b in (whole.sample_low, whole.sample_high))
        return Bounded(self, low, high, below, above, whole.step, whole.limit), frozen

    def gather(self, image: Tensor) -> Tensor:
        return image[self._pixels]

    def scatter(self, pixels: Tensor, image: Tensor) -> None:
        image.view(-1)[self._flat[self._real]] = pixels.flatten()[self._real]

    def forward(self, pixels: Tensor) -> Tensor:
        shares = (self._down @ pixels @ self._across.mT).flatten()
        return add_at(pixels.new_zeros(len(self.samples)), 0, self._slots, shares)

    def adjoint(self, samples: Tensor) -> Tensor:
        span = self._down.shape[1]
        return self._down.mT @ samples.index_select(0, self._slots).view(-1, span, span) @ self._across


@lru_cache(maxsize=64)
def _pieces(axis: Axis, side: int, reach: int) -> tuple[Tensor, Tensor, Tensor]:
    """For each cell along an axis: its piece of the matrix, its samples and its pixels.

    Places beyond the image repeat the last one inside it, with a weight of zero.
    """
    samples, pixels = axis.matrix.shape
    scale, starts = pixels // samples, np.arange(0, samples, side)[:, None]
    rows, columns = starts + np.arange(-reach, side + reach), starts * scale + np.arange(side * scale)
    inside = ((rows >= 0) & (rows < samples))[:, :, None] & (columns < pixels)[:, None]
    rows, columns = rows.clip(0, samples - 1), columns.clip(0, pixels - 1)
    pieces = axis.matrix.toarray()[rows[:, :, None], columns[:, None]] * inside
    return torch.from_numpy(pieces), torch.from_numpy(rows), torch.from_numpy(columns)

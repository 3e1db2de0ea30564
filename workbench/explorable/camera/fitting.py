"""Whether any in-range image gives the evidence through a camera, found out before the long work.

A camera fails where undoing its blur would overshoot the range. So the places that overshoot most
are found at the evidence's own size, and only those are settled at the output's.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from explorable.camera.choices import spelled
from explorable.camera.constraints import constraints_for
from explorable.camera.descent import fit
from explorable.camera.enlarging import enlarge
from explorable.camera.kernels import Camera, Spacing
from explorable.camera.response import coarse, is_weak
from explorable.camera.settle import fit_in_range
from explorable.evidence import Evidence
from explorable.evidence.decoded import levels_of
from explorable_audit.arrays import Pixels
from explorable_audit.box import Box
from explorable_audit.errors import InputError

_CELL = 8
_TILE = 256
_ROUNDS = 4
_EASY = 1.0
"""Under a narrow kernel, a cell that is left with less than this many levels is not tried."""
_NARROW, _WIDE = (3_200_000, 200), (400_000, 50)
"""For each kind of kernel, how many output pixels are tried, and with what effort."""
_HALVINGS = 4


class _Place(NamedTuple):
    hardness: float
    frame: int
    channel: int
    cell: Box


class Probe:
    """The hardest places of some frames, for ``camera`` and for narrower ones.

    A k-space camera has no places, and is taken to fit until its first variant shows otherwise.
    """

    def __init__(self, frames: Sequence[Evidence], camera: Camera) -> None:
        self._limits, self._whole = levels_of(frames).limits, Box.of(frames[0].pixels.shape)
        weak, side = is_weak(camera), _CELL + 2 * camera.reach + 2 * max(camera.reach, 3)
        pixels, self._effort = _WIDE if weak or not camera.axis_taps else _NARROW
        shape = (min(side, self._whole.bottom), min(side, self._whole.right))
        count = max(pixels // camera.scale**2 // math.prod(shape), 2)
        places = [
            _Place(hardness, number, channel, cell)
            for number, frame in enumerate(frames if self._limits and camera.local else ())
            for hardness, channel, cell in self._hardest(frame, camera, count)
            if weak or hardness > _EASY
        ]
        places = sorted(places, reverse=True)[:count]
        planes = list(dict.fromkeys((place.frame, place.channel) for place in places))
        if len(planes) * self._whole.area <= len(places) * math.prod(shape):
            cuts = [(*plane, self._whole) for plane in planes]
        else:
            cuts = [(p.frame, p.channel, self._around(p.cell, shape)) for p in places]
        self._patches = [frames[n].pixels[*box.slices, channel] for n, channel, box in cuts]
        self._counted = [self._inner(box, camera.reach) for *_, box in cuts]

    def fits(self, camera: Camera, tolerance: int) -> bool:
        """The very hardest places go first, so that a refusal is quick."""
        first = len(self._patches) // 8 + 1
        parts = slice(first), slice(first, None)
        return not any(self.shortfall(camera, tolerance, part) for part in parts)

    def shortfall(self, camera: Camera, tolerance: int, part: slice = slice(None)) -> float:
        """By how many levels the best image that was found misses the evidence. 0 if it fits."""
        if not self._patches[part]:
            return 0
        evidence, counted = _tensor(np.array(self._patches[part])), torch.stack(self._counted[part])
        whole = constraints_for(evidence, camera, self._limits, tolerance)
        constraints = replace(
            whole,
            sample_low=whole.sample_low.where(counted, -torch.inf),
            sample_high=whole.sample_high.where(counted, torch.inf),
        )
        image = constraints.clamp_(enlarge(evidence[None], camera)[0].contiguous())
        return fit_in_range(image, constraints, effort=self._effort)

    def _around(self, cell: Box, shape: tuple[int, int]) -> Box:
        top, left = (
            min(max(at + (_CELL - n) // 2, 0), size - n)
            for at, n, size in zip(cell[:2], shape, self._whole.shape, strict=True)
        )
        return Box(top, left, top + shape[0], left + shape[1])

    def _inner(self, box: Box, rim: int) -> Tensor:
        """Near a cut edge the mirror is not what the image holds, so those samples do not count."""
        edges = zip(box, self._whole, (rim, rim, -rim, -rim), strict=True)
        inner = Box(*(edge if edge == limit else edge + inwards for edge, limit, inwards in edges))
        counted = torch.zeros(box.shape, dtype=torch.bool)
        counted[inner.within(box)] = True
        return counted

    def _hardest(
        self, frame: Evidence, camera: Camera, count: int
    ) -> Iterator[tuple[float, int, Box]]:
        """How hard the worst cells of each tile are, with the channel and place of each."""
        small = coarse(camera)
        for tile in self._whole.parts(_TILE):
            window = tile.grown(2 * small.reach, self._whole)
            image = _tensor(frame.pixels[window.slices].transpose(2, 0, 1))
            constraints = constraints_for(image, small, self._limits, 0)
            seen = next(islice(fit(image, constraints), _ROUNDS, None))
            # What is left at a pixel that has run out of range is not going to go away.
            stuck = (image == constraints.low) | (image == constraints.high)
            left = constraints.excess(seen, 0).abs_().mul_(stuck + 0.02)[:, *tile.within(window)]
            cells = F.max_pool2d(left, _CELL, ceil_mode=True)
            values, flat = cells.flatten().topk(min(count, cells.numel()))
            places = np.transpose(np.unravel_index(flat.numpy(), cells.shape)).tolist()
            for value, (channel, row, column) in zip(values.tolist(), places, strict=True):
                top, side = tile.top + row * _CELL, tile.left + column * _CELL
                yield value, channel, Box(top, side, top + _CELL, side + _CELL)


def _tensor(planes: Pixels) -> Tensor:
    return torch.from_numpy(planes.astype("f4" if planes.itemsize <= 2 else "f8", order="C"))


def widest_fitting(camera: Camera, fits: Callable[[Camera], bool], spacing_mm: Spacing) -> Camera:
    """The widest camera of the same shape as ``camera`` that ``fits``; else bicubic, else box."""
    best, low, high = None, 0.0, 1.0
    for _ in range(_HALVINGS):
        share = (low + high) / 2
        if not (narrower := _narrowed(camera, share, spacing_mm)):
            break
        if fits(narrower):
            low, best = share, narrower
        else:
            high = share
    # Below about a third of a pixel a Gaussian is sharper than any sensor, which box stands for.
    if best and np.linalg.norm(best.kernel) < 1 / camera.scale:
        return best
    bicubic = Camera.bicubic(camera.scale)
    return bicubic if camera.name != bicubic.name and fits(bicubic) else Camera.box(camera.scale)


def _narrowed(camera: Camera, share: float, spacing_mm: Spacing) -> Camera | None:
    """``camera`` with ``share`` of its lengths, if its name gives any and they stay in bounds."""
    try:
        name, values, unit = spelled(camera.name) or ("", [], "")
        lengths = len(values) - (name == "motion" or len(values) == 3)
        numbers = [f"{value * share:.2g}" for value in values[:lengths]]
        text = f"{name}:{','.join([*numbers, *map(str, values[lengths:])])}{unit}"
        return Camera.parse(text, camera.scale, spacing_mm) if values else None
    except InputError:
        return None

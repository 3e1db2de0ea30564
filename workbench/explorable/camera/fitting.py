"""Whether any in-range image gives the evidence through a camera, found out before the long work.

A camera fails where undoing its blur would overshoot the range. So the places that overshoot most
are found at the evidence's own size, and only those are settled at the output's.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from explorable.camera.choices import MIN_SIGMA, spelled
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
from explorable_audit.camera import CameraRecord

_CELL = 8
_SAMPLES = 24_000
"""About how many samples of the evidence are settled."""
_TILE = 512
_ROUNDS = 6
_EASY = 0.2
_EFFORT = 200
_HALVINGS = 4


class Probe:
    """The hardest places of some frames, for ``camera`` and for narrower ones."""

    def __init__(self, frames: Sequence[Evidence], camera: Camera) -> None:
        self._limits, self._rim = levels_of(frames).limits, camera.halo
        height, width, _ = frames[0].pixels.shape
        side = _CELL + 2 * self._rim + 2 * max(self._rim, 4)
        shape, whole = (min(side, height), min(side, width)), Box(0, 0, height, width)
        count = max(_SAMPLES // math.prod(shape), 2)
        places = [
            (hardness, number, *place)
            for number, frame in enumerate(frames if self._limits else ())
            for hardness, *place in self._hardest(frame, camera, count)
        ]
        if not is_weak(camera):
            # An image that is even within each evidence pixel already fits there.
            places = [place for place in places if place[0] > _EASY]
        patches, counted = [], []
        for _, number, channel, y, x in sorted(places, reverse=True)[:count]:
            top, left = (
                min(max(at + (_CELL - n) // 2, 0), size - n)
                for at, n, size in zip((y, x), shape, whole.shape, strict=True)
            )
            box = Box(top, left, top + shape[0], left + shape[1])
            patches.append(frames[number].pixels[*box.slices, channel])
            # Near a cut edge the mirror is not what the image holds, so those samples are left free.
            inner = (
                edge if edge == limit else edge + inwards * self._rim
                for edge, limit, inwards in zip(box, whole, (1, 1, -1, -1), strict=True)
            )
            counted.append(torch.zeros(shape, dtype=torch.bool))
            counted[-1][Box(*inner).within(box)] = True
        self._patches = (_tensor(np.array(patches)), torch.stack(counted)) if patches else None

    def shortfall(self, camera: Camera, tolerance: int) -> float:
        """By how many levels the best image that was found misses the evidence. 0 if it fits."""
        if not self._patches:
            return 0
        evidence, counted = self._patches
        whole = constraints_for(evidence, camera.on_window, self._limits, tolerance)
        constraints = replace(
            whole,
            sample_low=whole.sample_low.where(counted, -torch.inf),
            sample_high=whole.sample_high.where(counted, torch.inf),
        )
        image = enlarge(evidence[None], whole.camera)[0]
        effort = _EFFORT if whole.operator.gram.benign else _EFFORT / 4
        return fit_in_range(constraints.clamp_(image.contiguous()), constraints, effort=effort)

    def _hardest(
        self, frame: Evidence, camera: CameraRecord, count: int
    ) -> Iterator[tuple[float, int, int, int]]:
        """How hard the worst cells are, with the channel, y and x of each."""
        camera = coarse(camera if camera.local else Camera.lanczos(camera.scale))
        whole = Box.of(frame.pixels.shape)
        for tile in whole.parts(_TILE):
            window = tile.grown(2 * camera.reach, whole)
            evidence = _tensor(frame.pixels[window.slices].transpose(2, 0, 1))
            constraints, image = (
                constraints_for(evidence, camera, self._limits, 0),
                evidence.clone(),
            )
            seen = next(islice(fit(image, constraints), _ROUNDS, None))
            # What is left beside a pixel that has run out of range is not going to go away.
            stuck = ((image == constraints.low) | (image == constraints.high)).float()
            left = (
                constraints.excess(seen, 0).abs_().mul_(stuck.add_(0.05))[:, *tile.within(window)]
            )
            cells = F.max_pool2d(
                left[None].contiguous(memory_format=torch.channels_last), _CELL, ceil_mode=True
            )[0]
            values, flat = cells.flatten().topk(min(count, cells.numel()))
            for value, channel, row, column in zip(
                values.tolist(), *np.unravel_index(flat.numpy(), cells.shape), strict=True
            ):
                yield (
                    value,
                    int(channel),
                    tile.top + int(row) * _CELL,
                    tile.left + int(column) * _CELL,
                )


def _tensor(planes: Pixels) -> Tensor:
    return torch.from_numpy(planes.astype("f4" if planes.itemsize <= 2 else "f8", order="C"))


def widest_fitting(camera: Camera, fits: Callable[[Camera], bool], spacing_mm: Spacing) -> Camera:
    """The widest camera of the same shape as ``camera`` that ``fits``; else bicubic, else box."""
    scale, best = camera.scale, None
    form = camera.name.partition(":")[0] in ("gaussian", "defocus", "motion") and spelled(
        camera.name
    )
    low, high = 0.0, 1.0
    for _ in range(_HALVINGS if form else 0):
        name, values, unit = form
        share = (low + high) / 2
        lengths = len(values) - (name == "motion" or len(values) == 3)
        numbers = [float(f"{max(v * share, MIN_SIGMA):.2g}") for v in values[:lengths]] + values[
            lengths:
        ]
        narrower = Camera.parse(f"{name}:{','.join(map(str, numbers))}{unit}", scale, spacing_mm)
        if fits(narrower):
            low, best = share, narrower
        else:
            high = share
    return best or next(
        (c for c in [Camera.bicubic(scale)] if c != camera and fits(c)), Camera.box(scale)
    )

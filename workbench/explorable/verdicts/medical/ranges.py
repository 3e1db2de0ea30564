"""Measurements, each with a range that holds the truth nine times in ten."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from explorable.verdicts.medical.outlining import Outlines
from explorable.verdicts.medical.slices import Array, Slice
from explorable_audit.box import Box

Quantity = Literal["diameter", "area", "mean"]
LEVEL = 0.1
_NORMAL = 1.645
_WIDENING = {"diameter": 1.05, "mean": 1.15}
"""This and the next three were set on the training slices."""
_SHAPE_ERROR = 0.013
"""The share of a diameter by which an oval misses a finding that is not quite one."""
_EDGE_ERROR = 0.012
"""The share of a contrast by which a mean is missed, as an oval's blurred edge stands in for lobes."""
_UNSEEN = 0.39
_POWER, _NEARBY = 0.3, 1.2
"""Detail is averaged at this low power, over about so many pixels. An organ's edge is strong, but
what is unseen of it cancels along it."""
_MEANS = 160
"""How many outlines a mean is worked out for."""


@dataclass(frozen=True)
class Range:
    value: float
    low: float
    high: float


def values_of(quantity: Quantity, found: Outlines) -> tuple[Range, Array]:
    """The range of a finding's ``quantity``, and its value in the first so many outlines."""
    if quantity == "mean":
        means, unseen = _means(found)
        edge = _NORMAL * _EDGE_ERROR * float(np.median(np.abs(found.contrasts)))
        return _range(means, _WIDENING["mean"], math.hypot(unseen, edge)), means
    diameters = found.outlines[:, 2]
    logs = _range(np.log(diameters), _WIDENING["diameter"], _NORMAL * _SHAPE_ERROR)
    ends = np.exp([logs.value, logs.low, logs.high])
    if quantity == "area":
        ends, diameters = np.pi / 4 * ends**2, np.pi / 4 * diameters**2
    return Range(*ends.tolist()), diameters


def region_mean(slice: Slice, box: Box, mask: Tensor) -> Range:
    """The mean under ``mask``, which is given in the output pixels of ``box``."""
    (sharp,) = _enlarged(slice, box, torch.from_numpy(slice.values[box.slices])[None])
    value, unseen = float((sharp * mask).sum() / mask.sum()), _unseen(slice, box, mask, sharp)
    rounding = _NORMAL * slice.step * slice.camera.scale / math.sqrt(12 * float(mask.sum()))
    unseen = max(unseen, rounding)
    return Range(value, value - unseen, value + unseen)


def _range(values: Array, widening: float, further: float) -> Range:
    low, value, high = np.quantile(values, [LEVEL / 2, 0.5, 1 - LEVEL / 2]).tolist()
    below, above = np.hypot(widening * np.array([value - low, high - value]), further).tolist()
    return Range(value, value - below, value + above)


def _means(found: Outlines) -> tuple[Array, float]:
    slice, box = found.slice, found.box
    count = min(_MEANS, max(2**23 // box.finer(slice.camera.scale).area, 16))
    outlines, contrasts = found.outlines[:count], torch.from_numpy(found.contrasts[:count])
    lesions = slice.drawn(outlines, box) * contrasts.float()[:, None, None]
    shares = slice.drawn(outlines * [1, 1, 1, 1, 1, 0], box)
    masks = (shares >= shares.amax((1, 2), keepdim=True) / 2).float()
    rest = torch.from_numpy(slice.values[box.slices]).float() - slice.operator(box).forward(lesions)
    anatomy = _enlarged(slice, box, rest)
    means = ((anatomy + lesions) * masks).sum((1, 2)) / masks.sum((1, 2))
    return means.double().numpy(), _unseen(slice, box, masks[0], anatomy.mean(0))


def _enlarged(slice: Slice, box: Box, values: Tensor) -> Tensor:
    smooth = F.interpolate(values[:, None], None, slice.camera.scale, "bicubic")[:, 0]
    return slice.operator(box).project(smooth, values)


def _unseen(slice: Slice, box: Box, mask: Tensor, sharp: Tensor) -> float:
    """How far detail that the camera cannot see moves the mean under ``mask``, nine times in ten.

    That detail is taken to be as strong as the finest that the evidence shows at the same place.
    """
    scale = slice.camera.scale
    exposed = F.avg_pool2d(slice.operator(box).null(mask[None]).square(), scale)[0].numpy()
    values = F.avg_pool2d(sharp[None], scale)[0].double().numpy()
    sizes = np.hypot(ndimage.laplace(values), slice.step)
    detail = ndimage.gaussian_filter(sizes**_POWER, _NEARBY) ** (2 / _POWER)
    return _UNSEEN * float(np.sqrt((exposed * detail).sum())) * scale**2 / float(mask.sum())

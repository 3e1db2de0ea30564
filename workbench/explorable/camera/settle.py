"""From a float image to stored values that give the evidence back (rule 1).

The CEM's output is neither in range nor rounded, and clipping it breaks consistency by tens of
levels. Two searches mend that. `fit` finds an in-range image whose downsampling lies in a band
around the evidence, narrower than half a level. `nudge` then nudges the float image until its
*rounded* pixels give the evidence too. Both narrow down to the places that still fail.

Tensors are (channels, height, width), in grey levels.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from explorable.camera.cells import Cells
from explorable.camera.constraints import LIMIT, Constraints
from explorable.camera.descent import Method, fit, nudge
from explorable_audit.box import Box

_ROUNDS = 1500
_NARROW_AT = (2, 6, 14, 30, 62, 126, 254)
_STAGES = (4, 8, 16, 32, 64, 128, 256, 512, 512)
_CELL = 8
_FEW = 30
_HOPELESS = 1.5
"""A search that stalls this many levels short gains nothing from a wider band."""


def settle(
    image: Tensor, constraints: Constraints, *, whole: bool, start: Tensor | None = None
) -> tuple[Tensor, int]:
    """The image near ``image`` that meets ``constraints``, and how many samples it still fails.

    ``whole`` asks for whole numbers. ``start`` is a settled image that ``image`` is an edit of:
    its own errors are left as they are, so that pixels far from the edit need not move.
    """
    image = constraints.clamp_(image.clone(memory_format=torch.contiguous_format))
    fit_in_range(image, constraints, start)
    if whole:
        _search(nudge, image, constraints, constraints.limit)
        image = image.round_()
    return image, constraints.failing(image)


def fit_in_range(image: Tensor, constraints: Constraints, start: Tensor | None = None) -> float:
    """Move ``image`` into the band, in place. Returns by how many levels it still misses."""
    rounding_noise = 12**-0.5 * float(np.linalg.norm(constraints.camera.kernel))
    narrow = min(max(constraints.limit - 0.03 - 2 * rounding_noise, 0.15), 0.4)
    known = None if start is None else constraints.operator.forward(start)
    for band, limit in ((narrow, constraints.limit), (0.45, LIMIT)):
        low, high = constraints.sample_low - band, constraints.sample_high + band
        if known is not None:
            kept = constraints.excess(known, 0.5) == 0
            low, high = low.minimum(known).where(kept, low), high.maximum(known).where(kept, high)
        aim = replace(constraints, sample_low=low, sample_high=high)
        left = _search(fit, image, aim, (limit - band) / 2, patient=band > narrow)
        if left == 0 or left > _HOPELESS:
            break
    return left


def _search(
    method: Method, image: Tensor, constraints: Constraints, slack: float, *, patient: bool = True
) -> float:
    """Run ``method`` until every sample is within ``slack`` of its bounds, or progress stops.

    Returns the largest error beyond that.
    """
    if constraints.step and constraints.camera.local:
        return _in_cells(method, image, constraints, slack, patient)
    return _in_windows(method, image, constraints, slack)


def _in_cells(method: Method, image: Tensor, constraints: Constraints, slack: float, patient: bool) -> float:
    def shown(pixels: Tensor) -> Tensor:
        return pixels.round() if method is nudge else pixels

    seen, before = constraints.operator.forward(shown(image)), torch.inf
    for rounds in _STAGES:
        excess = constraints.excess(seen, slack).abs_()
        total, near = float(excess.sum()), float(excess.max()) < _HOPELESS
        if near:
            # Few cells are left by then, so the last tenths of a level are cheap to go after.
            stop = rounds > 256 and not (patient and total < _FEW)
        else:
            stop = rounds > 64 and total > 0.8 * before
        if total == 0 or stop:
            break
        cells = Cells(constraints, excess > 0, 1 if rounds < 64 else 2)
        pixels = cells.gather(image)
        local, frozen = cells.constraints(seen, shown(pixels))
        for done, part in enumerate(method(pixels, local)):
            if done == rounds or (done % 4 == 1 and not local.excess(part, slack).any()):
                break
        if DEBUG: print('  ',method.__name__,rounds,done,len(pixels),int((excess>0).sum()),total)
        cells.scatter(pixels, image)
        seen.view(-1)[cells.samples], before = part + frozen, total
    return float(constraints.excess(seen, slack).abs_().max())
DEBUG=False

def _in_windows(method: Method, image: Tensor, constraints: Constraints, slack: float) -> float:
    rounds, best, best_at, tried = method(image, constraints), torch.inf, 0, 0
    for done in range(_ROUNDS):
        excess = constraints.excess(next(rounds), slack).abs_()
        total = float(excess.sum())
        if DEBUG and (done&(done-1)==0 or total==0): print('  ',method.__name__,tuple(excess.shape),done,int((excess>0).sum()),total)
        if total < 0.97 * best:
            best, best_at = total, done
        if total == 0 or done - best_at > 30:
            break
        if done in _NARROW_AT and tried < 2 and (boxes := _clusters(excess, constraints)):
            for box in boxes:
                local, window = constraints.around(box, image)
                part = image[:, *window.finer(constraints.camera.scale).slices]
                worked = part.clone()
                _in_windows(method, worked, local, slack)
                part.copy_(worked)
            rounds, tried = method(image, constraints), tried + 1
    return float(excess.max())


def _clusters(excess: Tensor, constraints: Constraints) -> list[Box]:
    """Boxes around the failing samples, if working on those alone would be cheaper."""
    whole, camera = constraints.box, constraints.camera
    margin = camera.reach + 2
    # A round on a tiny window still costs as much as this many evidence pixels would.
    overhead = 40_000 // (len(excess) * camera.scale**2)
    if whole.area < 3 * overhead or not camera.local:
        return []
    cells = torch.nn.functional.max_pool2d(excess.amax(0)[None], _CELL, ceil_mode=True)[0] > 0
    found = ndimage.find_objects(ndimage.label(cells.cpu().numpy(), np.ones((3, 3)))[0])
    boxes = [
        Box(y.start, x.start, y.stop, x.stop).finer(_CELL).grown(margin, whole) for y, x in found
    ]
    cost = sum(box.grown(2 * camera.reach, whole).area + overhead for box in boxes)
    return boxes if cost < 0.6 * whole.area else []

"""From a float image to stored values that give the evidence back (rule 1).

The CEM's output is neither in range nor rounded, and clipping it breaks consistency by tens of
levels. Two searches mend that. `fit` finds an in-range image whose downsampling lies in a band
around the evidence, narrower than half a level. `nudge` then nudges the float image until its
*rounded* pixels give the evidence too. Both narrow down to the places that still fail.

Tensors are (channels, height, width), in grey levels.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from explorable.camera.cells import MAX_REACH, Cells
from explorable.camera.constraints import LIMIT, Bounded, Constraints
from explorable.camera.descent import Method, fit, nudge

_STAGES = (4, 8, 16, 32, 64, 128, 256, 512, 512)
_SHORT, _LONG = 32, 256
_EFFORT = 1500
_SLOW = 0.8
"""A stage that leaves more than this share of the total error has made little progress."""
_WIDESPREAD = 0.1
"""With more than this share of the samples failing, the whole image is worked on."""
_FEW = 30
"""A total error, in levels, that only a handful of samples can be responsible for."""
_HOPELESS = 1.5
"""A search that stalls this many levels short gains nothing from a wider band."""


def settle(
    image: Tensor, constraints: Constraints, *, whole: bool, start: Tensor | None = None
) -> tuple[Tensor, int]:
    """The image near ``image`` that meets ``constraints``, and how many samples it still fails.

    ``whole`` asks for whole numbers. ``start`` is a settled image that ``image`` is an edit of:
    its own errors are left as they are, so that pixels far from the edit need not move.
    """
    image, operator = image.clone(memory_format=torch.contiguous_format), constraints.operator
    if start is None and operator.typical.benign:
        excess = constraints.excess(operator.forward(image), 0.1)
        # The CEM does in one step what would take the search several, over the whole image.
        if excess.count_nonzero() > _WIDESPREAD * excess.numel():
            image -= operator.pseudo_inverse(excess)
    constraints.clamp_(image)
    hopeless = fit_in_range(image, constraints, start) > _HOPELESS
    if whole:
        _search(nudge, image, constraints, constraints.limit, 4 if hopeless else _EFFORT)
        image = image.round_()
    return image, constraints.failing(image)


def fit_in_range(
    image: Tensor, constraints: Constraints, start: Tensor | None = None, effort: float = _EFFORT
) -> float:
    """Move ``image`` into the band, in place. Returns by how many levels it still misses.

    ``effort`` bounds the work, counted in rounds over the whole image.
    """
    rounding_noise = 12**-0.5 * float(np.linalg.norm(constraints.camera.kernel))
    narrow = min(max(constraints.limit - 0.03 - 2 * rounding_noise, 0.15), 0.4)
    known = None if start is None else constraints.operator.forward(start)
    for band, limit in ((narrow, constraints.limit), (0.45, LIMIT)):
        low, high = constraints.sample_low - band, constraints.sample_high + band
        if known is not None:
            kept = constraints.excess(known, 0.5) == 0
            low, high = low.minimum(known).where(kept, low), high.maximum(known).where(kept, high)
        aim = replace(constraints, sample_low=low, sample_high=high)
        left = _search(fit, image, aim, (limit - band) / 2, effort, patient=band > narrow)
        if left == 0 or left > _HOPELESS:
            break
    return left


def _search(
    method: Method,
    image: Tensor,
    constraints: Constraints,
    slack: float,
    effort: float,
    *,
    patient: bool = True,
) -> float:
    """Run ``method`` until every sample is within ``slack`` of its bounds, or progress stops.

    It works in ever longer stages, each on the places that fail when it starts. Returns the
    largest error beyond ``slack``.
    """
    operator, divisible = constraints.operator, constraints.camera.reach <= MAX_REACH
    seen, before = operator.forward(_shown(method, image)), torch.inf
    running, stalled = None, False
    for rounds in _STAGES:
        excess = constraints.excess(seen, slack).abs_()
        total, failing = float(excess.sum()), excess > 0
        slow = total > _SLOW * before and rounds > _SHORT
        if excess.max() < _HOPELESS and total < _FEW:
            # The last tenths of a level are worth going after, where that is cheap.
            stop = rounds > _LONG and not (patient and (divisible or not slow))
        else:
            stop = slow and (stalled or rounds > 2 * _SHORT)
        if total == 0 or stop or effort <= 0:
            break
        before, stalled = total, slow
        # Errors all over the image lie in what a wide kernel barely sees, and are not local.
        widespread = not operator.typical.benign and float(failing.float().mean()) > _WIDESPREAD
        if widespread or not divisible:
            running = running or method(image, constraints)
            seen, effort = _advance(running, constraints, rounds, slack), effort - rounds
            continue
        cells, running = Cells(constraints, failing, 1 if rounds <= _SHORT else 2), None
        pixels = cells.gather(image)
        local, frozen = cells.constraints(seen, _shown(method, pixels))
        moving = _advance(method(pixels, local), local, rounds, slack)
        seen.view(-1)[cells.samples] = moving + frozen
        cells.scatter(pixels, image)
        effort -= rounds * pixels.numel() / image.numel()
    return float(constraints.excess(seen, slack).abs_().max())


def _shown(method: Method, image: Tensor) -> Tensor:
    return image.round() if method is nudge else image


def _advance(running: Iterator[Tensor], bounds: Bounded, rounds: int, slack: float) -> Tensor:
    for done, seen in enumerate(running):
        if done == rounds or ((done < 4 or done % 4 == 0) and not bounds.excess(seen, slack).any()):
            break
    return seen

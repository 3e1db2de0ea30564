import math
from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor
from torch.nn import functional as F

from explorable.coordinates import Numbers
from explorable.engine.scene import Objective, Scene
from explorable.tools.base import Tool
from explorable.tools.local import local_mean, sample
from explorable_audit.errors import InputError

_LONGEST = 12


class Periodicity(Tool):
    """Make the region repeat along one or two directions.

    The region is drawn towards itself moved by one period. It is also pushed away from itself
    moved by half a period, since a featureless image would repeat at every period.
    """

    purpose = "Texture"
    local = False
    steps = 16

    directions: Numbers = Field((0,), min_length=1, max_length=2)
    """One or two directions, in degrees clockwise from the x axis."""
    periods: Numbers | None = None
    """The period along each, in evidence pixels. By default the one that the region shows most."""

    @model_validator(mode="after")
    def _has_a_period_each(self) -> Self:
        if self.periods is not None and len(self.periods) != len(self.directions):
            raise ValueError("give one period for each direction")
        return self

    def objective(self, scene: Scene) -> Objective:
        terms = []
        for index, degrees in enumerate(self.directions):
            if self.periods is None:
                period = _estimate(scene, degrees)
            elif (period := self.periods[index]) * scene.scale < 2:
                raise InputError(f"the shortest period at x{scene.scale} is {2 / scene.scale:.3g}")
            scene.figures[f"period {index + 1}"] = period
            terms.append(_repeating(scene, degrees, period))
        return lambda image: torch.stack([term(image) for term in terms]).sum()


def _repeating(scene: Scene, degrees: float, period: float) -> Objective:
    whole, half = (_difference(scene, degrees, length) for length in (period, period / 2))
    wanted = 1.3 * torch.maximum(whole(scene.current), half(scene.current)).sqrt()
    return lambda image: whole(image) + 4 * (half(image).sqrt() - wanted).square()


def _difference(scene: Scene, degrees: float, length: float) -> Objective:
    """The mean square difference between the region and itself ``length`` further on."""
    mask = scene.region.mask
    x, y = (f(math.radians(degrees)) * length * scene.scale for f in (math.cos, math.sin))
    margin = math.ceil(max(abs(x), abs(y))) + 1
    if margin < max(mask.shape):
        weight = mask * _moved(mask, x, y, margin)
        if weight.sum() > 0.1 * mask.sum():
            weight /= weight.sum() * scene.current.shape[1]
            return lambda image: (
                (weight * (image - _moved(image, x, y, margin)).square()).sum() + 1e-12
            )
    raise InputError(f"the region is too small to repeat after {length:g} evidence pixels")


def _moved(image: Tensor, x: float, y: float, margin: int) -> Tensor:
    out = F.pad(image, (margin,) * 4)
    for axis, distance in ((3, x), (2, y)):
        start, part = divmod(round(distance, 6) + margin, 1)
        near = out.narrow(axis, int(start), image.shape[axis])
        out = near.lerp(out.narrow(axis, int(start) + 1, image.shape[axis]), part) if part else near
    return out


def _estimate(scene: Scene, degrees: float) -> float:
    """The first high peak of the autocorrelation of the region's detail."""
    grey, mask = scene.current.mean(1, keepdim=True), scene.region.mask
    detail = (grey - local_mean(grey, 4 * scene.scale + 1)) * mask
    size = [2 * n for n in mask.shape[2:]]
    product, overlap = (
        torch.fft.fftshift(torch.fft.irfft2(torch.fft.rfft2(a, size).abs().square(), size), (2, 3))
        for a in (detail, mask)
    )
    lags = torch.arange(1, 4 * _LONGEST * scene.scale, device=grey.device)[None] / 4
    x = size[1] // 2 + 0.5 + lags * math.cos(math.radians(degrees))
    y = size[0] // 2 + 0.5 + lags * math.sin(math.radians(degrees))
    shared, agreement = sample(overlap, x, y).flatten(), sample(product, x, y).flatten()
    usable = shared > 0.3 * shared[0]
    agreement = (agreement / shared.clamp(min=1e-6))[usable]
    rising = agreement.diff() > 0
    peaks = (rising[:-1] & ~rising[1:]).nonzero().flatten() + 1
    peaks = peaks[(agreement[peaks] > 0) & (lags[0, peaks] >= 2)]
    if not len(peaks):
        raise InputError(
            f"the region shows no period at {degrees:g} degrees; give one with periods"
        )
    first = peaks[agreement[peaks] >= 0.8 * agreement[peaks].max()][0]
    return float(lags[0, first]) / scene.scale

"""How well outside content fits the evidence before the CEM makes it fit (rule 2)."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from explorable.camera import Operator


@dataclass(frozen=True)
class Fit:
    """Gain and offset for each of N candidates, each (N, channels, 1, 1), and what is left."""

    gain: Tensor
    offset: Tensor
    matched_gain: Tensor
    """The gain that gives the content the evidence's contrast, whether or not it fits."""
    matched_offset: Tensor
    residual: Tensor
    """Root mean square, (N,)."""
    blank: Tensor
    pixels: Tensor


def fit_content(
    content: Tensor,
    coverage: Tensor,
    current: Tensor,
    evidence: Tensor,
    operator: Operator,
    limits: tuple[float, float],
    *,
    either_polarity: bool = False,
) -> Fit:
    """Paste ``gain * content + offset`` over ``current``, and compare through the camera.

    Grey content takes a gain for each channel of the evidence (ink has a colour), and colour
    content one for all. Saturated evidence is a bound: a prediction beyond it has no error.
    """
    covered, pattern = operator.forward(coverage), operator.forward(coverage * content)
    kept = operator.forward((1 - coverage) * current)
    used = (covered > 0.5 * covered.amax((2, 3), keepdim=True)).to(current.dtype)
    over = (2, 3) if content.shape[1] == 1 else (1, 2, 3)

    def dot(a: Tensor, b: Tensor, axes: tuple[int, ...] = (2, 3)) -> Tensor:
        return (used * a * b).sum(axes, keepdim=True)

    area = dot(covered, covered) + 1e-12
    wanted = evidence - kept
    level, pattern_level = dot(wanted, covered) / area, dot(pattern, covered) / area
    wanted_part, pattern_part = wanted - level * covered, pattern - pattern_level * covered
    energy = dot(pattern_part, pattern_part, over) + 1e-7 * area
    gain = dot(wanted_part, pattern_part, over) / energy
    gain = gain if either_polarity else gain.clamp(min=0)
    sign = torch.where(gain.sum(1, keepdim=True) < 0, -1.0, 1.0)
    matched = sign * (dot(wanted_part, wanted_part, over) / energy).sqrt()
    pixels = used.sum((1, 2, 3))

    def rms(prediction: Tensor) -> Tensor:
        error = prediction.clamp(*limits) - evidence
        return (
            dot(error, error, (1, 2, 3)).flatten() / (pixels.clamp(min=1) * evidence.shape[1])
        ).sqrt()

    blank = kept + level * covered
    # Fine content barely shows through the camera; matching its contrast must not leave 0..1.
    matched = matched.clamp(-1, 1) if content.shape[1] == 1 else matched.clamp(max=4)
    return Fit(
        gain,
        level - gain * pattern_level,
        matched,
        level - matched * pattern_level,
        rms(blank + gain * pattern_part),
        rms(blank),
        pixels,
    )


def noise_level(evidence: Tensor) -> float:
    """An estimate from the quietest quarter of the responses to Immerkaer's mask, so edges drop out."""
    if min(evidence.shape[2:]) < 3:
        return 0.0
    taps = evidence.new_tensor([1.0, -2.0, 1.0])
    response = F.conv2d(evidence.transpose(0, 1), torch.outer(taps, taps)[None, None])
    quartile = response.abs().flatten().kthvalue(response.numel() // 4 + 1).values
    return float(quartile) / (6 * 0.3186)

"""Where a frame shows what the reference frame does, and in what light."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from explorable.footage.views import Planes, View, Weights, smooth

_NOISE_MARGIN = 3.0
_ALIASING = 0.35
"""How much of the local fine detail may differ between frames through aliasing alone."""
_OUTLIER = 6.0
"""A local mean square of this many times the noise's halves a pixel's weight."""


def match_light(view: View, predicted: Planes, weight: Weights) -> None:
    """Set the gain and offsets that bring the frame to the prediction's mean and coarse contrast."""
    pair, total = (predicted, view.values), weight.sum() + 1e-6
    means = [(each * weight).sum((1, 2), keepdims=True) / total for each in pair]
    wanted, own = (
        float(np.square(smooth((each[0] - mean[0]) * weight, 1)).sum())
        for each, mean in zip(pair, means, strict=True)
    )
    view.gain = float(np.clip(((wanted + 1e-12) / (own + 1e-12)) ** 0.5, 0.25, 4))
    view.offset = means[0] - np.float32(view.gain) * means[1]


def agreeing(views: Sequence[View], predicted: Sequence[Planes], floor: float) -> list[Weights]:
    """1 where a frame matches its prediction from the reference frame alone, and 0 where not.

    Noise and aliasing differ from frame to frame too, but mostly in the finest detail.
    """
    pairs = list(zip(views, predicted, strict=True))
    coarse = [np.square(smooth((v.lit - seen) * v.inside, 1)).sum(0) for v, seen in pairs]
    usual = np.median([np.median(c[v.inside]) for c, v in zip(coarse, views, strict=True)])
    agreement = []
    for (view, seen), squares in zip(pairs, coarse, strict=True):
        detail = smooth(np.square(seen - smooth(seen, 1)).sum(0), 1.5)
        allowed = _NOISE_MARGIN**2 * (usual + floor**2) + _ALIASING**2 * detail
        ratio = ndimage.maximum_filter(smooth(squares, 1) / allowed, 3).clip(max=1e3)
        agreement.append(view.inside / (1 + ratio**3))
    return agreement


def fitting(view: View, squares: Weights, noise: float) -> Weights:
    """1 where the squared residuals are as the noise would make them, and 0 where far larger."""
    ratio = smooth(squares * view.inside, 1) / np.float32(_OUTLIER * noise**2)
    weight: Weights = 1 / (1 + np.square(ratio.clip(max=1e6)))
    return weight

"""Places where the subject changes at some moment, as the digit of a clock does.

One frame cannot show a change that is faint against its noise. The mean of all frames before the
moment and the mean of those after it can.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from explorable.footage.views import Canvas, Planes, View, Weights, smooth

_STROKE = 0.8
"""In evidence pixels: the size of the changes that are looked for."""
_AROUND = 2.5
_SURE = 20.0
"""A squared step of this many variances halves a pixel's weight."""
_MEDIAN_SQUARE = 0.455
"""Of a standard normal variable."""
_FEWEST = 5


def unchanged(
    canvas: Canvas, views: Sequence[View], predicted: Sequence[Planes], weights: Sequence[Weights]
) -> list[Weights]:
    """For each view, 0 where a change lies between it and the first view, and otherwise 1."""
    if len(views) < _FEWEST:
        return [np.ones_like(weight) for weight in weights]
    order = np.argsort([view.number for view in views])
    sums, counts = np.zeros((2, len(views), *canvas.window.shape), np.float32)
    for rank, n in enumerate(order):
        for total, values in ((sums, (views[n].lit - predicted[n])[0]), (counts, 1)):
            total[rank] = smooth(canvas.to_reference(values * weights[n], views[n]), _STROKE)
    residuals = sums / (counts + 0.1)
    # Differences between neighbours in time hold noise and aliasing, but hardly the one step.
    variance = smooth(np.square(np.diff(residuals, axis=0)).mean(0) / 2, _AROUND) + 1e-20
    sums, counts = sums.cumsum(0), counts.cumsum(0)
    before, after = counts[:-1] + 1e-3, counts[-1] - counts[:-1] + 1e-3
    steps = sums[:-1] / before - (sums[-1] - sums[:-1]) / after
    scores = np.square(steps) / variance / (1 / before + 1 / after)
    # A codec's errors last over several frames, and raise the scores everywhere.
    scores /= np.maximum(np.median(scores, (1, 2), keepdims=True) / _MEDIAN_SQUARE, 1)
    moments = smooth(np.square(scores.clip(max=1e6)), _AROUND).argmax(0)
    strongest = ndimage.maximum_filter(scores.max(0), 5)
    kept, ranks = 1 / (1 + (strongest / _SURE).clip(max=1e3) ** 6), np.argsort(order)
    return [
        canvas.from_reference(np.where((rank > moments) == (ranks[0] > moments), 1, kept), view)
        for rank, view in zip(ranks, views, strict=True)
    ]

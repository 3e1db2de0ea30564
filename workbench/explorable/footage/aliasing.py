"""Whether frames hold more aliasing than a resampling filter lets through.

Bicubic is the default camera, and it all but removes detail finer than the pixels. A sensor does
not. To explain a sensor's aliasing through bicubic, fusion would make that detail several times too
strong. So a part of the frames is first fused as a bare sensor sees, to learn how much is there.
"""

import numpy as np
from scipy import fft

from explorable.footage.views import Planes

_MEASURED, _ALIASED = (0.25, 0.45), (0.6, 0.8)
"""Two bands, in cycles for each evidence pixel."""
_FILTERED, _BARE = 0.15, 0.3
"""The ratio of their slopes' power: high for frames filmed through bicubic, and usual for a box."""


def bare_share(image: Planes, scale: int) -> float:
    """From 0 for filtered frames to 1 for a bare sensor's, given their fusion as through a box."""
    plane = image[0] - image[0].mean()
    power = np.abs(fft.fft2(plane * np.outer(*map(np.hanning, plane.shape)))) ** 2
    fy, fx = (np.abs(fft.fftfreq(side, 1 / scale)) for side in plane.shape)
    slopes, frequency = power * np.add.outer(fy**2, fx**2), np.maximum.outer(fy, fx)
    bands = [(frequency > low) & (frequency < high) for low, high in (_MEASURED, _ALIASED)]
    measured, aliased = (slopes[band].sum() / max(band.sum(), 1) for band in bands)
    if not measured > 0:
        return 0
    return (
        round(4 * float(np.clip((aliased / measured - _FILTERED) / (_BARE - _FILTERED), 0, 1))) / 4
    )

"""Generated CT slices, with lesions drawn and reduced without the product's code."""

import numpy as np
import pydicom
from scipy import ndimage

from explorable import Camera
from explorable.samples import ct_slice
from explorable.verdicts.medical.slices import Slice
from support import downsample

CAMERA = Camera.bicubic(4)
SPACING = (2.0, 2.0)


def tissue(seed, side=56, grain=1.5):
    """HU at four times the evidence's resolution: a slope, a bone, and correlated noise of 12 HU."""
    y, x = np.indices((4 * side, 4 * side)) / 4
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=x.shape), grain)
    return 40 + 0.5 * x + 600 * (x + 0.3 * y < 12) + 12 * noise / noise.std()


def disc(like, at, diameter_mm, spacing=SPACING):
    y, x = (np.indices(2 * np.array(like.shape)) + 0.5) / 8
    inside = np.hypot((x - at[0]) * spacing[1], (y - at[1]) * spacing[0]) < diameter_mm / 2
    return inside.reshape(len(like), 2, -1, 2).mean((1, 3))


def recorded(truth, camera=CAMERA):
    return downsample(truth[..., None], camera)[..., 0]


def as_slice(values):
    return Slice(values.round(), CAMERA, SPACING)


def write_ct(name, values, spacing=SPACING, slope=1.0):
    dataset = pydicom.dcmread(ct_slice())
    dataset.Rows, dataset.Columns = values.shape
    dataset.PixelSpacing, dataset.RescaleSlope, dataset.RescaleIntercept = (
        list(spacing),
        slope,
        -500,
    )
    dataset.PixelData = ((values + 500) / slope).round().astype("<i2").tobytes()
    dataset.save_as(name)
    return name

"""Distances between pixels."""

import math

from skimage.metrics import structural_similarity
from torch import Tensor


def luma(image: Tensor) -> Tensor:
    """BT.601 luma in its studio range, as MATLAB's ``rgb2ycbcr`` and SR papers have it."""
    red, green, blue = image[:, :1], image[:, 1:2], image[:, 2:]
    return (16 + 65.481 * red + 128.553 * green + 24.966 * blue) / 255


def rmse(image: Tensor, truth: Tensor) -> float:
    """Root mean square error in 8-bit grey levels."""
    return 255 * float((image - truth).double().square().mean().sqrt())


def psnr(image: Tensor, truth: Tensor) -> float:
    """Peak signal-to-noise ratio in dB. Taken against the evidence, it is LR-PSNR."""
    error = rmse(image, truth)
    return 20 * math.log10(255 / error) if error else math.inf


def ssim(image: Tensor, truth: Tensor) -> float:
    """Structural similarity with the settings of Wang et al. (2004)."""
    return float(
        structural_similarity(
            image.flatten(0, 1).double().numpy(),
            truth.flatten(0, 1).double().numpy(),
            channel_axis=0,
            data_range=1,
            gaussian_weights=True,
            use_sample_covariance=False,
        )
    )

"""The papers' measures of quality. Images are tensors (N, 3, H, W) in 0..1."""

from explorable_models.metrics.fidelity import luma, psnr, rmse, ssim
from explorable_models.metrics.niqe import Niqe
from explorable_models.metrics.perceptual import Dists, Lpips, diversity_score

__all__ = ["Dists", "Lpips", "Niqe", "diversity_score", "luma", "psnr", "rmse", "ssim"]

"""How close first variants come to the truth."""

import io
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from explorable.benchmark.bench import Bench, Table, means, network, reduce, session_on, tensor
from explorable.camera import Camera, operator_for
from explorable_audit.arrays import Pixels
from explorable_models import metrics


def _first(evidence: Pixels, scale: int, model: str, **options: Any) -> Pixels:
    """A session's first variant, or for ``bicubic`` a plain enlargement."""
    if model == "bicubic":
        large = F.interpolate(255 * tensor(evidence), None, scale, "bicubic", antialias=True)
        return large[0].permute(1, 2, 0).round().clamp(0, np.iinfo(evidence.dtype).max).numpy()
    with session_on(evidence, scale=scale, model=model, **options) as case:
        return case.pixels()


def _scores(image: Pixels, truth: Pixels, border: int) -> dict[str, float]:
    pair = [tensor(part[border:-border, border:-border]) for part in (image, truth)]
    lumas = [metrics.luma(part) for part in pair]
    return {
        "PSNR luma": metrics.psnr(*lumas),
        "PSNR RGB": metrics.psnr(*pair),
        "SSIM luma": metrics.ssim(*lumas),
    }


def photographs(bench: Bench) -> Table:
    table = []
    for scale in (2, 3, 4, 8):
        camera = Camera.bicubic(scale)
        for model in ("bicubic", "none", f"photo-x{scale}"):
            rows = []
            for truth in bench.images("bsd100/*", scale):
                evidence = reduce(truth, camera)
                image = _first(evidence, scale, model)
                back = operator_for(camera, (len(evidence), evidence.shape[1])).forward(
                    tensor(image)
                )
                consistency = metrics.psnr(back.clamp(0, 1), tensor(evidence))
                rows.append(_scores(image, truth, scale) | {"LR-PSNR": consistency})
            table.append({"scale": scale, "model": model} | means(rows))
    return table


def medical(bench: Bench) -> Table:
    table = []
    for scale in (2, 4):
        for model in ("bicubic", "none", f"medical-x{scale}"):
            errors = [
                np.sqrt(
                    np.mean(
                        (
                            _first(reduce(truth, Camera.bicubic(scale)), scale, model)
                            - truth.astype(float)
                        )
                        ** 2
                    )
                )
                for truth in bench.images("medical/ct_test/*.png", scale)
            ]
            table.append({"scale": scale, "model": model, "RMSE (HU)": float(np.mean(errors))})
    return table


def compressed(bench: Bench) -> Table:
    """BSD100 at x4, with noise of 2 levels and then JPEG, on every fourth image."""
    table = []
    for model, tolerance in (
        ("bicubic", 0),
        ("photo-x4", 0),
        ("photo-x4-ca", 0),
        ("photo-x4-ca", 8),
    ):
        row: dict[str, Any] = {"model": model, "tolerance": tolerance}
        for quality in (90, 60):
            noise, rows = np.random.default_rng(0), []
            for truth in bench.images("bsd100/*", 4, every=4):
                small, file = reduce(truth, Camera.bicubic(4)), io.BytesIO()
                noisy = (small + noise.normal(0, 2, small.shape)).round().clip(0, 255)
                Image.fromarray(noisy.astype(np.uint8)).save(file, "JPEG", quality=quality)
                rows.append(
                    _scores(
                        _first(np.array(Image.open(file)), 4, model, tolerance=tolerance), truth, 4
                    )
                )
            row[f"PSNR luma, JPEG {quality}"] = means(rows)["PSNR luma"]
        table.append(row)
    return table


def wrapping(bench: Bench) -> Table:
    """The first paper's Table 1: upscalers with and without the CEM, on unrounded evidence at x4."""

    def upscale(name: str, evidence: Tensor) -> Tensor:
        if name in ("nearest", "bicubic"):
            return F.interpolate(evidence, None, 4, name)
        return network(name).faithful(evidence)

    table = []
    for kernel in ("bicubic", "gaussian:0.6"):
        for name in ("nearest", "bicubic", "photo-x4"):
            rows = []
            for truth in map(tensor, bench.images("bsd100/*", 4)):
                operator = operator_for(
                    Camera.parse(kernel, 4), (truth.shape[2] // 4, truth.shape[3] // 4)
                )
                evidence = operator.forward(truth.double())
                plain = upscale(name, evidence.float()).double()
                wrapped = operator.project(plain, evidence)
                rows.append(
                    {
                        "PSNR RGB": metrics.psnr(plain, truth),
                        "with the CEM": metrics.psnr(wrapped, truth),
                    }
                )
            worse = sum(row["with the CEM"] < row["PSNR RGB"] for row in rows)
            table.append(
                {"camera": kernel, "upscaler": name} | means(rows) | {"images made worse": worse}
            )
    return table

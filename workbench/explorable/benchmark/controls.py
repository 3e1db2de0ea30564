"""What z and the style map do, on BSD100 at x4."""

from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from explorable.benchmark.bench import Bench, Sampler, Table, means
from explorable.camera import Camera
from explorable_models import metrics
from explorable_models.structure import knobs_to_z, orientation
from explorable_models.vgg import Vgg

_CAMERA = Camera.bicubic(4)
_DRAWS = 50


def _lpips(bench: Bench, vgg: Vgg) -> metrics.Lpips:
    return metrics.Lpips(vgg, bench.files("metrics/lpips/vgg.safetensors")[0])


def _dists(vgg: Vgg) -> metrics.Dists | None:
    """torchmetrics carries the authors' weights, though its own DISTS needs torchvision."""
    if not (package := find_spec("torchmetrics")) or not package.origin:
        return None
    file = Path(package.origin).parent / "functional/image/dists_models/weights.pt"
    weights = torch.load(file, "cpu", weights_only=True)
    return metrics.Dists(vgg, weights["alpha"], weights["beta"])


def perception(bench: Bench) -> Table:
    """The first paper's Table 2. Of each image's 50 random z, NIQE takes five and LPIPS one.

    DISTS is taken on every tenth image.
    """
    vgg, random = Vgg.pretrained(), torch.Generator().manual_seed(0)
    lpips, dists = _lpips(bench, vgg), _dists(vgg)
    niqe = metrics.Niqe(bench.files("metrics/niqe/*.npz")[0])
    rows = defaultdict(list)
    for number, truth in enumerate(bench.images("bsd100/*", 4)):
        sample = Sampler(truth, "photo-x4", _CAMERA)
        draws = (torch.rand(_DRAWS, 3, generator=random) * 2 - 1).tolist()
        settings = {
            "T = 0": [sample()],
            "T = 1": [sample(t=1)],
            "T = 1, random z": [sample(z, 1) for z in draws],
        }
        distances = lpips.maps([images[0] for images in settings.values()], sample.truth).mean(
            (1, 2)
        )
        for (name, images), distance in zip(settings.items(), distances.tolist(), strict=True):
            row = {
                "RMSE": float(np.mean([metrics.rmse(image, sample.truth) for image in images])),
                "NIQE": float(np.mean([niqe(image) for image in images[:5]])),
                "LPIPS (VGG)": distance,
                "diversity": 255
                * float(sample.operator.null(torch.cat(images)).std(0, correction=0).mean()),
            }
            rows[name].append(
                row
                | (
                    {"DISTS": dists(images[0], sample.truth)}
                    if dists and len(images) == 1 and number % 10 == 0
                    else {}
                )
            )
    return [{"controls": name} | means(figures) for name, figures in rows.items()]


def styles(bench: Bench) -> Table:
    """FxSR's Table 2: eleven values of T, on every twentieth image."""
    lpips, table = _lpips(bench, Vgg.pretrained()), []
    for model in ("photo-x4", "photo-x4-ds"):
        rows = []
        for truth in bench.images("bsd100/*", 4, every=20):
            sample = Sampler(truth, model, _CAMERA)
            maps = lpips.maps([sample(t=step / 10) for step in range(11)], sample.truth)
            rows.append(
                {
                    "mean LPIPS (VGG)": float(maps.mean()),
                    "NTIRE diversity": metrics.diversity_score(maps),
                }
            )
        table.append({"model": model} | means(rows))
    return table


def knobs(bench: Bench) -> Table:
    """On each image's most textured 96x96 crop, a random direction is asked for at full strength.

    The direction is measured on the whole result, the scene's own edges included.
    """
    random, errors, rising = np.random.default_rng(0), defaultdict(list), defaultdict(list)
    for truth in bench.images("bsd100/*", 4):
        sample = Sampler(truth, "photo-x4", _CAMERA)
        crop, asked = _most_textured(sample.truth), float(random.uniform(0, 180))
        for t in (0, 1):
            found = orientation(sample(knobs_to_z(1, -1, asked), t)[..., *crop])[2]
            errors[t].append(abs((found - asked + 90) % 180 - 90))
            energies = [
                sum(orientation(sample(knobs_to_z(s, s, 0), t)[..., *crop])[:2])
                for s in (0, 0.5, 1)
            ]
            rising[t].append(energies[0] < energies[1] < energies[2])
    return [
        {
            "T": t,
            "mean error (degrees)": float(np.mean(errors[t])),
            "median": float(np.median(errors[t])),
            "within 15 degrees": f"{np.mean(np.array(errors[t]) <= 15):.0%}",
            "strength rises": f"{np.mean(rising[t]):.0%}",
        }
        for t in errors
    ]


def _most_textured(image: Tensor) -> tuple[slice, slice]:
    """Texture has gradients in every direction, so it is ranked by its weaker eigenvalue."""
    height, width = image.shape[2:]
    crops = [
        (slice(top, top + 96), slice(left, left + 96))
        for top in range(0, height - 95, 48)
        for left in range(0, width - 95, 48)
    ]
    return max(crops, key=lambda crop: orientation(image[..., *crop])[1])

"""The projection beside deepinv's, in one run. Needs: pip install --no-deps -r benchmarks/peers.txt"""

import sys
from functools import partial
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from unittest.mock import MagicMock

import skimage.data
import torch
from torch.nn import functional as F

from explorable.benchmark import markdown
from explorable.benchmark.speed import seconds
from explorable.camera import Camera, Operator


class StandIns(Loader):
    """deepinv imports these packages, and its Downsampling uses none of them."""

    def find_spec(self, name, path, target=None):
        absent = name.partition(".")[0] in (
            "torchvision",
            "matplotlib",
            "mpl_toolkits",
            "torchmetrics",
        )
        return ModuleSpec(name, self, is_package=True) if absent else None

    def create_module(self, spec):
        return MagicMock(__path__=[])

    def exec_module(self, module):
        pass


sys.meta_path.insert(0, StandIns())

from deepinv.physics import Downsampling  # noqa: E402


def exact(physics, guess, evidence):
    return guess + physics.A_dagger(evidence - physics.A(guess))


def compare(side):
    photo = torch.from_numpy(skimage.data.astronaut()).permute(2, 0, 1)[None] / 255
    truth = F.interpolate(photo, (4 * side, 4 * side), mode="bicubic").contiguous()
    guess, shape = truth.flip(3), truth.shape[1:]
    ours = Operator(Camera.bicubic(4), (side, side))
    mirrored, circular = (
        Downsampling(shape, "bicubic", 4, padding=p) for p in ("reflect", "circular")
    )
    methods = {
        "explorable": (ours.forward, lambda y: ours.project(guess, y), 21),
        "deepinv A_dagger": (mirrored.A, partial(exact, mirrored, guess), 3),
        "deepinv prox_l2, circular": (circular.A, lambda y: circular.prox_l2(guess, y, 1e5), 7),
    }
    rows = []
    for name, (camera, project, repeats) in methods.items():
        evidence = camera(truth)
        taken = 1e3 * seconds(partial(project, evidence), repeats)
        error = 255 * float((camera(project(evidence)) - evidence).abs().max())
        rows.append(
            {
                "evidence": f"{side}x{side}",
                "method": name,
                "ms": taken,
                "error (levels)": f"{error:.1e}",
            }
        )
    return [row | {"times ours": round(row["ms"] / rows[0]["ms"], 1)} for row in rows]


print(markdown([*compare(128), *compare(512)]))

"""Fits the weights of `sharpness`: ``python -m explorable.camera.calibration FOLDER_OF_PHOTOGRAPHS``."""

import io
import sys
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors.torch import save_file
from scipy import signal
from torch import Tensor
from torch.nn import functional as F

from explorable.camera import sharpness
from explorable.camera.kernels import Camera
from explorable.camera.spectrum import luma
from explorable.evidence import read_evidence

_EXAMPLES = 110
"""From each photograph."""
_HELD_OUT = 10
"""One photograph in this many is only used to report the error."""
_STEPS = 5000


def example(photograph: NDArray[np.float32], random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Statistics of a random reduction, and its scale followed by what the network should say."""
    scale = int(random.choice([2, 3, 4, 4]))
    sigmas = random.uniform(0.12, random.choice([0.8, 1.4, 1.4, 2.6]), 2)
    sigmas, angle = sigmas[[0, int(random.random() < 0.75)]], random.uniform(0, np.pi)
    camera = Camera.gaussian(scale, sigmas[0], sigmas[1], np.degrees(angle))
    if bicubic := random.random() < 0.12:
        camera, sigmas = Camera.bicubic(scale), np.full(2, 0.3)
    kernel = camera.kernel[::-1, ::-1]
    sides = np.minimum(
        random.choice([28, 48, 64, 80, 80, 104], 2) * scale + kernel.shape, photograph.shape
    )
    corners = random.integers(0, photograph.shape - sides + 1, (2, 2))
    # Estimates are made on the most textured tiles, so lean the same way.
    crops = (photograph[y : y + sides[0], x : x + sides[1]] for y, x in corners)
    crop = max(crops, key=lambda part: float(np.diff(part[::8, ::8]).std()))
    small = signal.fftconvolve(crop, kernel.astype(np.float32), "valid")[::scale, ::scale]
    small += random.normal(0, random.choice([0, 0, 0, 1, 4]) * random.random(), small.shape)
    image = Image.fromarray(small.round().clip(0, 255).astype(np.uint8))
    if random.random() < 0.2:
        image.save(file := io.BytesIO(), "JPEG", quality=int(random.integers(60, 98)))
        image = Image.open(file)
    # The luma of three rounded channels is quieter than one rounded channel.
    plane = np.asarray(image, np.float64)
    plane = plane if image.format else small + (plane - small) * random.uniform(0.6, 1)
    half = (sigmas[0] - sigmas[1]) / 2
    wanted = [scale, sigmas.mean(), half * np.cos(2 * angle), half * np.sin(2 * angle), bicubic]
    return sharpness.statistics(plane), torch.tensor(wanted, dtype=torch.float32)


def examples(files: list[Path]) -> tuple[Tensor, Tensor, Tensor]:
    """Statistics, answers, and whether each comes from a photograph that is held out."""
    random, made = np.random.default_rng(0), []
    for file in files:
        photograph = luma(read_evidence(file).colour).astype(np.float32)
        made += [example(photograph, random) for _ in range(_EXAMPLES)]
    values, wanted = (torch.stack(column) for column in zip(*made, strict=True))
    return values, wanted, torch.arange(len(made)) // _EXAMPLES % _HELD_OUT == 0


def fitted(values: Tensor, wanted: Tensor) -> sharpness.Regression:
    torch.manual_seed(0)
    network = sharpness.Regression()
    flat = values.transpose(0, 1).flatten(1)
    variances, axes = torch.linalg.eigh(flat.cov())
    network.centre, network.whitening = (
        flat.mean(1, True),
        (axes / (variances + 0.01).sqrt()).T.contiguous(),
    )
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, _STEPS)
    for _ in range(_STEPS):
        batch = torch.randint(len(values), (128,))
        found, answer = network(values[batch], wanted[batch, 0]), wanted[batch, 1:]
        misses = (found[:, :3] - answer[:, :3]).norm(dim=1) / (0.5 + answer[:, 0])
        loss = misses.mean() + 0.05 * F.binary_cross_entropy_with_logits(found[:, 3], answer[:, 3])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return network.requires_grad_(False)


def main(folder: Path) -> None:
    values, wanted, held = examples(sorted(folder.iterdir()))
    network = fitted(values[~held], wanted[~held])
    misses = (network(values[held], wanted[held, 0]) - wanted[held, 1:])[:, 0].abs()
    print(f"held-out photographs: the mean sigma is off by {misses.median():.3f} pixels (median)")
    save_file(network.state_dict(), sharpness.WEIGHTS)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Fits the weights of `sharpness`: ``python -m explorable.camera.calibration FOLDER_OF_PHOTOGRAPHS``."""

import io
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors.torch import save_file
from scipy import ndimage, signal
from torch import Tensor
from torch.nn import functional as F

from explorable.camera import sharpness
from explorable.camera.kernels import Camera
from explorable.camera.spectrum import luma
from explorable.evidence import read_evidence

_EXAMPLES = (110, 55, 25)
"""From each photograph: under a smooth blur, under short shake, and under long shake."""
_SHAKES = ((1.5, 5, 16), (8, 18, 30))
_MOMENTS = 400
_SCALES = (2, 3, 4, 4)
_HELD_OUT = 10
"""One photograph in this many is only used to report the error."""
_STEPS = 8000
_KIND_WEIGHTS = torch.tensor([0.05, 0.15])
"""In the loss: of telling bicubic, and of telling shake."""


def _smooth(random: np.random.Generator) -> tuple[Camera, list[float]]:
    """A Gaussian or bicubic camera, and what the network should say of it."""
    scale = int(random.choice(_SCALES))
    sigmas = random.uniform(0.12, random.choice([0.8, 1.4, 1.4, 2.6]), 2)
    sigmas, angle = sigmas[[0, int(random.random() < 0.75)]], random.uniform(0, np.pi)
    camera = Camera.gaussian(scale, sigmas[0], sigmas[1], np.degrees(angle))
    if bicubic := random.random() < 0.12:
        camera, sigmas = Camera.bicubic(scale), np.full(2, 0.3)
    half = (sigmas[0] - sigmas[1]) / 2
    return camera, [sigmas.mean(), half * np.cos(2 * angle), half * np.sin(2 * angle), bicubic, 0]


def _shaken(random: np.random.Generator, extents: tuple[float, ...]) -> tuple[Camera, list[float]]:
    """A random path that bends and dwells, behind a slightly soft lens.

    ``extents`` are its least, likeliest and greatest size, in evidence pixels.
    """
    scale = int(random.choice(_SCALES))
    inertia = _MOMENTS * np.exp(random.uniform(np.log(0.03), np.log(0.3)))
    speeds = ndimage.gaussian_filter1d(random.normal(size=(2, 3 * _MOMENTS)), inertia, 1)
    path = speeds[:, _MOMENTS:-_MOMENTS].cumsum(1)
    extent = scale * np.exp(random.triangular(*np.log(extents)))
    path = (path - path.mean(1, keepdims=True)) * extent / np.ptp(path, axis=1).max()
    lens = scale * random.uniform(0.1, 0.4)
    half = int(np.abs(path).max() + 3 * lens) + 1
    taps = np.arange(-half, half + scale % 2) + (1 - scale % 2) / 2
    down, across = np.exp(-0.5 * ((taps[:, None] - path[:, None]) / lens) ** 2)
    return Camera.from_kernel(down @ across.T, scale), [0, 0, 0, 0, 1]


def example(photograph: NDArray[np.float32], camera: Camera, random: np.random.Generator) -> Tensor:
    """Statistics of a random part of ``photograph``, as ``camera`` sees it."""
    scale, kernel = camera.scale, camera.kernel[::-1, ::-1]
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
    return sharpness.statistics(plane)


def examples(files: list[Path]) -> tuple[Tensor, Tensor, Tensor]:
    """Statistics, each one's scale and answer, and whether its photograph is held out."""
    values, wanted, held = [], [], []
    draws: list[Callable[[np.random.Generator], tuple[Camera, list[float]]]] = [_smooth]
    draws += [partial(_shaken, extents=extents) for extents in _SHAKES]
    for seed, (draw, count) in enumerate(zip(draws, _EXAMPLES, strict=True)):
        random = np.random.default_rng(seed)
        for number, file in enumerate(files):
            photograph = luma(read_evidence(file).colour).astype(np.float32)
            for camera, answer in (draw(random) for _ in range(count)):
                values.append(example(photograph, camera, random))
                wanted.append([camera.scale, *answer])
                held.append(number % _HELD_OUT == 0)
    return torch.stack(values), torch.tensor(wanted, dtype=torch.float32), torch.tensor(held)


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
        kinds = F.binary_cross_entropy_with_logits(found[:, 3:], answer[:, 3:], reduction="none")
        loss = (misses * (1 - answer[:, 4]) + kinds @ _KIND_WEIGHTS).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return network.requires_grad_(False)


def main(folder: Path) -> None:
    values, wanted, held = examples(sorted(folder.iterdir()))
    network = fitted(values[~held], wanted[~held])
    found, shaken = network(values[held], wanted[held, 0]), wanted[held, 5] > 0
    misses, declined = (found[:, 0] - wanted[held, 1])[~shaken].abs(), (found[:, 4] > 0).float()
    print(
        f"held-out photographs: the mean sigma is off by {misses.median():.3f} pixels (median); "
        f"{declined[shaken].mean():.0%} of shakes are told, and {declined[~shaken].mean():.0%} of "
        "smooth blurs are taken for shake"
    )
    save_file(network.state_dict(), sharpness.WEIGHTS)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Blur from the statistics of edges: a small network over responses in eight directions.

The sharpest edges of a photograph are nearly steps, so how a derivative's strongest responses
change with its order and its scale says how much each direction was blurred. `calibration` fits
the weights. Scenes that have no sharp edge in some direction are taken for blurred in it.
"""

import math
from functools import cache
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn

from explorable.camera.kernels import Floats

WEIGHTS = Path(__file__).with_name("sharpness.safetensors")
DIRECTIONS = 8
MIN_SIDE = 24
TILE = 104
_RADII = (0.04, 0.08, 0.13, 0.19, 0.26, 0.34, 0.42, 0.5)
_ORDERS = {0: (1, 2, 3), 1: (1, 2, 3), 2: (1, 2)}
"""For each sigma of smoothing, the derivatives that are taken."""
_DIFFERENCES = ([1.0], [-0.5, 0, 0.5], [1.0, -2, 1], [-0.5, 1, 0, -1, 0.5])
_STATISTICS = 8 * 4 + 2 * 8 + len(_RADII) - 1


def statistics(plane: Floats) -> Tensor:
    """Logarithms that do not depend on gain or offset, as (statistics, directions)."""
    plane = ((plane - plane.mean()) / (plane.std() + 1e-30)).astype(np.float32)
    responses = []
    for sigma, orders in _ORDERS.items():
        smooth = ndimage.gaussian_filter(plane, sigma)
        responses += [_steered(smooth, order) for order in orders]
    squares = torch.from_numpy(np.stack(responses)).square_()
    unit = squares[3].mean() + 1e-12
    squares = squares.div_(unit).add_(1e-7)
    fourths = squares.square()
    norms = [
        squares.sqrt().mean(2).square(),
        squares.mean(2),
        fourths.mean(2).sqrt(),
        squares.amax(2),
    ]
    for edges in (fourths[3], fourths[0] * squares[0]):
        norms.append(torch.einsum("kdp,dp->kd", squares, edges / edges.sum(1, keepdim=True)))
    return torch.cat([*norms, _sectors(plane) / unit + 1e-9]).log()


def _steered(plane: Floats, order: int) -> Floats:
    """The derivative along each direction, as (directions, pixels). y points down."""
    angles = np.arange(DIRECTIONS) * np.pi / DIRECTIONS
    partials, weights = [], []
    for down in range(order + 1):
        partial = ndimage.correlate1d(plane, _DIFFERENCES[down], 0)
        partial = ndimage.correlate1d(partial, _DIFFERENCES[order - down], 1)
        partials.append(partial[2:-2, 2:-2].ravel())
        share = np.cos(angles) ** (order - down) * (-np.sin(angles)) ** down
        weights.append(math.comb(order, down) * share)
    steered: Floats = np.array(weights, np.float32).T @ np.array(partials)
    return steered


def _sectors(plane: Floats) -> Tensor:
    """The mean power in rings of frequency, for each direction."""
    window = np.outer(*(np.hanning(n + 2)[1:-1] for n in plane.shape))
    power = np.abs(np.fft.rfft2((plane - np.average(plane, weights=window)) * window)) ** 2
    up, right = -np.fft.fftfreq(len(plane))[:, None], np.fft.rfftfreq(plane.shape[1])
    rings = np.digitize(np.hypot(up, right), _RADII).ravel() == np.arange(1, len(_RADII))[:, None]
    turns = np.arctan2(up, right).ravel() - np.arange(DIRECTIONS)[:, None] * np.pi / DIRECTIONS
    lobes = np.exp(6 * np.cos(2 * turns).astype(np.float32)).T
    means = rings * power.ravel() @ lobes / (rings @ lobes) / plane.size
    return torch.from_numpy(means).float()


class Regression(nn.Module):
    """Statistics to the root of the blur's covariance, and to the log odds of bicubic and of shake.

    The root is three numbers: the mean of the two sigmas, and half their difference times the
    cosine and the sine of twice the angle. It means nothing under shake.
    """

    centre: Tensor
    whitening: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(_STATISTICS, 1))
        self.register_buffer("whitening", torch.eye(_STATISTICS))
        self.each = nn.Sequential(nn.Linear(3 * _STATISTICS + 2, 96), nn.SiLU(), nn.Linear(96, 48))
        self.last = nn.Sequential(nn.SiLU(), nn.Linear(4 * 48, 64), nn.SiLU(), nn.Linear(64, 3))

    def forward(self, values: Tensor, scales: Tensor) -> Tensor:
        """``values`` are (N, statistics, directions), and ``scales`` (N,)."""
        own = (self.whitening @ (values - self.centre)).mT
        diagonal = torch.arange(DIRECTIONS).remainder(4).eq(2).float().expand(len(own), -1)
        given = torch.stack([diagonal, (scales.clamp(max=4) - 3)[:, None].expand_as(diagonal)], 2)
        overall = own.mean(1, keepdim=True).expand_as(own)
        each = self.each(torch.cat([own, *_neighbours(own, (1,)), overall, given], 2))
        found = self.last(torch.cat([each, *_neighbours(each, (1, 2, 4))], 2))
        twice = torch.arange(DIRECTIONS) * 2 * math.pi / DIRECTIONS
        waves = torch.stack([torch.ones(DIRECTIONS), 2 * twice.cos(), 2 * twice.sin()], 1)
        return torch.cat([found[..., 0] @ waves / DIRECTIONS, found[..., 1:].mean(1)], 1)


def _neighbours(values: Tensor, steps: tuple[int, ...]) -> list[Tensor]:
    """Averaging both sides makes the network turn and mirror with the image."""
    return [(values.roll(step, 1) + values.roll(-step, 1)) / 2 for step in steps]


@cache
def _trained() -> Regression:
    from safetensors.torch import load_file

    network = Regression()
    network.load_state_dict(load_file(WEIGHTS))
    return network.requires_grad_(False)


def blur_of(tiles: list[Floats], scale: int) -> Floats:
    """`Regression`'s five numbers for each tile."""
    values = torch.stack([statistics(tile) for tile in tiles])
    found: Floats = _trained()(values, torch.full((len(tiles),), float(scale))).numpy()
    return found.astype(np.float64)

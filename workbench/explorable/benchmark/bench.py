"""What the suites share: the test sets, and ways to run a model on them."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from explorable.camera import Camera, operator_for
from explorable.engine.generators import Learned
from explorable.evidence import read_evidence
from explorable.evidence.writing import encode_png
from explorable.session import Session
from explorable_audit.arrays import Pixels
from explorable_audit.box import Box
from explorable_audit.errors import InputError
from explorable_models import weightfile
from explorable_models.catalogue import shipped
from explorable_models.networks import Network

Table = list[dict[str, Any]]


@dataclass(frozen=True)
class Bench:
    data: Path
    limit: int | None

    def files(self, pattern: str, every: int = 1) -> list[Path]:
        if not (found := sorted(self.data.glob(pattern))):
            raise InputError(
                f"{self.data} holds no {pattern}; see docs/benchmarks.md for its layout"
            )
        return found[::every][: self.limit]

    def images(self, pattern: str, scale: int, every: int = 1) -> Iterator[Pixels]:
        """Cropped to a multiple of ``scale``."""
        for file in self.files(pattern, every):
            pixels = read_evidence(file).colour
            yield pixels[: len(pixels) // scale * scale, : pixels.shape[1] // scale * scale]


def tensor(pixels: Pixels) -> Tensor:
    return torch.from_numpy(pixels.astype(np.float32)).permute(2, 0, 1)[None].contiguous() / 255


def eight_bit(image: Tensor) -> Tensor:
    return (image.clamp(0, 1) * 255).round() / 255


def reduce(pixels: Pixels, camera: Camera) -> Pixels:
    """The evidence that ``camera`` records of ``pixels``, in the same type."""
    operator = operator_for(camera, Box.of(pixels.shape).coarser(camera.scale).shape)
    small = operator.forward(torch.from_numpy(pixels.astype(np.float64)).permute(2, 0, 1))
    return (
        small.round()
        .clamp(0, np.iinfo(pixels.dtype).max)
        .permute(1, 2, 0)
        .numpy()
        .astype(pixels.dtype)
    )


@contextmanager
def session_on(evidence: Pixels, **options: Any) -> Iterator[Session]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "evidence.png").write_bytes(encode_png(evidence))
        with Session.create(
            Path(folder, "evidence.png"), Path(folder, "case.xsr"), **options
        ) as case:
            yield case


def means(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([row[name] for row in rows if name in row])) for name in rows[0]}


@cache
def network(name: str) -> Network:
    return weightfile.load(shipped()[name].path)


class Sampler:
    """A model's variants of one photograph under uniform controls, without a session's records."""

    def __init__(self, truth: Pixels, model: str, camera: Camera) -> None:
        self.camera, self.truth, self.evidence = (
            camera,
            tensor(truth),
            tensor(reduce(truth, camera)),
        )
        self.box = Box.of(self.evidence.shape[2:])
        self.operator = operator_for(camera, self.box.shape)
        generator = Learned(self, network(model))
        self._render = generator.at(self.box)
        self._base = generator.first(self.box) - self._added((0, 0, 0), 0)

    def observed(self, box: Box) -> Tensor:
        return self.evidence[..., *box.slices]

    def __call__(self, z: Sequence[float] = (0, 0, 0), t: float = 0) -> Tensor:
        return eight_bit(self.operator.project(self._base + self._added(z, t), self.evidence))

    def _added(self, z: Sequence[float], t: float) -> Tensor:
        uniform = self.truth.new_tensor(z).view(1, 3, 1, 1).expand_as(self.truth)
        return self._render(uniform, torch.full_like(self.evidence[:, :1], t))

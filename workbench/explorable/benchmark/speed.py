"""The shipped size against the papers' size, through the same code in one run."""

import statistics
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import torch

from explorable import tools
from explorable.benchmark.bench import Bench, Table, network, session_on, tensor
from explorable_audit.arrays import Pixels
from explorable_models import weightfile
from explorable_models.descriptor import Descriptor
from explorable_models.grain import grain
from explorable_models.networks import Network, build


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The median time, after one run that is not counted."""
    marks = []
    for _ in range(repeats + 1):
        work()
        marks.append(time.perf_counter())
    return statistics.median(later - earlier for earlier, later in pairwise(marks))


def _step(evidence: Pixels, model: str | Path, count: int) -> float:
    """The time between two steps of the optimiser, on 100x100 output pixels."""
    with session_on(evidence, model=model) as case:
        steps = case.steps(tools.Magnitude(region=(20, 20, 25, 25), amount=3))
        taken = seconds(lambda: next(steps), count)
        steps.close()
    return taken


def _passes(model: Network, image: torch.Tensor, repeats: int) -> tuple[float, float]:
    noise, z = grain(0, 0, 128, 128), torch.rand(1, 3, 512, 512)

    def controlled() -> object:
        features = (
            model.prepare(image, noise)
            if model.descriptor.size == "paper"
            else model.split(image, noise)[1]
        )
        return model.render(features, z, image[:, :1])

    return seconds(lambda: model.faithful(image), repeats), seconds(controlled, repeats)


def against_paper(bench: Bench) -> Table:
    evidence = next(bench.images("bsd100/*", 1))[:128, :128]
    paper = build(Descriptor(size="paper")).requires_grad_(False)
    with tempfile.TemporaryDirectory() as folder:
        weightfile.save(paper, Path(folder, "paper"))
        slow = (
            *_passes(paper, tensor(evidence), 3),
            _step(evidence[:66, :66], Path(folder, "paper"), 3),
        )
    fast = (
        *_passes(network("photo-x4"), tensor(evidence), 21),
        _step(evidence[:66, :66], "photo-x4", 8),
    )
    names = (
        "pass over 128x128, T = 0",
        "pass over 128x128, with z and T",
        "optimisation step, 100x100",
    )
    return [
        {
            "work": name,
            "shipped (ms)": 1e3 * ours,
            "paper size (ms)": 1e3 * theirs,
            "ratio": round(theirs / ours),
        }
        for name, ours, theirs in zip(names, fast, slow, strict=True)
    ]

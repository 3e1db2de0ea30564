"""The shipped size against the papers' size, through the same code in one run."""

import statistics
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import torch

from explorable import tools
from explorable.benchmark.bench import Bench, Table, session_on, tensor
from explorable_audit.arrays import Pixels
from explorable_models import weightfile
from explorable_models.catalogue import shipped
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


def _times(evidence: Pixels, weights: Path, repeats: int) -> dict[str, float]:
    faithful, controlled = _passes(weightfile.load(weights), tensor(evidence), repeats)
    times = {"pass over 128x128, T = 0": faithful, "pass over 128x128, with z and T": controlled}
    threads = torch.get_num_threads()
    for count in sorted({1, threads}):
        torch.set_num_threads(count)
        runs = [_step(evidence[:66, :66], weights, min(repeats, 8)) for _ in range(repeats // 2)]
        times[f"optimisation step, 100x100, threads: {count}"] = statistics.median(runs)
    return times


def against_paper(bench: Bench) -> Table:
    evidence = next(bench.images("bsd100/*", 1))[:128, :128]
    with tempfile.TemporaryDirectory() as folder:
        weightfile.save(build(Descriptor(size="paper")), Path(folder, "paper"))
        slow = _times(evidence, Path(folder, "paper"), 3)
    return [
        {
            "work": work,
            "shipped (ms)": 1e3 * ours,
            "paper size (ms)": 1e3 * slow[work],
            "ratio": round(slow[work] / ours),
        }
        for work, ours in _times(evidence, shipped()["photo-x4"].path, 15).items()
    ]

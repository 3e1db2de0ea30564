"""The training loop: schedule, checkpoints, and CUDA graphs."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from explorable_models.training.stage import Stage

_CHECKPOINT_SECONDS = 60


@dataclass(frozen=True)
class Progress:
    stage: str
    step: int
    steps: int
    losses: dict[str, float]
    saved: bool
    """Whether a checkpoint was written at this step."""


def run(stage: Stage, steps: int, checkpoint: Path) -> Iterator[Progress]:
    """Train ``stage`` up to step ``steps``, from ``checkpoint`` if that exists."""
    if checkpoint.exists():
        stage.load_state_dict(load_file(checkpoint))
    first = int(stage.done)
    if first >= steps:
        return
    torch.manual_seed(first)
    cuda = stage.device.type == "cuda"
    take_step = _graphed(stage) if cuda else stage.step
    last_save = time.monotonic()
    for step in range(first + 1, steps + 1):
        stage.pace.fill_(min(step / min(200, steps / 10), 1, (steps + 1 - step) / (0.7 * steps)))
        losses = take_step()
        if step % (100 if cuda else 1) and step < steps:
            continue
        figures = {name: float(loss) for name, loss in losses.items()}
        due = step == steps or time.monotonic() - last_save > _CHECKPOINT_SECONDS
        if due:
            stage.done.fill_(step)
            partial = checkpoint.with_suffix(".partial")
            save_file(
                {k: v.cpu().contiguous().clone() for k, v in stage.state_dict().items()}, partial
            )
            partial.replace(checkpoint)
            last_save = time.monotonic()
        yield Progress(type(stage).__name__.lower(), step, steps, figures, due)


def _graphed(stage: Stage) -> Callable[[], dict[str, Tensor]]:
    """One step as a CUDA graph. These networks are too small to hide the cost of kernel launches."""
    torch.backends.cudnn.benchmark = True
    stage.pace.zero_()
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            stage.step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        losses = stage.step()

    def replay() -> dict[str, Tensor]:
        graph.replay()
        return losses

    return replay

"""What the engine hands back, while it works and when it is done."""

from collections.abc import Callable
from collections.abc import Generator as Steps
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar, cast

from explorable_audit.arrays import Pixels
from explorable_audit.box import Box
from explorable_audit.records import Misfit

if TYPE_CHECKING:
    from explorable.engine.draft import Draft


@dataclass(frozen=True)
class Preview:
    """An edit before exact rounding. It is for looking at, and is not a variant."""

    window: Box
    """Where it lies, in pixels of the stored evidence."""
    pixels: Pixels
    misfit: Misfit | None


@dataclass(frozen=True)
class Progress:
    fraction: float
    preview: Callable[[], Preview] | None = None
    """Gives the work so far, at a cost that only those who call it pay."""
    misfit: Misfit | None = None


@dataclass
class Outcome:
    drafts: list["Draft"]
    window: Box
    misfit: Misfit | None = None
    borrowed: list[str] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


OnProgress = Callable[[Progress], object] | None
Result = TypeVar("Result")


def relay(
    steps: Steps[Progress, None, Result],
    progress: OnProgress = None,
    within: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> Steps[Progress, None, Result]:
    """``steps``, each computed ``within`` a context and shown to ``progress`` on its way."""
    with closing(steps):
        while True:
            try:
                with within():
                    update = next(steps)
            except StopIteration as stop:
                return cast(Result, stop.value)
            if progress:
                progress(update)
            yield update


def finish(steps: Steps[Progress, None, Result], progress: OnProgress = None) -> Result:
    """Run ``steps`` to their end. An exception from ``progress`` cancels them."""
    relayed = relay(steps, progress)
    try:
        while True:
            next(relayed)
    except StopIteration as stop:
        return cast(Result, stop.value)

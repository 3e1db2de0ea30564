"""How a session puts work on record: checked independently if it ends well, and noted if not."""

from collections.abc import Callable, Iterator, Sequence
from collections.abc import Generator as Steps
from contextlib import contextmanager
from dataclasses import dataclass

from explorable.engine.outcome import Outcome, Progress, relay
from explorable.software import SOFTWARE
from explorable_audit.arrays import Blobs
from explorable_audit.errors import InputError
from explorable_audit.history import Variant
from explorable_audit.inspection import checker_for
from explorable_audit.records import (
    Made,
    Misfit,
    ModelRecord,
    Request,
    Showing,
    Tried,
    VariantRecord,
)
from explorable_audit.wording import visible
from explorable_audit.writer import Writer

MAX_STEPS = 50_000


@dataclass(frozen=True)
class Step:
    """What is known of a step before it is worked out."""

    request: Request
    model: ModelRecord
    frame: int
    parent: Variant | None = None
    seed: int = 0
    showing: Showing | None = None


@contextmanager
def attempt(
    writer: Writer,
    request: Request,
    parent: Variant | None,
    inputs: Blobs,
    showing: Showing | None = None,
) -> Iterator[Callable[[Progress], None]]:
    """Record a failure or a cancellation, with the last misfit that was reported."""
    if len(writer.history.records) >= MAX_STEPS:
        raise InputError(
            f"this session has {MAX_STEPS:,} records, the limit for further edits and tests; "
            "export a variant, and import it into a new session"
        )
    seen: list[Misfit | None] = [None]
    try:
        yield lambda update: seen.append(update.misfit)
    except BaseException as error:
        failed = isinstance(error, Exception)
        tried = Tried(
            outcome="failed" if failed else "cancelled",
            request=request,
            parent=parent and parent.id,
            message=visible(str(error)) if failed else "",
            misfit=seen[-1],
            showing=showing,
        )
        if not writer.closed:
            writer.append(tried, SOFTWARE, inputs)
        raise


def commit(
    writer: Writer,
    software: dict[str, str],
    work: Steps[Progress, None, Outcome],
    step: Step,
    blobs: Blobs,
    names: Sequence[str | None],
) -> Steps[Progress, None, Variant]:
    parent = step.parent
    with attempt(writer, step.request, parent, dict(blobs) if parent else {}, step.showing) as see:
        for name in names:
            if name is not None:
                writer.history.require_free(name)
        outcome = yield from relay(work, see)
        made = Made(
            request=step.request,
            seed=step.seed,
            frame=step.frame,
            model=step.model,
            parent=parent and parent.id,
            before=parent and parent.state,
            borrowed=tuple(outcome.borrowed),
            window=outcome.window,
            variants=_checked(writer, outcome, step, blobs, names),
            misfit=outcome.misfit,
            figures=outcome.figures,
            remarks=tuple(outcome.remarks),
            showing=step.showing,
        )
    writer.append(made, software, blobs)
    return writer.history.variant(made.variants[-1].id)


def _checked(
    writer: Writer, outcome: Outcome, step: Step, blobs: Blobs, names: Sequence[str | None]
) -> tuple[VariantRecord, ...]:
    """Seal the drafts, with the independent checker's figures and not the engine's."""
    checker, parent, made = checker_for(writer, step.frame), step.parent, []
    for number, (draft, name) in enumerate(zip(outcome.drafts, names, strict=True), 1):
        state = draft.seal(blobs)
        if parent:
            before = writer.array(parent.state.pixels)
            figures = checker.after_edit(draft.pixels, before, parent.consistency)
        else:
            figures = checker.whole(draft.pixels)
        id = f"v{len(writer.history.variants) + number}"
        made.append(VariantRecord(id=id, name=name, state=state, consistency=figures))
    return tuple(made)

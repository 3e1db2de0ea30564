"""What commands share: the ``--json`` flag, printing, and a progress bar."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

from cyclopts import Parameter, Token, validators
from pydantic_core import to_jsonable_python

from explorable_audit.errors import InputError
from explorable_audit.history import History, Variant
from explorable_audit.wording import REMEDY, cautions, made_by, misfits, visible


def _whole(_: type, tokens: Sequence[Token]) -> int:
    """The parser's own conversion would take 2.5 for 2."""
    if not re.fullmatch(r"-?\d+(\.0*)?", tokens[0].value):
        raise ValueError("it must be a whole number")
    return int(tokens[0].value.partition(".")[0])


WHOLE = Parameter(converter=_whole)
Whole = Annotated[int, WHOLE]
Count = Annotated[int, WHOLE, Parameter(validator=validators.Number(gte=0))]
Positive = Annotated[int, WHOLE, Parameter(validator=validators.Number(gte=1))]
Json = Annotated[bool, Parameter(name="--json", help="Print the result as JSON.")]
Who = Annotated[
    str | None,
    Parameter(
        name="--examiner",
        env_var="EXPLORABLE_EXAMINER",
        help="Who does this, for the record. By default the login name.",
    ),
]
Slice = Annotated[
    int | None,
    WHOLE,
    Parameter(help="In a session of several slices, take this one's latest variant."),
]
From = Annotated[str | None, Parameter(name="--from", help="The variant to start from.")]
Seed = Annotated[int | None, WHOLE, Parameter(help="For work that draws random numbers.")]
Device = Annotated[str, Parameter(help="Where to compute: cpu or cuda.")]
Text = Annotated[str, Parameter(allow_leading_hyphen=True)]


def emit(as_json: bool, data: Any, lines: Iterable[str], *, ok: bool = True) -> int:
    """Print ``data`` or ``lines``, and return the exit status."""
    if as_json:
        print(json.dumps(to_jsonable_python(data)))
    else:
        encoding = sys.stdout.encoding or "utf-8"
        for line in lines:
            print(
                visible(line, one_line=True).encode(encoding, "backslashreplace").decode(encoding)
            )
    return 0 if ok else 1


def chosen_variant(history: History, variant: str | None, slice: int | None) -> Variant:
    if variant is not None and slice is not None:
        raise InputError("give a variant or a slice, and not both")
    return history.variant(variant) if slice is None else history.on_slice(slice)


def variant_data(variant: Variant) -> dict[str, Any]:
    step = variant.step
    return {
        "id": variant.id,
        "name": variant.name,
        "parent": step.parent,
        "tool": step.request.tool,
        "model": step.model.name,
        "consistent": variant.consistency.holds,
        "consistency": variant.consistency,
        "misfit": variant.misfit,
        "figures": step.figures,
        "remarks": step.remarks,
        "notes": variant.notes,
    }


def variant_lines(history: History, variant: Variant, *, listed: bool = False) -> list[str]:
    """Where every variant is ``listed``, a misfit stands once, at the step that it belongs to."""
    step = variant.step
    made = f"{made_by(step)} on {step.parent}" if step.parent else f"model {step.model.name}"
    content = [str(variant.misfit)] * bool(variant.misfit) if listed else misfits(history, variant)
    if len(history.opened.evidence.grounds) > 1:
        made += f", slice {history.opened.evidence.frames[step.frame].number}"
    details = [*content, *step.remarks]
    return [f"{variant.title}: {made}; {variant.consistency}", *(f"  {line}" for line in details)]


def emit_variants(
    as_json: bool, history: History, variants: list[Variant], *, opening: bool = False
) -> int:
    """Report the variants that a command made or went to. One of them is the current one."""
    ok = all(variant.consistency.holds for variant in variants)
    current = history.variant() if history.variant() in variants else variants[-1]
    data = variant_data(current) | {
        "brought_in": {source.id: source.misfit for source in history.brought_in(current)},
        "made": [v.id for v in variants],
        "head": history.head,
    }
    lines = [line for variant in variants for line in variant_lines(history, variant)]
    if figures := current.step.figures:
        lines.append("  " + "; ".join(f"{name} {value:g}" for name, value in figures.items()))
    if opening:
        data["cautions"] = cautions(history.opened)
        lines = [*data["cautions"], *lines]
    return emit(as_json, data, lines if ok else [*lines, REMEDY], ok=ok)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None]]:
    """Gives a function of the fraction done and, if it changes, the title."""
    if not sys.stderr.isatty():
        yield lambda fraction, title=None: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=1)
        yield lambda fraction, title=None: bar.update(task, completed=fraction, description=title)

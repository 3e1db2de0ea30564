"""``explorable test`` and ``explorable measure``: a command for each question."""

from pathlib import Path

from cyclopts import App

from explorable.cli.flags import command
from explorable.cli.output import (
    Device,
    From,
    Json,
    Seed,
    Slice,
    Who,
    chosen_variant,
    emit,
    progress_bar,
)
from explorable.session import Session
from explorable.verdicts import QUESTIONS, Question
from explorable_audit.wording import result_lines


def _ask(
    session: Path,
    /,
    *,
    parent: From = None,
    slice: Slice = None,
    seed: Seed = None,
    who: Who = None,
    device: Device = "cpu",
    json: Json = False,
    question: Question,
) -> int:
    with (
        progress_bar(question.name()) as show,
        Session.open(session, who=who, device=device) as case,
    ):
        base = chosen_variant(case.history, parent, slice)
        result = case.test(question, parent=base, seed=seed, progress=lambda p: show(p.fraction))
    data = result.finding.model_dump(exclude={"illustrations"}) | {
        "record": result.record,
        "blind": result.blind,
        "variants": {candidate: variant.id for candidate, variant in result.variants.items()},
        "head": case.history.head,
    }
    return emit(json, data, result_lines(result))


app = App(name="test", usage="Usage: explorable test SESSION KIND [OPTIONS]")
for _name, _question in QUESTIONS.items():
    if _name == "measure":
        measure = command(_question, _ask)
    else:
        app.command(command(_question, _ask), _name)

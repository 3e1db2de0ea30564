"""``explorable apply``: a subcommand for each tool."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from explorable.cli.flags import command
from explorable.cli.output import (
    Device,
    From,
    Json,
    Seed,
    Slice,
    Who,
    chosen_variant,
    emit_variants,
    progress_bar,
)
from explorable.session import Session
from explorable.tools import TOOLS, Tool


def _apply(
    session: Path,
    /,
    *,
    parent: From = None,
    slice: Slice = None,
    name: Annotated[str | None, Parameter(help="A name for the new variant.")] = None,
    seed: Seed = None,
    who: Who = None,
    device: Device = "cpu",
    json: Json = False,
    tool: Tool,
) -> int:
    with progress_bar(tool.name()) as show, Session.open(session, who=who, device=device) as case:
        base = chosen_variant(case.history, parent, slice)
        last = case.apply(
            tool, parent=base, name=name, seed=seed, progress=lambda p: show(p.fraction)
        )
    return emit_variants(json, case.history, [case.variant(made.id) for made in last.step.variants])


app = App(name="apply", usage="Usage: explorable apply SESSION TOOL [OPTIONS]")
for _tool in TOOLS.values():
    app.command(command(_tool, _apply), _tool.name(), group=_tool.purpose)

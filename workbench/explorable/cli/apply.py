"""``explorable apply``: a subcommand for each tool, made from its declaration."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Group, Parameter

from explorable.cli.output import WHOLE, Device, Json, Who, emit_variants, progress_bar
from explorable.session import Session
from explorable.tools import TOOLS, Tool
from explorable.tools.reference import fields_of


def _apply(
    session: Path,
    /,
    *,
    parent: Annotated[
        str | None, Parameter(name="--from", help="The variant to start from.")
    ] = None,
    name: Annotated[str | None, Parameter(help="A name for the new variant.")] = None,
    seed: Annotated[
        int | None, WHOLE, Parameter(help="For tools that draw random numbers.")
    ] = None,
    who: Who = None,
    device: Device = "cpu",
    json: Json = False,
    tool: Tool,
) -> int:
    with progress_bar(tool.name()) as show, Session.open(session, who=who, device=device) as case:
        last = case.apply(
            tool, parent=parent, name=name, seed=seed, progress=lambda p: show(p.fraction)
        )
    return emit_variants(json, case.history, [case.variant(made.id) for made in last.step.variants])


def _command(tool: type[Tool]) -> Callable[..., int]:
    """Flags stay text, so that the tool's own validation is the only one."""
    fields, group = fields_of(tool), Group("Tool", sort_key=0)

    def run(session: Path, /, **given: Any) -> int:
        parameters = {name: given.pop(name) for name in fields if name in given}
        return _apply(session, tool=tool(**parameters), **given)

    flags = []
    for name, field in fields.items():
        switch = isinstance(field.default, bool)
        described = Parameter(
            help=field.help,
            group=group,
            show_default=False,
            allow_leading_hyphen=not switch,
            negative=f"--no-{name.replace('_', '-')}" if field.default is True else (),
        )
        flags.append(
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=inspect.Parameter.empty if field.required else None,
                annotation=Annotated[(bool if switch else str) | None, described],
            )
        )
    session, *common, _ = inspect.signature(_apply).parameters.values()
    run.__signature__ = inspect.Signature([session, *flags, *common])  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in (session, *flags, *common)}
    run.__doc__ = tool.__doc__
    return run


app = App(name="apply", usage="Usage: explorable apply SESSION TOOL [OPTIONS]")
for _tool in TOOLS.values():
    app.command(_command(_tool), _tool.name(), group=_tool.purpose)

"""A command made from a declaration."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from explorable.declaration import Declaration
from explorable.tools.reference import fields_of


def command(declaration: type[Declaration], act: Callable[..., int]) -> Callable[..., int]:
    """``act``, with its last parameter replaced by the declaration's flags.

    Flags stay text, so that the declaration's own validation is the only one.
    """
    fields, group = fields_of(declaration), Group(declaration.__name__, sort_key=0)
    session, *common, last = inspect.signature(act).parameters.values()

    def run(session: Path, /, **given: Any) -> int:
        parameters = {name: given.pop(name) for name in fields if name in given}
        return act(session, **given, **{last.name: declaration(**parameters)})

    flags = []
    for name, field in fields.items():
        switch = isinstance(field.default, bool)
        described = Parameter(
            name=field.each and f"--{field.each}",
            help=field.help,
            group=group,
            show_default=False,
            allow_leading_hyphen=not switch and not field.each,
            consume_multiple=bool(field.each),
            negative=f"--no-{name.replace('_', '-')}" if field.default is True else (),
        )
        kind: Any = bool if switch else list[str] if field.each else str
        flags.append(
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=inspect.Parameter.empty if field.required else None,
                annotation=Annotated[kind | None, described],
            )
        )
    run.__signature__ = inspect.Signature([session, *flags, *common])  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in (session, *flags, *common)}
    run.__doc__ = declaration.__doc__
    return run

"""The command line. Exit status: 0 done, 1 a check failed, 2 bad input."""

import gc
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Group, Parameter

from explorable import __version__

_COMMANDS = {
    "Explore": {
        "demo": ("extras:demo", "Run the whole job on a rendered plate and a CT slice."),
        "gui": ("extras:gui", "Open the napari workbench."),
        "new": ("editing:new", "Start a session from an image, a clip or DICOM slices."),
        "apply": ("apply:app", "Make a variant with a tool."),
        "restart": ("editing:restart", "Add a first variant made by another model."),
        "undo": ("editing:undo", "Go back to the current variant's parent."),
        "redo": ("editing:redo", "Return to the variant that was undone."),
        "select": ("editing:select", "Make a variant the current one."),
        "rename": ("editing:rename", "Name a variant."),
        "note": ("editing:note", "Record a remark."),
        "export": ("editing:export", "Write a variant, the evidence, a figure or a map."),
        "batch": ("batch:batch", "Apply a recipe to each file of a folder or a series."),
        "save": ("editing:save", "Fold the steps that a stopped program left into the session."),
    },
    "Ask": {
        "test": ("testing:app", "Test whether a text, a picture or a lesion could be there."),
        "measure": (
            "testing:measure",
            "Measure a finding, with the range that the evidence allows.",
        ),
        "typeface": ("typeface:typeface", "Learn a typeface from labelled photographs."),
    },
    "Look at evidence": {
        "frames": ("frames:frames", "List the frames of a clip."),
        "series": ("series:series", "List the series in a DICOM folder."),
        "camera": ("camera:camera", "Estimate an image's blur, noise and compression."),
    },
    "Audit": {
        "info": ("auditing:info", "List a session's variants and records."),
        "verify": ("auditing:verify", "Check a session or a bundle."),
        "replay": ("auditing:replay", "Recompute every step and compare."),
        "report": ("auditing:report", "Write a report as HTML, PDF/A or JSON."),
        "bundle": ("auditing:bundle", "Pack a session with its reports and exports."),
        "keygen": ("auditing:keygen", "Make a signing key."),
        "sign": ("auditing:sign", "Sign a session, or countersign it."),
        "check": ("auditing:check", "Say whether any enlargement agrees with its original."),
    },
    "Models": {
        "models": ("extras:models", "Show the shipped models and their cards."),
        "train": ("extras:train", "Train a model on folders of images or DICOM slices."),
        "benchmark": ("extras:benchmark", "Measure quality on the public test sets."),
    },
}


def build_app() -> App:
    app = App(
        name="explorable",
        help="Explore the sharp images that fit a coarse one, with every step on record.",
        version=__version__,
        help_format="markdown",
        default_parameter=Parameter(negative=()),
        result_action="return_int_as_exit_code_else_zero",
    )
    for order, (title, commands) in enumerate(_COMMANDS.items()):
        group = Group(title, sort_key=order)
        for place, (name, (target, words)) in enumerate(commands.items()):
            # Naming the module instead of importing it keeps torch out of commands that need none.
            app.command(f"explorable.cli.{target}", name, help=words, group=group, sort_key=place)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    from explorable_audit.errors import InputError, first_fault

    tokens = list(sys.argv[1:] if arguments is None else arguments)
    # Users write `apply CASE TOOL` and `test CASE KIND`; the parser wants the subcommand first.
    if tokens[:1] in (["apply"], ["test"]) and len(tokens) > 2 and not tokens[2].startswith("-"):
        tokens[1:3] = tokens[2], tokens[1]
    try:
        return int(build_app()(tokens, exit_on_error=False, print_error=False))
    except (InputError, CycloptsError, OSError) as error:
        return _refuse(str(error))
    except MemoryError:
        return _refuse("there is not enough memory for this; use --crop or a smaller region")
    except ValueError as error:
        from pydantic import ValidationError

        if not isinstance(error, ValidationError):
            raise
        return _refuse(first_fault(error))


def run() -> int:
    """`main` in a process of its own, where a fifth of a short command went on collecting imports."""
    gc.set_threshold(200_000)
    try:
        return main()
    finally:
        gc.freeze()


def _refuse(message: str) -> int:
    from explorable_audit.wording import visible

    print("error:", visible(" ".join(message.split())), file=sys.stderr)
    return 2

"""Errors as sentences, and parameters as the forms name them."""

import logging
import re

from explorable_audit.errors import InputError

_SETTINGS = {"kernel": "camera", "key": "keys", "file": "files"}
_log = logging.getLogger(__name__)
_log.addHandler(logging.NullHandler())


class Cancelled(BaseException):
    """Raised inside the work, where the session records it."""


def in_panel_words(message: str) -> str:
    """The core names the command line's flags, and the panels have settings of the same names."""
    return re.sub(
        r"(?<![\w/-])--([a-z][a-z-]*)",
        lambda flag: f'"{words_for(_SETTINGS.get(flag[1], flag[1]))}"',
        message,
    )


def words_for(name: str) -> str:
    """A parameter's name as a form shows it."""
    return name.replace("-", "_").replace("_mm", " (mm)").replace("_", " ").capitalize()


def sentence(error: BaseException) -> str:
    if isinstance(error, Cancelled):
        return "Cancelled."
    words = " ".join(str(error).split()).rstrip(".")
    if isinstance(error, InputError):
        return f"Not done: {in_panel_words(words)}."
    if isinstance(error, MemoryError):
        return "Not done: there is not enough memory; use a crop or a smaller scale."
    _log.error("a fault in the workbench", exc_info=error)
    return f"Not done, because of a fault in the program ({type(error).__name__}: {words})."

"""The errors that reach a user, each as one sentence."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """The request cannot be carried out as given. The message names the cause and the way out."""


class DamagedError(InputError):
    """A session does not hold what its own record says it holds."""


def first_fault(error: "ValidationError") -> str:
    """One line for the first thing that pydantic objects to."""
    fault = error.errors()[0]
    place = ".".join(str(part) for part in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message

"""The errors that reach a user, each as one sentence."""


class InputError(ValueError):
    """The request cannot be carried out as given. The message names the cause and the way out."""


class DamagedError(InputError):
    """A session does not hold what its own record says it holds."""

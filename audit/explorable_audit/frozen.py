"""The base of everything that is written into a session."""

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """An immutable value that refuses unknown fields and non-finite numbers."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
        # Any limit on strings makes pydantic refuse those that are not valid Unicode.
        str_max_length=10_000_000,
    )

"""One class gives a tool or a question its Python call, flags, form, record and reference entry."""

from collections.abc import Mapping
from typing import Any, Self, TypeVar

from pydantic import ValidationError

from explorable.picture import Picture
from explorable_audit.arrays import Blobs
from explorable_audit.errors import InputError, first_fault
from explorable_audit.frozen import Frozen
from explorable_audit.records import Request
from explorable_audit.store import Store


class Declaration(Frozen):
    """Its fields are the parameters. A record is read back with the session's store as context."""

    def __init__(self, /, **parameters: Any) -> None:
        try:
            super().__init__(**parameters)
        except ValidationError as error:
            raise InputError(f"{self.name()}: {first_fault(error)}") from None
        except TypeError as error:
            raise InputError(f"{self.name()}: a parameter has the wrong type: {error}") from None

    # pydantic would otherwise call __init__ when it reads a record, and drop the context.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A copy with other parameters, validated like any call."""
        return type(self)(**{**dict(self), **(update or {})})

    @classmethod
    def name(cls) -> str:
        return cls.__name__.lower()

    @property
    def pictures(self) -> list[Picture]:
        values = (v for _, field in self for v in (field if isinstance(field, tuple) else [field]))
        return [value for value in values if isinstance(value, Picture)]

    @property
    def blobs(self) -> Blobs:
        return {digest: data for picture in self.pictures for digest, data in picture.blobs.items()}

    @property
    def prompted(self) -> bool:
        """Whether it names content that the examiner has in mind. No later test is blind."""
        return False

    def request(self) -> Request:
        return Request(
            tool=self.name(),
            parameters=self.model_dump(mode="json"),
            pictures=tuple(picture.root for picture in self.pictures),
            prompted=self.prompted,
        )


Declared = TypeVar("Declared", bound=Declaration)


def read_back(
    known: Mapping[str, type[Declared]], name: str, parameters: Mapping[str, Any], store: Store
) -> Declared:
    """A tool or a question from its record."""
    if name not in known:
        raise InputError(f"this release has no {name!r}")
    try:
        return known[name].model_validate(parameters, context=store)
    except ValidationError as error:
        raise InputError(first_fault(error)) from None

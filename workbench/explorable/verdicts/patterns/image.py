"""Which pictures could be there."""

import os
from collections.abc import Generator as Steps
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationInfo, model_validator
from pydantic.json_schema import SkipJsonSchema

from explorable.engine.outcome import Progress
from explorable.picture import Picture
from explorable.verdicts.base import Answer, Inquiry
from explorable.verdicts.patterns.placed import Placed

NOTHING_THERE = "nothing there"
_MAX_PICTURES = 32


class Image(Placed):
    """Test which of several pictures could be there, such as logos, symbols or tattoos.

    That nothing is there is always one of the rivals. A picture that is not excluded has not been
    identified: one that was never offered may fit as well.
    """

    candidates: tuple[Picture, ...] = Field(
        min_length=1, max_length=_MAX_PICTURES, json_schema_extra={"each": "candidate"}
    )
    """An image file of one rival, upright. Naming one ends blind testing."""
    faintest: float = Field(0.04, gt=0, le=1)
    """The least contrast that a picture may have, as a share of the range from black to white."""
    names: SkipJsonSchema[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _name(cls, values: Any, info: ValidationInfo) -> Any:
        given = values.get("candidates", ())
        given = tuple(given) if isinstance(given, list | tuple) else (given,)
        if info.context or len(values.get("names", ())) == len(given):
            return values
        names = [NOTHING_THERE]
        for number, each in enumerate(given, 1):
            # A file's folder may name a person, and means nothing on another machine.
            name = Path(each).name if isinstance(each, str | os.PathLike) else f"picture {number}"
            names.append(f"{name} ({number})" if name in names else name)
        return values | {"candidates": given, "names": names[1:]}

    @model_validator(mode="after")
    def _shows_something(self) -> Self:
        if len({*self.names, NOTHING_THERE}) != len(self.candidates) + 1:
            raise ValueError("each picture needs a name of its own")
        for name, picture in zip(self.names, self.candidates, strict=True):
            if (picture.pixels == picture.pixels[0, 0]).all():
                raise ValueError(f"{name} is blank; that nothing is there is tested in any case")
        return self

    @property
    def prompted(self) -> bool:
        return True

    def answer(self, inquiry: Inquiry) -> Steps[Progress, None, Answer]:
        from explorable.verdicts.patterns.image_answer import answer

        return answer(self, inquiry)

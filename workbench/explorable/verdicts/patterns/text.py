"""Which texts could be there."""

import os
from collections.abc import Generator as Steps
from pathlib import Path
from typing import Any, Self, cast

from pydantic import Field, ValidationInfo, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from explorable.engine.outcome import Progress
from explorable.picture import Picture
from explorable.verdicts.base import Answer, Inquiry
from explorable.verdicts.patterns.pattern import Pattern, bare
from explorable.verdicts.patterns.placed import Placed
from explorable.verdicts.patterns.tables import MAX_CANDIDATES, read_candidates
from explorable.verdicts.patterns.typeface import Typeface


class Text(Placed):
    """Test which texts could be there, by comparing every string that fits a pattern.

    A string is excluded when another explains the evidence so much better that the truth would
    rarely do as badly. A string that is not excluded has not been identified.
    """

    pattern: str = Field(min_length=1, max_length=400)
    """Such as AAA-9999: A is a letter, 9 a digit, ? either, and [A] or [038] a known character."""
    candidates: tuple[str, ...] = Field(
        (), max_length=MAX_CANDIDATES, json_schema_extra={"each": "candidate"}
    )
    """A text to give a verdict on. Naming one ends blind testing."""
    candidate_list: str | None = Field(None, json_schema_extra={"format": "path"})
    """A text or CSV file of further candidates."""
    typeface: str | None = None
    """A learned typeface, a font file, or din, fe, fe-narrow, highway-c, highway-d, highway-e."""
    lettering: SkipJsonSchema[Typeface] = Field(cast(Typeface, None), validate_default=True)
    """The typeface itself, kept so that a replay needs no file."""

    @model_validator(mode="before")
    @classmethod
    def _read_files(cls, values: Any, info: ValidationInfo) -> Any:
        if info.context or not isinstance(values.get("pattern"), str):
            return values
        pattern, values = Pattern.parse(values["pattern"]), dict(values)
        named = values.get("candidates") or ()
        values["candidates"] = (named,) if isinstance(named, str) else tuple(named)
        # A file's folder may name a person, and means nothing on another machine.
        if (listed := values.pop("candidate_list", None)) is not None:
            values["candidates"] += tuple(read_candidates(Path(listed), pattern))
        source = os.fspath(values["typeface"]) if values.get("typeface") else None
        name, kept = source and Path(source).name, values.get("lettering")
        if isinstance(kept, Typeface) and kept.name == name:
            return values | {"lettering": kept.covering(pattern.alphabet)}
        return values | {"typeface": name, "lettering": Typeface.load(source, pattern.alphabet)}

    @field_validator("candidates")
    @classmethod
    def _bare(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        if not all(0 < len(bare(text)) <= 100 for text in texts):
            raise ValueError("a candidate has 1 to 100 letters and digits")
        return tuple(dict.fromkeys(map(bare, texts)))

    @model_validator(mode="after")
    def _has_rivals_to_draw(self) -> Self:
        pattern = Pattern.parse(self.pattern)
        if pattern.size == 1:
            raise ValueError("the pattern leaves no rival; name that text as a candidate instead")
        if not set(pattern.alphabet) <= set(self.lettering.characters):
            raise ValueError("the typeface lacks a character of the pattern")
        return self

    @property
    def pictures(self) -> list[Picture]:
        return self.lettering.pictures

    @property
    def prompted(self) -> bool:
        return bool(self.candidates) or Pattern.parse(self.pattern).narrowed

    def answer(self, inquiry: Inquiry) -> Steps[Progress, None, Answer]:
        from explorable.verdicts.patterns.text_answer import answer

        return answer(self, inquiry)

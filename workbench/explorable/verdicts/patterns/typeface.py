"""What a kind of text looks like: its glyphs and, if it was learned, its layout and surroundings."""

import json
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field, ValidationError, model_validator
from scipy import ndimage

from explorable.picture import Picture
from explorable.typefaces import TYPEFACES, render_characters
from explorable.verdicts.patterns import strokes
from explorable.verdicts.patterns.pattern import MAX_LENGTH, Pattern
from explorable_audit.errors import InputError
from explorable_audit.files import reading
from explorable_audit.frozen import Frozen

Array = NDArray[np.floating]

CELL = 24, 20
"""Rows and columns of a glyph."""
BODY = 20, 14
"""Those that an ordinary character fills."""
BACKDROP = 36, 96
BACKDROP_SPAN = 3.0, 1.5
"""In character heights and text lengths."""
STANDARD = Pattern.parse("?").alphabet

_STOCK_FONTS = "din", "fe", "highway-c"
STEM = 0.25
"""The stroke width that stock glyphs are brought to, in character widths."""
_FONT_DOUBT = 1.0
_STAND_IN_COST = 3.0
_MAX_FILE = 20_000_000

Spread = tuple[float, Annotated[float, Field(gt=0)]]
"""A mean and a standard deviation."""
Advance = tuple[
    Annotated[float, Field(gt=0)],
    Annotated[float, Field(gt=0, lt=5)],
    Annotated[float, Field(gt=0)],
]
"""One way in which a character follows the last: its share, then mean and deviation in pitches."""


class Form(Frozen):
    """One way to draw a character."""

    character: str = Field(min_length=1, max_length=1)
    cost: float = Field(0, ge=0, le=50)
    """The negative logarithm of how usual it is."""
    doubt: float = Field(_FONT_DOUBT, ge=0, le=1)
    """From 0, for the mean of many photographs, to 1 for a font."""


class Layout(Frozen):
    placement: Annotated[tuple[Spread, ...], Field(min_length=12, max_length=12)]
    """The parameters of `pose.SHAPE`."""
    advances: dict[int, Annotated[tuple[tuple[Advance, ...], ...], Field(max_length=MAX_LENGTH)]]
    """For each length of text, and each position but the last."""
    backdrop: Picture
    """The surroundings' mean and then their main variations, stacked, with ink as 1."""


class Typeface(Frozen):
    format: Literal["explorable typeface 1"] = "explorable typeface 1"
    forms: tuple[Form, ...] = Field(min_length=1, max_length=1000)
    glyphs: Picture
    """A cell for each form, stacked, with ink as 255."""
    layout: Layout | None = None
    photographs: int = Field(0, ge=0)
    """How many it was learned from."""
    name: str | None = None
    """Of the font or file that it was loaded from."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        whole = self.glyphs.pixels.shape == (len(self.forms) * CELL[0], CELL[1], 1)
        if layout := self.layout:
            rows, *rest = layout.backdrop.pixels.shape
            whole &= rest == [BACKDROP[1], 1] and rows in range(0, 33 * BACKDROP[0], BACKDROP[0])
            whole &= all(len(each) == length - 1 for length, each in layout.advances.items())
        if not whole:
            raise ValueError("the typeface's parts do not match in size")
        return self

    @classmethod
    def of(
        cls, forms: list[tuple[Form, Array]], layout: Layout | None = None, photographs: int = 0
    ) -> Self:
        glyphs = (np.concatenate([glyph for _, glyph in forms]).clip(0, 1) * 255).round()
        return cls(
            forms=tuple(form for form, _ in forms),
            glyphs=Picture(glyphs.astype(np.uint8)),
            layout=layout,
            photographs=photographs,
        )

    @classmethod
    def load(cls, source: str | None, alphabet: str = STANDARD) -> Self:
        """A learned typeface's file, a font, or with None the stock glyphs alone.

        Stock glyphs stand beside any font's, so that a wrong font does not exclude the truth.
        """
        if source is None:
            return cls.of(stock(STANDARD)).covering(alphabet)
        content = b""
        if source not in TYPEFACES and Path(source).is_file():
            with reading(Path(source)), Path(source).open("rb") as file:
                content = file.read(_MAX_FILE)
        if content.startswith(b"{"):
            typeface = cls._read(content, source).covering(alphabet)
        else:
            own = [(Form(character=c), glyph) for c, glyph in font_glyphs(source, alphabet).items()]
            typeface = cls.of(own + stock(STANDARD, _STAND_IN_COST))
        return typeface.model_copy(update={"name": Path(source).name})

    @classmethod
    def _read(cls, content: bytes, source: str) -> Self:
        try:
            return cls.model_validate(json.loads(content))
        except (ValueError, ValidationError, InputError):
            raise InputError(
                f"{source} is damaged, or is not a typeface; make it with explorable typeface"
            ) from None

    def covering(self, alphabet: str) -> Self:
        """With stock glyphs for whatever of ``alphabet`` it lacks."""
        lacking = set(alphabet) - {form.character for form in self.forms}
        forms = [*zip(self.forms, self.cells, strict=True), *stock("".join(sorted(lacking)))]
        return self.of(forms, self.layout, self.photographs).model_copy(update={"name": self.name})

    def serialised(self) -> bytes:
        def rows(picture: Picture) -> object:
            return picture.pixels[..., 0].astype(float).round(4).tolist()

        content = self.model_dump() | {"glyphs": self.glyphs.pixels[..., 0].tolist()}
        return json.dumps(content, default=rows, separators=(",", ":")).encode()

    @property
    def pictures(self) -> list[Picture]:
        return [self.glyphs, *([self.layout.backdrop] if self.layout else [])]

    @property
    def unseen(self) -> str:
        """The characters that only fonts stand for."""
        seen = {form.character for form in self.forms if form.doubt < _FONT_DOUBT}
        return "".join(sorted({form.character for form in self.forms} - seen))

    @cached_property
    def characters(self) -> NDArray[np.str_]:
        return np.array([form.character for form in self.forms])

    @cached_property
    def costs(self) -> Array:
        return np.array([form.cost for form in self.forms], np.float32)

    def forms_of(self, slots: Iterable[str], most: int | None = None) -> list[NDArray[np.intp]]:
        """For each position, the places of the forms of its characters, or the ``most`` usual."""
        places = {
            character: own[np.argsort(self.costs[own], kind="stable")[:most]]
            for character in np.unique(self.characters)
            for own in np.nonzero(self.characters == character)
        }
        return [np.sort(np.concatenate([places[c] for c in slot])) for slot in slots]

    @cached_property
    def cells(self) -> Array:
        return self.glyphs.pixels.reshape(-1, *CELL) / np.float32(255)


def stock(alphabet: str, cost: float = 0, stem: float = STEM) -> list[tuple[Form, Array]]:
    """The usual ways to draw each character on a plate, with strokes ``stem`` widths thick."""
    return [
        (Form(character=c, cost=cost), glyph) for c in alphabet for glyph in _stock_glyphs(c, stem)
    ]


@cache
def _stock_glyphs(character: str, stem: float) -> list[Array]:
    if character not in STANDARD:
        return [font_glyphs("din", character)[character]]
    drawn = [_cell(ink, *strokes.BODY) for ink in strokes.drawn(character, stem)]
    if character in "MW":
        drawn.append(font_glyphs("highway-d", character)[character])
    return [_even_font(font, stem)[character] for font in _STOCK_FONTS] + drawn


@cache
def _even_font(font: str, stem: float) -> dict[str, Array]:
    return font_glyphs(font, STANDARD, stem)


def font_glyphs(font: str, alphabet: str, even: float = 0) -> dict[str, Array]:
    """Each character in a cell. Given ``even``, a stroke width, it is redrawn to that weight."""
    inks = render_characters("".join(sorted({*alphabet, *"EHN08"})), font)
    (rows,) = np.nonzero(inks["H"].max(1) > 127)
    width = float(np.mean([np.ptp(np.nonzero(inks[c].max(0) > 127)) + 1 for c in "EHN08"]))
    stem = float(inks["H"][rows[len(rows) // 5]].sum()) / 510
    glyphs = {}
    for character in alphabet:
        ink, grow = inks[character], round((even * width - stem) / (1 - even)) if even else 0
        if grow:
            change = ndimage.maximum_filter if grow > 0 else ndimage.minimum_filter
            ink = change(ink, abs(grow) + 1)
        (columns,) = np.nonzero(ink.max(0) > 127)
        top = rows[0] - grow / 2
        if even:
            top = np.nonzero(ink.max(1) > 127)[0][0]
        own = np.ptp(columns) + 1
        glyphs[character] = _cell(
            ink,
            ((columns[0] + columns[-1] + 1) / 2, top + (len(rows) + grow) / 2),
            (max(width + grow, own / (1.08 if even else 1.4)), len(rows) + grow),
        )
    return glyphs


def _cell(ink: NDArray[np.uint8], centre: tuple[float, float], size: tuple[float, float]) -> Array:
    half = np.multiply(size, CELL[::-1]) / BODY[::-1] / 2
    margin = int(half.max()) + 1
    corners = (*(np.add(centre, margin) - half), *(np.add(centre, margin) + half))
    page = Image.fromarray(np.pad(ink, margin)).resize(CELL[::-1], Image.Resampling.BOX, corners)
    return np.asarray(page, np.float32) / np.float32(255)

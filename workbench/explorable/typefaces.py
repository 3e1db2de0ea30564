"""Text as a picture, in the shipped plate typefaces or any font file."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from explorable_audit.errors import InputError

_FOLDER = Path(__file__).parent / "fonts"
TYPEFACES = {
    "din": "osp_din/OSP-DIN.ttf",
    "fe": "gl_nummernschild/GL-Nummernschild-Mtl.ttf",
    "fe-narrow": "gl_nummernschild/GL-Nummernschild-Eng.ttf",
    "highway-c": "roadgeek/RG2014C.ttf",
    "highway-d": "roadgeek/RG2014D.ttf",
    "highway-e": "roadgeek/RG2014E.ttf",
}


def render_text(text: str, typeface: str, size: int = 128) -> NDArray[np.uint8]:
    """White ``text`` on black, cropped to its ink and given a narrow margin."""
    if (ink := _ink(_font(typeface, size, text), text)) is None:
        raise InputError("the text is blank")
    return np.pad(ink, size // 12)


def render_characters(characters: str, typeface: str) -> dict[str, NDArray[np.uint8]]:
    """Each character white on a black page of its own, all on one baseline."""
    size, pages = 96, {}
    font = _font(typeface, size, characters)
    for character in characters:
        page = Image.new("L", (2 * size, 2 * size))
        ImageDraw.Draw(page).text((size, 1.4 * size), character, 255, font, anchor="ms")
        pages[character] = np.asarray(page)
    return pages


def _font(typeface: str, size: int, text: str) -> ImageFont.FreeTypeFont:
    path = _FOLDER / TYPEFACES[typeface] if typeface in TYPEFACES else Path(typeface)
    try:
        with path.open("rb") as file:
            font = ImageFont.truetype(file, size, layout_engine=ImageFont.Layout.BASIC)
    except OSError:
        raise InputError(
            f"the typeface {typeface} is not a font file, nor one of {', '.join(TYPEFACES)}"
        ) from None
    lacking = _ink(font, "\U0010ffff")
    for character in dict.fromkeys("".join(text.split())):
        if (ink := _ink(font, character)) is None or np.array_equal(ink, lacking):  # type: ignore[arg-type]
            raise InputError(
                f"the typeface {typeface} has no {character!r}; give another font file"
            )
    return font


def _ink(font: ImageFont.FreeTypeFont, text: str) -> NDArray[np.uint8] | None:
    ruler = ImageDraw.Draw(Image.new("L", (1, 1)))
    left, top, right, bottom = map(round, ruler.textbbox((0, 0), text, font, align="center"))
    page = Image.new("L", (right - left + 2, bottom - top + 2))
    ImageDraw.Draw(page).text((1 - left, 1 - top), text, 255, font, align="center")
    box = page.getbbox()
    return np.asarray(page.crop(box)) if box else None

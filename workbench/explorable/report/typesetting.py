"""Pages through typst. Users' text reaches it only as JSON strings, never as source."""

import json
import re
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, Literal

import typst

from explorable_audit.wording import escaped, visible

_TEMPLATES = Path(__file__).parent / "templates"


def typeset(template: str, data: dict[str, Any], kind: Literal["pdf", "png"]) -> bytes:
    """Lay ``data`` out. Its bytes are pictures; a character that no font has becomes ``<U+XXXX>``."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for file in _TEMPLATES.glob("*.typ"):
            (root / file.name).write_bytes(file.read_bytes())
        lacking = set(
            _unprintable(
                sorted({c for text in _texts(data) for c in visible(text) if not c.isascii()})
            )
        )
        pictures: dict[bytes, str] = {}

        def prepared(value: Any) -> Any:
            match value:
                case str():
                    text = "".join(escaped(c) if c in lacking else c for c in visible(value))
                    # Without a place to break, a long word would run off the page.
                    return re.sub(
                        r"\S{81,}", lambda m: "\u200b".join(re.findall(".{1,20}", m[0])), text
                    )
                case bytes():
                    return pictures.setdefault(value, f"{len(pictures)}.png")
                case dict():
                    return {key: prepared(item) for key, item in value.items()}
                case list() | tuple():
                    return [prepared(item) for item in value]
            return value

        (root / "data.json").write_text(json.dumps(prepared(data)))
        for picture, name in pictures.items():
            (root / name).write_bytes(picture)
        return _compile(root / template, kind)


@cache
def _fonts() -> Any:
    return typst.Fonts()


def _compile(source: Path | bytes, kind: Literal["pdf", "png"]) -> bytes:
    options: dict[str, Any] = {"pdf_standards": "a-2b"} if kind == "pdf" else {"ppi": 200}
    page: bytes = typst.compile(source, format=kind, font_paths=_fonts(), **options)
    return page


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _unprintable(characters: list[str]) -> list[str]:
    """Those that would abort PDF/A, found by halving."""
    if not characters:
        return []
    sample = " ".join(f"\\u{{{ord(character):x}}}" for character in characters)
    try:
        _compile(f'#set document(date: datetime.today())\n#"{sample}"'.encode(), "pdf")
    except typst.TypstError:
        half = len(characters) // 2
        return (
            _unprintable(characters[:half]) + _unprintable(characters[half:])
            if half
            else characters
        )
    return []

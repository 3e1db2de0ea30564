"""Lists of candidates and tables of labels, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path

from charset_normalizer import from_bytes

from explorable.verdicts.patterns.pattern import Pattern, bare
from explorable_audit.errors import InputError
from explorable_audit.files import reading

MAX_CANDIDATES = 20_000
_MAX_BYTES = 20_000_000
_DELIMITERS = ",;\t|"

Row = tuple[int, list[str]]
"""A line's number and its cells."""


def read_rows(path: Path, merit: Callable[[list[Row]], float]) -> list[Row]:
    """The rows that are not empty, split at whichever delimiter gives them most ``merit``."""
    with reading(path), path.open("rb") as file:
        content = file.read(_MAX_BYTES + 1)
    decoded = from_bytes(
        content[:_MAX_BYTES], cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if len(content) > _MAX_BYTES or decoded is None or content.startswith((b"PK\3\4", b"\xd0\xcf")):
        raise InputError(f"{path} is not a text file of at most 20 MB; save it as CSV")

    def split(delimiter: str) -> list[Row]:
        lines = io.StringIO(str(decoded).lstrip("\ufeff"), newline="")
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        return [
            (reader.line_num, [c.strip() for c in row]) for row in reader if "".join(row).strip()
        ]

    try:
        return max(map(split, _DELIMITERS), key=merit)
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as a table ({error}); save it as CSV") from None


def read_candidates(path: Path, pattern: Pattern) -> list[str]:
    """The column whose cells fit ``pattern``, from the first that does. Other columns stay unread.

    Entries further down that do not fit are returned too, so that they get an answer.
    """

    def fits(cell: str) -> bool:
        return pattern.fits(bare(cell))

    rows = read_rows(path, lambda rows: sum(fits(c) for _, row in rows for c in row))
    cells = [(line, column, cell) for line, row in rows for column, cell in enumerate(row) if cell]
    columns = [column for _, column, cell in cells if fits(cell)]
    if not columns:
        raise InputError(f"no cell of {path} fits the pattern; list one candidate a row")
    first = next(line for line, _, cell in cells if fits(cell))

    def listed(line: int, cell: str) -> bool:
        # Above the first entry stand titles and headings, unless they look like a mistyped entry.
        return line >= first or (
            len(bare(cell)) <= len(pattern) + 1 and bool(re.search(r"\d", cell))
        )

    found = [cell for line, column, cell in cells if column in columns and listed(line, cell)]
    return [text for text in map(bare, found) if text]

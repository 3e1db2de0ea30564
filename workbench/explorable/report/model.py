"""What a report says. The JSON report is this model; the other two lay it out."""

from pydantic import ConfigDict

from explorable_audit.frozen import Frozen
from explorable_audit.records import Record
from explorable_audit.verification import Verification


class Row(Frozen):
    label: str
    text: str
    literal: bool = False
    """Whether the text is a hash or a command, to be set in a fixed-width font."""


class Panel(Frozen):
    model_config = ConfigDict(ser_json_bytes="base64")

    label: str
    png: bytes
    width: int
    height: int
    """The proportions to show it in, which differ from the picture's where pixels are not square."""


class Figure(Frozen):
    title: str
    panels: tuple[Panel, ...]
    columns: int = 3
    caption: tuple[str, ...] = ()


class Table(Frozen):
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    """The last column takes the width that the others leave."""


class Section(Frozen):
    title: str
    paragraphs: tuple[str, ...] = ()
    rows: tuple[Row, ...] = ()
    figures: tuple[Figure, ...] = ()
    table: Table | None = None


class Report(Frozen):
    title: str
    subtitle: str
    status: str
    warning: str | None
    """Shown on every page of a session that failed verification."""
    head: str
    summary: Section
    sections: tuple[Section, ...] = ()
    verification: Verification
    records: tuple[Record, ...] = ()

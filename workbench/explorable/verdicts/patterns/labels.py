"""Photographs of plates with their boxes and texts, listed in a table."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from explorable.camera.kernels import Camera
from explorable.coordinates import rectangle
from explorable.evidence import read_evidence
from explorable.verdicts.patterns.learning import Sample, learn
from explorable.verdicts.patterns.observed import Observed, corners
from explorable.verdicts.patterns.pattern import MAX_LENGTH, Pattern, bare
from explorable.verdicts.patterns.tables import Row, read_rows
from explorable.verdicts.patterns.typeface import Typeface
from explorable.verdicts.patterns.views import observe, view_of
from explorable_audit.errors import InputError
from explorable_audit.files import StrPath

_COLUMNS = "file", "x", "y", "width", "height", "text"
_ENOUGH = 200
"""A plate this many pixels wide shows all that a glyph holds."""


@dataclass(frozen=True)
class Label:
    file: Path
    region: str
    box: tuple[float, float, float, float]
    text: str

    def observed(self) -> Observed:
        quad = corners(self.box)
        view = view_of(read_evidence(self.file).pixels, quad, 0.6)
        observed = observe([view], quad, Camera.bicubic(4), None)
        return observed.binned(max(int(self.box[2] / observed.step) // _ENOUGH, 1))


def read_labels(path: Path) -> list[Label]:
    """Columns file, x, y, width, height and text, and perhaps region. Files lie beside the table."""

    def heading(rows: list[Row]) -> int | None:
        names = ({cell.lower() for cell in row} for _, row in rows)
        return next((place for place, each in enumerate(names) if each >= set(_COLUMNS)), None)

    rows = read_rows(path, lambda rows: heading(rows) is not None)
    if (top := heading(rows)) is None:
        raise InputError(f"{path} needs a heading row with the columns {', '.join(_COLUMNS)}")
    names, labels = [cell.lower() for cell in rows[top][1]], []
    for line, row in rows[top + 1 :]:
        if [cell.lower() for cell in row] == names:
            continue
        cells = dict.fromkeys(names, "") | dict(zip(names, row, strict=False))
        try:
            box = rectangle([cells[name].replace(",", ".") for name in _COLUMNS[1:5]])
        except InputError:
            raise InputError(
                f"line {line} of {path} needs numbers for x and y, and a width and height above zero"
            ) from None
        file = path.parent / cells["file"].replace("\\", "/")
        labels.append(Label(file, cells.get("region", "").lower(), box, bare(cells["text"])))
    return labels


def learn_typeface(
    table: StrPath,
    *,
    pattern: str | None = None,
    region: str | None = None,
    progress: Callable[[float], object] = lambda _: None,
) -> tuple[Typeface, list[str]]:
    """The typeface of the photographs in ``table``, and a line for each one that was left out."""
    wanted = Pattern.parse(pattern) if pattern else None
    labels = [
        each for each in read_labels(Path(table)) if (region or "").lower() in ("", each.region)
    ]
    samples, names, skipped = [], [], []
    for done, label in enumerate(labels, 1):
        try:
            if not 1 <= len(label.text) <= MAX_LENGTH or (wanted and not wanted.fits(label.text)):
                raise InputError(f"its text {label.text!r} does not fit the pattern")
            samples.append(
                Sample.find(label.observed(), label.text, wanted.gaps if wanted else frozenset())
            )
            names.append(label.file.name)
        except InputError as error:
            skipped.append(f"{label.file.name}: {error}")
        progress(0.7 * done / len(labels))
    if not samples:
        cause = (
            skipped[0] if skipped else "it has no rows" + f" of the region {region}" * bool(region)
        )
        raise InputError(f"{table} gives nothing to learn from ({cause})")
    typeface, unfit = learn(samples, lambda fraction: progress(0.7 + 0.3 * fraction))
    return typeface, skipped + [f"{names[n]}: its text was not found in its box" for n in unfit]

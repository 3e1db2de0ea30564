"""Quality on public test sets. docs/benchmarks.md holds the results and the layout of the data."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from explorable.benchmark import (
    cameras,
    controls,
    dicom,
    exactness,
    fidelity,
    footage,
    lesions,
    patterns,
    speed,
)
from explorable.benchmark.bench import Bench, Table
from explorable_audit.errors import InputError

SUITES: dict[str, Callable[[Bench], Table]] = {
    "exports": exactness.exports,
    "projection": exactness.projection,
    "fidelity": fidelity.photographs,
    "medical": fidelity.medical,
    "compressed": fidelity.compressed,
    "wrapping": fidelity.wrapping,
    "perception": controls.perception,
    "styles": controls.styles,
    "knobs": controls.knobs,
    "speed": speed.against_paper,
    **patterns.SUITES,
    **footage.SUITES,
    **cameras.SUITES,
    **dicom.SUITES,
    **lesions.SUITES,
}


def run_suites(names: Sequence[str], data: Path, limit: int | None) -> Iterator[tuple[str, Table]]:
    if unknown := set(names) - set(SUITES):
        raise InputError(f"there is no suite {min(unknown)}; there are {', '.join(SUITES)}")
    for name in names or SUITES:
        yield name, SUITES[name](Bench(data, limit))


def markdown(table: Table) -> str:
    def cell(value: object) -> str:
        return f"{value:.5g}" if isinstance(value, float) else str(value)

    columns = list(dict.fromkeys(column for row in table for column in row))
    rows = [
        columns,
        ["---"] * len(columns),
        *([cell(row.get(c, "")) for c in columns] for row in table),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)

"""``explorable batch``."""

from collections import Counter
from pathlib import Path

from explorable import batching
from explorable.cli.output import Device, Json, Positive, Who, emit, progress_bar


def batch(
    recipe: Path,
    source: Path,
    output: Path,
    /,
    *,
    scheduler: str | None = None,
    workers: Positive | None = None,
    who: Who = None,
    device: Device = "cpu",
    json: Json = False,
) -> int:
    """Apply a recipe to each file of a folder or a series. Run the same command to resume.

    Parameters
    ----------
    recipe
        A TOML file, or a session whose way to its current variant, and whose tests, are repeated.
    source
        A folder of evidence, with its subfolders. It is only read.
    output
        A new folder for the sessions and summary.csv.
    scheduler
        The address of a Dask scheduler, whose workers see both folders. By default the work is local.
    workers
        How many local processes. By default one for each core.
    """
    with progress_bar("Batch") as show:
        rows = batching.batch(
            recipe,
            source,
            output,
            scheduler=scheduler,
            workers=workers,
            examiner=who,
            device=device,
            progress=show,
        )
    counts = Counter(row.status for row in rows)
    lines = [
        *(f"{row.file}: {row.error or row.consistency}" for row in rows if row.status != "done"),
        ", ".join(f"{count} {status}" for status, count in counts.items()),
        f"Wrote {output / batching.SUMMARY}",
    ]
    return emit(json, {"counts": counts, "files": rows}, lines, ok=set(counts) == {"done"})

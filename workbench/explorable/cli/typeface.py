"""``explorable typeface``."""

from pathlib import Path

from explorable.cli.output import Json, emit, progress_bar
from explorable_audit.files import require_new, writing


def typeface(
    labels: Path,
    output: Path,
    /,
    *,
    pattern: str | None = None,
    region: str | None = None,
    json: Json = False,
) -> int:
    """Learn the glyphs and layout of one kind of plate from labelled photographs.

    Parameters
    ----------
    labels
        A CSV table with the columns file, x, y, width, height and text. The box is the plate's.
    output
        The typeface file to make, for `explorable test CASE text --typeface`.
    pattern
        Such as AAA-9999. Texts that do not fit it are left out. By default all are used.
    region
        Use only the rows that have this in a column named region.
    """
    from explorable.verdicts.patterns.labels import learn_typeface

    require_new(output)
    with progress_bar("Learning") as show:
        learned, skipped = learn_typeface(labels, pattern=pattern, region=region, progress=show)
    with writing(output) as partial:
        partial.write_bytes(learned.serialised())
    data = {
        "path": str(output),
        "photographs": learned.photographs,
        "from_fonts": learned.unseen,
        "skipped": skipped,
    }
    lines = [f"Skipped {line}" for line in skipped]
    lines.append(f"Wrote {output}, learned from {learned.photographs} photographs.")
    if learned.unseen:
        lines.append(f"Fonts stand in for {', '.join(learned.unseen)}, which have no exemplar.")
    return emit(json, data, lines)

"""Listing the frames of a clip."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from explorable.cli.output import Json, emit
from explorable.evidence import Footage, Unusable, is_dicom, open_footage
from explorable.evidence.listing import list_frames
from explorable.evidence.source import decoding
from explorable.evidence.stack import frame_numbers
from explorable_audit.errors import InputError


def frames(
    evidence: Path,
    /,
    *,
    frames: str | None = None,
    fields: Annotated[bool | None, Parameter(negative="--no-fields")] = None,
    json: Json = False,
) -> int:
    """List the frames of a clip, with time, picture type, repeats and damage.

    Parameters
    ----------
    evidence
        A clip, a folder of stills, or a picture file with several pages. It is only read.
    frames
        List only these, as in 10-20.
    fields
        Take each field as a frame. By default the clip's own flag decides.
    """
    with decoding(evidence):
        if is_dicom(evidence):
            raise InputError("it is DICOM, whose slices `explorable series` lists")
    with open_footage(evidence, fields=fields) as footage:
        numbers = frame_numbers(frames) or range(footage.count)
        footage.require(numbers)
        summary, rows = _summary(footage, numbers), list_frames(footage, numbers)
        if json:
            return emit(True, summary | {"frames": list(rows)}, [])
        return emit(False, None, _lines(summary, footage.unit, rows))


def _summary(footage: Footage, numbers: Iterable[int]) -> dict[str, Any]:
    summary = {"count": footage.count, "fields": footage.fields, "warnings": footage.warnings}
    for number in numbers:
        with suppress(Unusable):
            frame = footage.frame(number)
            shared = ("codec", "pixel_format", "range", "colour_matrix")
            return summary | {
                "format": frame.format,
                "width": frame.pixels.shape[1],
                "height": frame.pixels.shape[0],
                "pixel_aspect": frame.pixel_aspect,
                "notes": frame.notes,
                **{name: frame.facts[name] for name in shared if name in frame.facts},
            }
    return summary


def _lines(summary: dict[str, Any], unit: str, rows: Iterable[dict[str, Any]]) -> Iterator[str]:
    what = " of {width}x{height}; {format}".format(**summary) if "format" in summary else ""
    aspect = summary.get("pixel_aspect", 1)
    yield f"{summary['count']} {unit}{what}" + f"; pixel aspect {aspect:.3g}" * (aspect != 1)
    yield from (f"  {line}" for line in [*summary.get("notes", ()), *summary["warnings"]])
    repeated = damaged = 0
    for row in rows:
        cells = [f"{row['number']:6}", f"{row['time']:10.3f} s" if "time" in row else ""]
        cells += [row.get(name, "") for name in ("picture_type", "field", "file")]
        for name in ("repeats", "nearly_repeats"):
            if row[name] is not None:
                repeated += 1
                cells.append(f"{name.replace('_', ' ')} {row[name]}")
        if row["damage"]:
            damaged += 1
            cells.append(f"DAMAGED: {row['damage']}")
        yield "  ".join(filter(None, cells))
    yield f"{repeated} repeated, {damaged} damaged"

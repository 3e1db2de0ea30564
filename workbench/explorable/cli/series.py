"""The ``series`` command."""

from collections import Counter
from pathlib import Path

from explorable.cli.output import Json, emit
from explorable.evidence import dicom
from explorable_audit.errors import InputError


def series(source: Path, /, *, identify: bool = False, json: Json = False) -> int:
    """List the series in a DICOM folder, with the key that `new --series` takes.

    Parameters
    ----------
    source
        A folder, a DICOMDIR or a file. Only headers are read.
    identify
        Also print each series' patient, date and description, and the names of damaged files.
    """
    try:
        listing = dicom.list_series(source)
        listing.require_images()
    except InputError as error:
        raise InputError(f"cannot list {source}: {error}") from error
    lines, study = [], None
    for each in listing.series:
        if each.study != study:
            study = each.study
            named = [each.identity[name] for name in ("PatientName", "PatientID", "StudyDate")]
            lines.append(f"Patient {each.patient}, study {study}{_remark(named * identify)}")
        lines.append(f"  {each}{_remark([each.identity['SeriesDescription']] * identify)}")
    lines += [f"Not images: {count} x {kind}" for kind, count in listing.others.items()]
    unreadable = [
        {"cause": cause} | ({"file": str(file)} if identify else {})
        for file, cause in listing.unreadable.items()
    ]
    causes = Counter(": ".join(reversed(entry.values())) for entry in unreadable)
    lines += [f"Cannot be read: {count} x {cause}" for cause, count in causes.items()]
    data = {
        "series": [_data(each, identify) for each in listing.series],
        "others": dict(listing.others),
        "unreadable": unreadable,
    }
    return emit(json, data, lines)


def _remark(words: list[str]) -> str:
    return f" ({', '.join(filter(None, words))})" if any(words) else ""


def _data(each: dicom.Series, identify: bool) -> dict[str, object]:
    return {
        "key": each.key,
        "patient": each.patient,
        "study": each.study,
        "modality": each.modality,
        "plane": each.plane,
        "slices": len(each),
        "height": each.shape[0],
        "width": each.shape[1],
        "spacing_mm": each.spacing_mm,
        "thickness_mm": each.facts.get("SliceThickness"),
        **({"identity": each.identity} if identify else {}),
    }

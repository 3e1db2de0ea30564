"""DICOM conformance, over the medical test data and the files of pydicom and pydicom-data."""

import shutil
import subprocess
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, pixel_array

from explorable.benchmark.bench import Bench, Table
from explorable.evidence import dicom, read_stack
from explorable.session import Session
from explorable_audit.arrays import Pixels
from explorable_audit.errors import InputError

SAME, ONLY_HERE, DIFFERENT = "pydicom's values", "opens, pydicom cannot", "DIFFERENT values"
LISTED, NO_IMAGE, REFUSED, MISSED = "DICOMDIR", "no image", "refused", "REFUSED, pydicom opens"
# dicom3tools releases from before Synthetic Data joined the standard do not know its tag.
_NOT_OURS = "not a recognized standard attribute - (0x0008,0x001c)"
_CROP, _SCALE = (3, 2, 12, 10), 3


def installed(package: str) -> list[Path]:
    """The DICOM files that ``package`` carries. Nothing is downloaded."""
    if not (spec := find_spec(package)) or not spec.origin:
        raise InputError("this suite needs pydicom-data: install explorable[dev]")
    return _dicom_under(Path(spec.origin).parent / "data")


def outcome(file: Path) -> tuple[str, str]:
    """What becomes of a file, over all its frames, and the message if there is one."""
    theirs = _by_pydicom(file)
    try:
        listing = dicom.list_series(file)
        listing.require_images()
        if listing.series[0].slices[0].file != file:
            return LISTED, ""
        ours = {
            series.slices[each.frame].frame: each.pixels
            for series in listing.series
            for each in read_stack(file, frames=range(len(series)), series=series.key).frames
        }
    except InputError as error:
        cause = str(error).replace(str(file), "the file")
        blank = any(words in cause for words in ("without an image", "no pixel data", "no DICOM"))
        return MISSED if theirs else NO_IMAGE if blank else REFUSED, cause
    if not theirs:
        return ONLY_HERE, ""
    same = len(ours) == len(theirs) and all(np.array_equal(ours[n], theirs[n]) for n in ours)
    return SAME if same else DIFFERENT, ""


def reading(bench: Bench) -> Table:
    outcomes = (SAME, ONLY_HERE, LISTED, NO_IMAGE, REFUSED, DIFFERENT, MISSED)
    rows: Table = []
    for name, files in _collections(bench):
        counts = Counter(outcome(file)[0] for file in files)
        rows.append({"source": name, "files": len(files)} | {o: counts[o] for o in outcomes})
    return rows


def validator_errors(file: Path) -> list[str] | None:
    """The errors that dciodvfy finds, or None if it aborts, as it does on 32-bit pixels."""
    run = subprocess.run(["dciodvfy", file], capture_output=True, text=True, errors="replace")
    lines = run.stderr.splitlines()
    if run.returncode not in (0, 1):
        return None
    return [line for line in lines if "Error - " in line and _NOT_OURS not in line]


def misplacement(export: Path, source: Path, corner: tuple[int, int], scale: int) -> float:
    """By SimpleITK, the most millimetres between the export's corners and the source's there."""
    import SimpleITK

    library: Any = SimpleITK
    fine, coarse = (
        library.ReadImage(str(file), imageIO="GDCMImageIO") for file in (export, source)
    )
    gaps = []
    for x in (0, fine.GetWidth()):
        for y in (0, fine.GetHeight()):
            ours = fine.TransformContinuousIndexToPhysicalPoint((x - 0.5, y - 0.5, 0))
            there = (corner[0] + x / scale - 0.5, corner[1] + y / scale - 0.5, 0)
            gaps.append(np.subtract(ours, coarse.TransformContinuousIndexToPhysicalPoint(there)))
    return float(np.linalg.norm(gaps, axis=1).max())


def exporting(bench: Bench) -> Table:
    """A variant of a crop of each image that opens, as DICOM."""
    if not shutil.which("dciodvfy") or not find_spec("SimpleITK"):
        raise InputError("this suite needs dciodvfy (Debian's dicom3tools) and explorable[dev]")
    rows: Table = []
    for name, files in _collections(bench):
        results = [result for file in files if (result := _exported(file))]
        gaps = [result["gap"] for result in results if "gap" in result]
        counts = ("same class", "values kept", "validated", "dciodvfy errors")
        rows.append(
            {"source": name, "exports": len(results)}
            | {count: sum(result[count] for result in results) for count in counts}
            | {"placed": len(gaps), "worst mm": max(gaps, default=0.0)}
        )
    return rows


def _exported(file: Path) -> dict[str, float]:
    try:
        evidence = read_stack(file, frames=0).frames[0]
    except InputError:
        return {}
    crop = _CROP if min(evidence.full_shape) > _CROP[0] else None
    with tempfile.TemporaryDirectory() as folder:
        options: dict[str, Any] = {"scale": _SCALE, "model": "none", "kernel": "box", "frames": 0}
        with Session.create(file, Path(folder, "case.xsr"), crop=crop, **options) as case:
            export, pixels = case.export(Path(folder, "out.dcm")), case.pixels()
        written, facts = pydicom.dcmread(export), evidence.facts
        errors = validator_errors(export)
        result: dict[str, float] = {
            "same class": written.SOPClassUID == facts.get("SOPClassUID"),
            "values kept": np.array_equal(np.atleast_3d(written.pixel_array), pixels),
            "validated": errors is not None,
            "dciodvfy errors": len(errors or ()),
        }
        if crop and result["same class"] and "ImagePositionPatient" in written:
            result["gap"] = misplacement(export, file, crop[:2], _SCALE)
    return result


def _collections(bench: Bench) -> Iterator[tuple[str, list[Path]]]:
    bench.files("medical/*")
    yield "medical", _dicom_under(bench.data / "medical")[: bench.limit]
    yield "pydicom", installed("pydicom")[: bench.limit]
    yield "pydicom-data", installed("data_store")[: bench.limit]


def _dicom_under(folder: Path) -> list[Path]:
    files = (file for file in sorted(folder.rglob("*")) if file.is_file())
    return [file for file in files if file.suffix == ".dcm" or dicom.is_dicom(file)]


def _by_pydicom(file: Path) -> list[Pixels]:
    """Its frames through pydicom's own plug-ins, or none."""
    with warnings.catch_warnings(action="ignore"):
        try:
            dataset = pydicom.dcmread(file, force=True)
            pixels = pixel_array(dataset)
            if dataset.PhotometricInterpretation == "PALETTE COLOR":
                pixels = apply_color_lut(pixels, dataset)
            frames = int(dataset.get("NumberOfFrames") or 1)
        except Exception:  # Whatever stops pydicom.
            return []
    return list(pixels.reshape(frames, dataset.Rows, dataset.Columns, -1))


SUITES: dict[str, Callable[[Bench], Table]] = {"dicom": reading, "dicom-exports": exporting}

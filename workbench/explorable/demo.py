"""The whole job, on a plate that is rendered here and a CT slice that pydicom carries."""

from itertools import count
from pathlib import Path

from explorable import tools
from explorable.report import write_report
from explorable.samples import (
    PLATE_BOX,
    RIVALS,
    SCALE,
    TEXT_REGION,
    TRUE_TEXT,
    write_samples,
)
from explorable.session import Session
from explorable.verdicts import Lesion, Text
from explorable_audit.errors import InputError

_EXAMINER = "Demo"


def run_demo(folder: Path | None = None) -> tuple[Path, list[str]]:
    """Fill ``folder``, by default a new ``explorable-demo``, and say what is in it."""
    names = (Path("explorable-demo" + (f"-{n}" if n > 1 else "")) for n in count(1))
    folder = folder or next(name for name in names if not name.exists())
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error
    if any(folder.iterdir()):
        raise InputError(f"{folder} is not empty; give the demo a new folder")
    write_samples(folder)
    lines = [*_plate(folder), *_ct(folder)]
    for name in ("plate", "ct"):
        for suffix in (".html", ".pdf"):
            result = write_report(folder / f"{name}.xsr", folder / f"{name}-report{suffix}")
        lines.append(f"{name}.xsr: {result.lines()[0]}")
    return folder, [
        *lines,
        f"Read {folder / 'plate-report.html'}, or run: explorable gui {folder / 'plate.xsr'}",
    ]


def _plate(folder: Path) -> list[str]:
    with Session.create(
        folder / "plate.png",
        folder / "plate.xsr",
        scale=SCALE,
        case_id="DEMO-1",
        examiner=_EXAMINER,
        question=f"Could the plate read {TRUE_TEXT}?",
    ) as case:
        case.export(folder / "plate-first.png")
        named = (TRUE_TEXT, *RIVALS)
        result = case.test(
            Text(box=PLATE_BOX, pattern="AAA 9999", typeface="din", candidates=named)
        )
        lines = [
            f"A plate that reads {TRUE_TEXT}. Any text can be made consistent, but the test can say no:"
        ]
        for text, rival in zip(named, result.finding.candidates, strict=True):
            variant = case.apply(
                tools.Imprint(region=TEXT_REGION, text=text), parent="v1", name=text
            )
            case.export(folder / f"plate-{text.replace(' ', '')}.png")
            lines.append(f"  {text}: {rival.verdict}. Imprinted, it is {variant.consistency}")
        case.select(TRUE_TEXT)
        case.export(folder / "plate-figure.png", what="figure")
    return lines


def _ct(folder: Path) -> list[str]:
    with Session.create(
        folder / "ct.dcm",
        folder / "ct.xsr",
        case_id="DEMO-2",
        examiner=_EXAMINER,
        question="Could a small lesion be hidden in the muscle?",
    ) as case:
        case.export(folder / "ct-first.dcm")
        result = case.test(Lesion(at=(30, 100), diameter_mm=3, contrast=200))
        case.apply(tools.Alternatives(region=(36, 10, 50, 44), count=3), name="texture")
        case.export(folder / "ct-spread.png", what="spread")
    return [f"A CT slice. {result.finding.answer}"]

"""The whole job, on a plate that is rendered here and a CT slice that pydicom carries."""

from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from pydicom.data import get_testdata_file

from explorable import tools
from explorable.camera import Camera
from explorable.report import write_report
from explorable.session import Session
from explorable.typefaces import render_text
from explorable_audit.arrays import Pixels, TiledArray
from explorable_audit.box import Box
from explorable_audit.consistency import downsample
from explorable_audit.errors import InputError

TRUE_TEXT, RIVALS = "KXR 4729", ("KXR 4129", "BDM 8053")
TEXT_REGION = (6, 10, 20, 4.5)
SCALE = 8
_EXAMINER = "Demo"


def plate_scene() -> Pixels:
    """The back of a car, 256x176, with `TRUE_TEXT` in `TEXT_REGION`."""
    scene = Image.new("RGB", (512, 352), (44, 72, 112))
    pen = ImageDraw.Draw(scene)
    pen.rectangle((0, 280, 512, 352), (30, 32, 36))
    pen.rectangle((0, 96, 512, 103), (24, 42, 70))
    for left in (-30, 420):
        pen.rounded_rectangle((left, 20, left + 122, 80), 16, (168, 36, 34), (20, 20, 24), 3)
    pen.rounded_rectangle((84, 148, 428, 244), 9, (226, 226, 218), (18, 18, 22), 4)
    x, y, width, height = (round(2 * SCALE * n) for n in TEXT_REGION)
    ink = Image.fromarray(render_text(TRUE_TEXT, "din")).resize(
        (width, height), Image.Resampling.LANCZOS
    )
    scene.paste((24, 24, 30), (x, y), ink)
    return np.asarray(scene.reduce(2))


def plate_evidence() -> Pixels:
    """That scene through a bicubic camera, with noise of 2 levels."""
    scene = plate_scene()
    box = Box.of(scene.shape).coarser(SCALE)
    small = downsample(TiledArray.of(scene), Camera.bicubic(SCALE), box).transpose(1, 2, 0)
    noisy: Pixels = small + np.random.default_rng(0).normal(0, 2, small.shape)
    return noisy.round().clip(0, 255).astype(np.uint8)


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
    Image.fromarray(plate_evidence()).save(folder / "plate.png")
    lines = [
        f"A plate that reads {TRUE_TEXT}. Any text can be made consistent; only the misfit differs:"
    ]
    question = f"Could the plate read {TRUE_TEXT}?"
    with Session.create(
        folder / "plate.png",
        folder / "plate.xsr",
        scale=SCALE,
        case_id="DEMO-1",
        examiner=_EXAMINER,
        question=question,
    ) as case:
        case.export(folder / "plate-first.png")
        for text in (*RIVALS[::-1], TRUE_TEXT):
            variant = case.apply(
                tools.Imprint(region=TEXT_REGION, text=text), parent="v1", name=text
            )
            case.export(folder / f"plate-{text.replace(' ', '')}.png")
            lines.append(f"  {text}: {variant.consistency}; {variant.misfit}")
        case.export(folder / "plate-figure.png", what="figure")
    return lines


def _ct(folder: Path) -> list[str]:
    source = str(get_testdata_file("CT_small.dcm", download=False))
    question = "How much of the fine bone texture does this slice determine?"
    with Session.create(
        source, folder / "ct.xsr", case_id="DEMO-2", examiner=_EXAMINER, question=question
    ) as case:
        case.export(folder / "ct-first.tif")
        variant = case.apply(tools.Alternatives(region=(36, 10, 50, 44), count=3), name="texture")
        case.export(folder / "ct-spread.png", what="spread")
    return [f"A CT slice with three alternative textures, the last {variant.consistency}"]

"""Makes docs/tools.md and its pictures from the tools' declarations."""

import inspect
import shlex
import sys
import tempfile
from itertools import groupby
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

from explorable import Session
from explorable.display import blocks, heat
from explorable.tools import TOOLS, Tool
from explorable.tools.reference import fields_of

DOCS = Path(__file__).parents[1]


def phantom():
    """The lower end of Shepp and Logan's phantom, with noise."""
    head = skimage.data.shepp_logan_phantom()[220:380, 104:296]
    grey = np.random.default_rng(0).normal(30 + 480 * head, 4).clip(0, 255).astype(np.uint8)
    return np.dstack([grey] * 3)


SCENES = {
    "cat": skimage.data.chelsea()[8:168, 120:312],
    "suit": skimage.data.astronaut()[300:460, 100:292],
    "brick": skimage.data.brick()[::3, ::3],
    "phantom": phantom(),
}
REGION = "8,4,32,16"
EXAMPLES = {
    "imprint": ("cat", {"region": "10,6,30,6", "text": "TABBY CAT 2718"}),
    "shift": ("cat", {"region": "4,18,22,18", "x": 0.5}),
    "patches": ("cat", {"region": REGION, "source": "brick.png"}),
    "histogram": ("cat", {"region": REGION, "source-region": "4,20,18,14"}),
    "import": ("suit", {"source": "lanczos.png"}),
    "structure": ("cat", {"region": REGION, "strength": 1, "cross-strength": -1, "direction": 45}),
    "style": ("cat", {"gradient": 0}),
    "variance": ("cat", {"region": REGION, "amount": 1}),
    "magnitude": ("suit", {"region": "4,6,26,26", "amount": 3}),
    "periodicity": ("cat", {"region": REGION, "directions": "90", "periods": "1.25"}),
    "scribble": ("cat", {"points": "8,4 40,16", "shape": "ellipse", "colour": "255,255,255"}),
    "brightness": ("cat", {"points": "10,4 18,14 26,4 34,14", "amount": -0.5}),
    "smooth": ("cat", {"region": REGION}),
    "insert": ("phantom", {"at": "36,16", "diameter-mm": 4, "contrast": 60, "pixel-mm": 2}),
    "remove": ("phantom", {"at": "24,25.3", "diameter-mm": 5, "pixel-mm": 2}),
    "average": ("phantom", {"region": "33,15,1.5,1.5", "value": 150}),
    "alternatives": ("cat", {"region": REGION, "count": 2}),
    "adopt": ("cat", {"region": "24,0,24,40", "variant": "textured"}),
}
PRELUDE = {"smooth": TOOLS["style"](), "adopt": TOOLS["structure"](strength=1, cross_strength=1)}


def strip(name, *images):
    gap = np.full((len(images[0]), 3, 3), 255, np.uint8)
    row = np.hstack([part for image in images for part in (gap, image)][1:])
    Image.fromarray(blocks(row, 2)).save(DOCS / "images" / f"{name}.webp", quality=92)


def draw(name, folder):
    scene, flags = EXAMPLES[name]
    small = Image.fromarray(SCENES[scene]).resize((48, 40), Image.BICUBIC)
    small.save(folder / "evidence.png")
    small.resize((192, 160), Image.LANCZOS).save(folder / "lanczos.png")
    Image.fromarray(SCENES["brick"]).save(folder / "brick.png")
    given = {k.replace("-", "_"): folder / v if k == "source" else v for k, v in flags.items()}
    with Session.create(folder / "evidence.png", folder / f"{name}.xsr") as case:
        if name in PRELUDE:
            case.apply(PRELUDE[name], name="textured")
        before = case.select("v1") if name == "adopt" else case.variant()
        step = case.apply(TOOLS[name](**given)).step
        after = [case.pixels(made.id) for made in step.variants]
        first = [case.pixels(before)] if len(after) == 1 else []
        strip(name, blocks(case.evidence(), 4), *first, *after)
        if name == "alternatives":
            strip(
                "maps", after[-1], *(heat(case.map(kind), 40) for kind in ("unmeasured", "spread"))
            )


def table(fields):
    rows = [
        f"| `{name}` | {field.shown_default} | {field.values} | {field.description} |"
        for name, field in fields.items()
    ]
    return "\n".join(["| Parameter | Default | Values | Meaning |", "|---|---|---|---|", *rows])


def page():
    parts = [
        (DOCS / "scripts" / "tools_preface.md")
        .read_text()
        .replace("{common}", table(fields_of(Tool)))
        .strip()
    ]
    for purpose, group in groupby(TOOLS.values(), lambda tool: tool.purpose):
        parts.append(f"## {purpose}")
        for tool in group:
            name = tool.name()
            flags = " ".join(f"--{k} {shlex.quote(str(v))}" for k, v in EXAMPLES[name][1].items())
            parts += [
                f"### {name}",
                inspect.getdoc(tool) + (" Needs a learned model." if tool.needs_learning else ""),
                f"![The evidence, and {name}](images/{name}.webp)",
                f"```sh\nexplorable apply case.xsr {name} {flags}\n```",
                table({k: v for k, v in fields_of(tool).items() if k not in Tool.model_fields}),
            ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    (DOCS / "tools.md").write_text(page())
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or TOOLS:
            draw(name, Path(scratch))

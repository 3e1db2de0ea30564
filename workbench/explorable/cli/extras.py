"""The demo, the viewer, and the commands about models."""

from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from explorable.cli.output import Count, Device, Json, Positive, Whole, emit, progress_bar
from explorable_audit.errors import InputError
from explorable_models.descriptor import Domain, Objective, Size


def demo(folder: Path | None = None, /, *, json: Json = False) -> int:
    """Run the whole job on a rendered plate and a CT slice, into a new folder."""
    from explorable.demo import run_demo

    folder, lines = run_demo(folder)
    return emit(
        json, {"folder": str(folder), "files": sorted(f.name for f in folder.iterdir())}, lines
    )


def gui(file: Path | None = None, /, *, json: Json = False) -> int:
    """Open the napari workbench, on a session or an image."""
    if not find_spec("napari"):
        raise InputError("the workbench needs napari: install explorable with its gui extra")
    # An entry point, because the core never imports the plugin.
    entry_points(group="explorable.gui")["napari"].load()(file)
    return emit(json, {}, [])


def models(name: str | None = None, /, *, json: Json = False) -> int:
    """List the shipped models, or show one's card."""
    from explorable.models import model_record
    from explorable_models.catalogue import shipped

    if name:
        record = model_record(name, {})
        card = [f"{label}: {text}" for label, text in record.card.items()]
        return emit(
            json, record, [record.name, *card, f"SHA-256: {record.weights or 'no weights'}"]
        )
    records = [model_record(each, {}) for each in ("none", *shipped())]
    return emit(
        json, records, [f"{r.name:<12} {r.card['Purpose'].partition('. ')[0]}" for r in records]
    )


def train(
    *folders: Path,
    output: Path,
    scale: Whole = 4,
    domain: Domain = "photo",
    objective: Objective = "pd",
    size: Size = "light",
    start: str | None = None,
    fidelity_steps: Count = 2000,
    control_steps: Count = 500,
    batch: Positive = 8,
    views: Positive = 3,
    fidelity_rate: float = 0.004,
    control_rate: float = 0.007,
    vgg: Path | None = None,
    device: Device = "cpu",
    json: Json = False,
) -> int:
    """Train a model on folders of images or DICOM slices. Run the same command to resume.

    Parameters
    ----------
    folders
        Each takes an equal share of the patches.
    output
        The weight file to make. Checkpoints and sample sheets go into OUTPUT.training.
    objective
        FxSR's variant: fidelity to perception, diverse styles, or compressed input.
    size
        light is the shipped size; paper has 23 RRDB blocks and needs a GPU.
    start
        A shipped model or weight file to start from.
    fidelity_steps
        Steps that learn the most faithful image.
    control_steps
        Steps that learn z and the style map. Without them, most tools have little effect.
    views
        Reduced and rotated versions of each image to keep in memory.
    vgg
        VGG16's safetensors file. By default timm/vgg16.tv_in1k is downloaded.
    """
    from explorable import training
    from explorable_models.descriptor import Descriptor
    from explorable_models.training.loop import Progress
    from explorable_models.training.recipe import Recipe

    if not folders or not fidelity_steps + control_steps:
        raise InputError("give at least one folder of images, and at least one step")
    descriptor = Descriptor(scale=scale, size=size, domain=domain, objective=objective)
    recipe = Recipe(
        fidelity_steps,
        control_steps,
        batch,
        views=views,
        fidelity_rate=fidelity_rate,
        control_rate=control_rate,
    )
    with progress_bar("Reading") as show:

        def report(update: Progress) -> None:
            losses = ", ".join(f"{name} {value:.3g}" for name, value in update.losses.items())
            show(update.step / update.steps, update.stage)
            if update.saved and not json:
                print(f"{update.stage} {update.step}/{update.steps}: {losses}", flush=True)

        skipped = training.train(
            folders,
            output,
            descriptor,
            recipe,
            start=start,
            vgg=vgg,
            device=device,
            progress=report,
        )
    lines = [*(f"Skipped: {line}" for line in skipped), f"Wrote {output}"]
    return emit(json, {"path": str(output), "skipped": skipped}, lines)


def benchmark(
    *suites: str,
    data: Annotated[Path, Parameter(env_var="EXPLORABLE_DATA")],
    limit: Positive | None = None,
    json: Json = False,
) -> int:
    """Measure quality on the public test sets, and print Markdown tables.

    Parameters
    ----------
    suites
        Which to run; by default all. An unknown name lists them.
    data
        The folder of test data that docs/benchmarks.md describes.
    limit
        Use only this many images of each set, for a quick look.
    """
    from explorable.benchmark import markdown, run_suites

    results = {}
    for name, table in run_suites(suites, data, limit):
        results[name] = table
        if not json:
            print(f"## {name}\n\n{markdown(table)}\n", flush=True)
    return emit(json, results, [])

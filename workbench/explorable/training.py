"""Training a model on a user's images."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from explorable.camera import Camera, operator_for
from explorable.engine.ground import find_device
from explorable.evidence import read_evidence
from explorable.evidence.writing import encode_png
from explorable.models import model_record
from explorable_audit.arrays import Blobs
from explorable_audit.errors import InputError
from explorable_audit.files import StrPath, require_new, writing
from explorable_models import weightfile
from explorable_models.descriptor import Descriptor
from explorable_models.networks import build
from explorable_models.training import recipe as recipes
from explorable_models.training.loop import Progress
from explorable_models.training.sheet import sample_sheet
from explorable_models.vgg import Vgg

_HOLD_OUT = 16
"""Every sixteenth image of a folder is kept out of training, for the sample sheets."""


def train(
    folders: Sequence[StrPath],
    output: StrPath,
    descriptor: Descriptor,
    recipe: recipes.Recipe,
    *,
    start: StrPath | None = None,
    vgg: StrPath | None = None,
    device: str = "cpu",
    progress: Callable[[Progress], object] | None = None,
) -> list[str]:
    """Train, write the weights to ``output``, and return a line for each file that was skipped.

    Each folder takes an equal share of the patches. Checkpoints and sample sheets go into
    ``OUTPUT.training``; the same call resumes from there.
    """
    output = Path(output)
    require_new(output)
    torch.manual_seed(0)
    network = build(descriptor).to(find_device(device))
    if start:
        blobs: Blobs = {}
        if not model_record(start, blobs).weights:
            raise InputError("the model none has no weights to start from")
        weightfile.warm_start(network, weightfile.load(*blobs.values()))
    skipped: list[str] = []
    images = [_read_folder(Path(folder), descriptor, skipped) for folder in folders]
    groups = [[im for n, im in enumerate(group, 1) if n % _HOLD_OUT] for group in images]
    shown = [im for group in images for im in group[_HOLD_OUT - 1 :: _HOLD_OUT] or group[:1]][:5]
    backbone = _backbone(vgg) if recipe.control_steps else None
    work = output.with_name(output.name + ".training")
    _claim(work, {"descriptor": descriptor.model_dump(), "recipe": asdict(recipe)})
    cem_for = partial(operator_for, Camera.bicubic(descriptor.scale))
    for update in recipes.train(network, groups, recipe, work, cem_for, backbone):
        if update.saved:
            sheet = sample_sheet(network, shown, cem_for).permute(1, 2, 0).numpy()
            (work / f"{update.stage}-{update.step:07d}.png").write_bytes(encode_png(sheet))
        if progress:
            progress(update)
    with writing(output) as partial_file:
        weightfile.save(network, partial_file)
    return skipped


def _read_folder(folder: Path, descriptor: Descriptor, skipped: list[str]) -> list[Tensor]:
    images = []
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        try:
            evidence = read_evidence(path)
        except InputError as error:
            skipped.append(str(error))
            continue
        values = torch.from_numpy(evidence.colour.astype("f4")).permute(2, 0, 1)
        low, high = (
            (values.min(), values.max()) if descriptor.domain == "medical" else evidence.span
        )
        images.append(((values - low) / max(high - low, 1e-30)).clamp(0, 1))
    if not images:
        raise InputError(f"{folder} is not a folder with images or DICOM slices that can be read")
    return images


def _backbone(path: StrPath | None) -> Vgg:
    try:
        return Vgg.pretrained(Path(path) if path else None)
    except Exception as error:
        raise InputError(
            "the control stage needs VGG16 (timm/vgg16.tv_in1k): install explorable[train] to "
            f"download it, or give its safetensors file with --vgg ({error})"
        ) from error


def _claim(work: Path, settings: dict[str, object]) -> None:
    """Keep a run from resuming another run's checkpoints."""
    work.mkdir(exist_ok=True)
    file, text = work / "settings.json", json.dumps(settings, indent=2)
    if file.exists() and file.read_text() != text:
        raise InputError(
            f"{work} holds a run with other settings; repeat those, or choose another name"
        )
    file.write_text(text)

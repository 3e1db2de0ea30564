import hashlib
from pathlib import Path

import numpy as np
import pytest
import torch
from pydicom.data import get_testdata_file
from safetensors.torch import load_file, save_file
from scipy import ndimage

from explorable import Camera, Session, tools, train
from explorable_models import metrics, weightfile
from explorable_models.catalogue import FOLDER, shipped
from explorable_models.descriptor import Descriptor
from explorable_models.grain import grain
from explorable_models.networks import build
from explorable_models.structure import knobs_to_z, orientation
from explorable_models.training.objectives import style_weights
from explorable_models.training.recipe import Recipe
from explorable_models.vgg import Vgg
from support import photograph, reduced, save


def tensor(pixels):
    return torch.from_numpy(pixels.astype("f4")).permute(2, 0, 1)[None] / 255


def test_shipped_weights_are_pinned_carded_and_small():
    assert {file.stem for file in FOLDER.glob("*.safetensors")} == set(shipped())
    for entry in shipped().values():
        assert hashlib.sha256(entry.path.read_bytes()).hexdigest() == entry.sha256
        assert set(entry.card) == {"Purpose", "Data and terms", "Recipe", "Figures", "Limits"}
        assert f"x{weightfile.load(entry.path).descriptor.scale}" in entry.name
    assert sum(entry.path.stat().st_size for entry in shipped().values()) < 25e6


@pytest.mark.parametrize(
    ("scale", "kernel", "expected"),
    [
        (2, "bicubic", "photo-x2"),
        (3, "box", "photo-x3"),
        (4, "gaussian:0.6", "photo-x4"),
        (6, "bicubic", "photo-x8"),
        (8, "bicubic", "photo-x8"),
    ],
)
def test_the_default_model_beats_none_at_any_scale_and_kernel(scale, kernel, expected):
    truth = photograph("astronaut")[:288, 100:388]
    file = save("e.png", reduced(truth, Camera.parse(kernel, scale)))
    with Session.create(file, "c.xsr", scale=scale, kernel=kernel) as case:
        assert case.variant().step.model.name == expected
        learned, plain = (
            metrics.psnr(tensor(case.pixels(v)), tensor(truth))
            for v in ("v1", case.restart("none"))
        )
    assert learned > plain + 0.5


def test_medical_models_do_not_depend_on_the_value_range():
    from explorable import read_evidence

    slice_ = read_evidence(get_testdata_file("CT_small.dcm")).pixels[:48, :48]
    results = []
    for name, (gain, offset, dtype) in {
        "a": (1, -1000, "i2"),
        "b": (20, 500, "u2"),
        "c": (1e-3, 0, "f4"),
    }.items():
        with Session.create(
            save(f"{name}.tif", (slice_ * float(gain) + offset).astype(dtype)), f"{name}.xsr"
        ) as case:
            assert case.variant().step.model.name == "medical-x4"
            case.apply(tools.Style())
            results.append((case.pixels().astype(float) - offset) / gain)
    assert np.abs(np.diff(results, axis=0)).mean() < 1


@pytest.mark.parametrize("name", shipped())
def test_z_and_style_act_from_the_first_variant_on(evidence, name):
    with Session.create(evidence, "c.xsr", model=name, scale=int(name.split("-x")[1][0])) as case:
        for tool in (tools.Structure(strength=1), tools.Style()):
            assert case.apply(tool, parent="v1").step.figures["change in levels"] > 1


def test_the_knobs_are_the_eigen_decomposition_of_z():
    xx, yy, xy = knobs_to_z(0.9, -0.3, 25)
    values, vectors = np.linalg.eigh([[xx, xy], [xy, yy]])
    assert values == pytest.approx([-0.3, 0.9])
    assert np.degrees(np.arctan(vectors[1, 1] / vectors[0, 1])) == pytest.approx(25)
    y, x = np.indices((64, 64))
    waves = np.sin(0.4 * (x * np.cos(np.radians(25)) + y * np.sin(np.radians(25))))
    assert orientation(torch.from_numpy(waves)[None, None])[2] == pytest.approx(25, abs=1)


def test_style_weights_follow_the_papers_description():
    t = torch.tensor([0.0, 1.0])
    reconstruction, adversarial, levels = style_weights("pd", t)
    assert (reconstruction.tolist(), adversarial.tolist()) == ([1, 0], [0, 1])
    assert levels.sum(1).tolist() == pytest.approx([0, 1])
    _, adversarial, levels = style_weights("ds", t)
    assert (adversarial.tolist(), levels.argmax(1).tolist()) == ([1, 1], [0, 3])


def test_grain_is_white_and_the_same_through_any_window():
    field = grain(0, 0, 64, 64)
    assert torch.equal(field[..., 10:20, 30:50], grain(10, 30, 10, 20))
    assert float(field.std()) == pytest.approx(1, abs=0.02)
    assert max(abs(float((field * field.roll(1, axis)).mean())) for axis in (1, 2, 3)) < 0.02


def test_the_paper_size_has_its_17_million_weights_and_runs_in_a_session():
    network = build(Descriptor(size="paper", scale=2))
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(17e6, rel=0.05)
    weightfile.save(network, Path("paper.safetensors"))
    file = save("e.png", photograph("chelsea")[:8, :8])
    with Session.create(file, "c.xsr", scale=2, model="paper.safetensors") as case:
        assert case.apply(tools.Structure()).consistency.holds


@pytest.fixture
def folder():
    Path("images").mkdir()
    save("images/a.png", photograph("chelsea"))
    Path("images/slice").write_bytes(Path(get_testdata_file("CT_small.dcm")).read_bytes())
    Path("images/notes.txt").write_text("not an image")
    return "images"


def test_training_learns_and_resumes_after_an_interruption(folder, monkeypatch):
    monkeypatch.setattr("explorable_models.training.loop._CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(
        "explorable.training.sample_sheet", lambda *_: torch.zeros(3, 1, 1, dtype=torch.uint8)
    )
    arguments, seen = (
        (
            [folder],
            "m.safetensors",
            Descriptor(),
            Recipe(200, 0, batch=4, patch=16, fidelity_rate=0.008),
        ),
        [],
    )

    def stop(update):
        if update.step == 30:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(*arguments, progress=stop)
    train(*arguments, progress=lambda update: seen.append(update.step))
    assert seen == list(range(31, 201))
    truth = photograph("astronaut")[:192, 100:292]
    with Session.create(save("e.png", reduced(truth)), "c.xsr", model="m.safetensors") as case:
        learned, plain = (
            metrics.psnr(tensor(case.pixels(v)), tensor(truth))
            for v in ("v1", case.restart("none"))
        )
    assert learned > plain


@pytest.mark.parametrize("options", ["--objective ca", "--objective ds --domain medical --scale 3"])
def test_the_train_command_runs_both_stages(folder, cli, options):
    save_file({k: v.half() for k, v in Vgg().state_dict().items()}, "vgg.safetensors")
    command = (
        f"train {folder} --output m.safetensors --start photo-x4 --vgg vgg.safetensors --batch 2"
    )
    result = cli(*f"{command} --fidelity-steps 1 --control-steps 2 {options} --json".split())
    assert "notes.txt" in result["skipped"][0]
    assert Path("m.safetensors.training/control-0000002.png").exists()
    before, after = load_file(shipped()["photo-x4"].path), load_file("m.safetensors")
    for name in ("trunk.first.weight", "head.condition.weight", "head.gain.weight"):
        assert after[name].isfinite().all()
        assert not torch.equal(before[name], after[name])
    Path("m.safetensors").unlink()
    assert "other settings" in cli(*command.split(), status=2)


def test_fidelity_metrics_against_known_values():
    image = tensor(photograph("chelsea")) * 0.9
    assert metrics.psnr(image + 0.1, image) == pytest.approx(20)
    assert metrics.luma(torch.ones(1, 3, 1, 1)).item() * 255 == pytest.approx(235)
    assert metrics.ssim(image, image) == pytest.approx(1)
    assert metrics.diversity_score(torch.tensor([[[0.2, 0.6]], [[0.6, 0.2]]])) == pytest.approx(50)


def test_perceptual_distances_are_zero_for_equal_images_and_grow_with_blur():
    vgg, sharp = Vgg(), photograph("chelsea")[:64, :64]
    for layer in vgg.features:
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight, generator=torch.Generator().manual_seed(0))
    save_file({f"lin{n}": torch.ones(c) for n, c in enumerate((64, 128, 256, 512, 512))}, "heads")
    images = [tensor(ndimage.gaussian_filter(sharp, (s, s, 0))) for s in (0, 1, 4)]
    lpips = metrics.Lpips(vgg, Path("heads")).maps(images, images[0]).mean((1, 2)).tolist()
    dists = [metrics.Dists(vgg, torch.ones(1475), torch.ones(1475))(im, images[0]) for im in images]
    for same, near, far in (lpips, dists):
        assert abs(same) < 1e-4 < near < far


def test_niqe_gives_the_published_figure_for_bsd100(data):
    from explorable import read_evidence

    niqe = metrics.Niqe(data / "metrics/niqe/niqe_pris_params.npz")
    scores = [
        niqe(tensor(read_evidence(file).pixels)) for file in sorted((data / "bsd100").iterdir())
    ]
    assert np.mean(scores) == pytest.approx(3.1, abs=0.15)

"""Cameras that follow from the evidence, and what the evidence says of its making."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, special

from explorable import Camera, InputError, Session, read_evidence, replay
from explorable.camera import calibration
from explorable.camera.choosing import assess, is_free
from explorable.camera.diagnosis import diagnose
from explorable.camera.estimating import blind
from support import assert_gives_back, photograph, reduced, save


def numbers(name):
    return [float(number) for number in name.partition(":")[2].split(",")]


def noisy(image, sigma):
    noise = np.random.default_rng(0).normal(0, sigma, image.shape)
    return (image + noise).round().clip(0, 255).astype(np.uint8)


def test_a_blind_estimate_finds_the_blur_and_gives_a_better_variant():
    truth, camera = photograph("coffee")[:320, 100:500], Camera.gaussian(4, 1.1, 0.5, 60)
    file, errors = save("e.png", reduced(truth, camera)), {}
    for kernel in ("bicubic", "estimate"):
        with Session.create(file, f"{kernel}.xsr", kernel=kernel, model="none") as case:
            errors[kernel] = np.std(case.pixels() - truth.astype(float))
            assert_gives_back(case.pixels(), case)
            found = case.history.opened.camera
    assert np.allclose(numbers(found.name), [1.1, 0.5, 60], rtol=0.3)
    assert "from the image alone" in found.basis
    assert errors["estimate"] < 0.92 * errors["bicubic"]
    assert replay("estimate.xsr").ok


@pytest.mark.parametrize("kernel", ["motion:11,35", "motion:8,120", "defocus:9"])
def test_streaks_and_discs_are_found(kernel):
    save("e.png", noisy(reduced(photograph("camera"), Camera.parse(kernel, 2)), 1))
    found = blind(read_evidence("e.png").colour, 2).name
    assert found.partition(":")[0] == kernel.partition(":")[0]
    assert np.allclose(numbers(found), numbers(kernel), rtol=0.06)


@pytest.mark.parametrize("radius", [5, 9])
def test_curved_shake_gets_no_estimate_and_no_harm(cli, radius):
    psf, turns = np.zeros((25, 25)), np.linspace(0, 2, 200) ** 2
    np.add.at(
        psf, tuple(np.rint([np.sin(turns), np.cos(turns)] * np.array(radius)).astype(int) + 12), 1
    )
    camera = Camera.from_kernel(ndimage.gaussian_filter(psf, 0.8), 4)
    found = cli("camera", save("e.png", reduced(photograph("astronaut"), camera)), "--json")
    assert (found["kernel"], found["fits"]) == ("box", True)
    assert "cannot estimate" in found["basis"]
    assert "point:X,Y" in found["remarks"][0]


@pytest.mark.parametrize("sigma", [0.5, 2.2])
@pytest.mark.parametrize("marks", ["31,12,36,45", "22,31,45,28"])
def test_an_edge_gives_its_blur_in_the_coordinates_of_the_whole_frame(cli, sigma, marks):
    y, x = np.indices((60, 70)) + 0.5
    across = ((x - 33) - 0.15 * (y - 30)) / np.hypot(1, 0.15)
    save("e.png", noisy(60 + 120 * special.ndtr(across / sigma), 1))
    found = cli(
        "camera",
        "e.png",
        "--kernel",
        f"edge:{marks}",
        "--crop",
        "9,6,55,50",
        "--tolerance",
        4,
        "--json",
    )
    assert numbers(found["kernel"]) == pytest.approx([sigma], rel=0.08)
    assert marks[:5] in found["basis"]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_point_gives_a_gaussian(cli, sign):
    scene = np.full((160, 160, 1), 125.0)
    scene[81, 90] += sign * 9000
    save("e.png", noisy(reduced(scene, Camera.gaussian(4, 1.4, 0.7, 140)), 0.5))
    found = cli("camera", "e.png", "--kernel", "point:22,21", "--tolerance", 120, "--json")
    assert np.allclose(numbers(found["kernel"]), [1.4, 0.7, 140], rtol=0.06)


def test_a_crooked_spot_is_itself_the_kernel():
    spot = np.zeros((50, 50))
    spot[20:30, 20], spot[29, 20:27] = 350, 350
    spot = ndimage.gaussian_filter(spot, 0.7)
    evidence = read_evidence(save("e.png", noisy(20 + spot, 0.5)))
    psf = assess("point:20.5,27", 3, evidence, tolerance=255).camera.kernel[::-1, ::-1]
    padded = np.pad(psf, 60)
    corner = np.rint(
        ndimage.center_of_mass(padded) - 3 * np.array(ndimage.center_of_mass(spot))
    ).astype(int)
    assert (
        np.corrcoef(
            np.roll(padded, -corner, (0, 1))[:120:3, :120:3].ravel(), spot[:40, :40].ravel()
        )[0, 1]
        > 0.95
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--kernel", "edge:10,10,30,30"], "no clean, straight edge"),
        (["--kernel", "edge:10,10,11,11"], "4 pixels apart"),
        (["--kernel", "edge:10,10,300,nan"], "outside the image"),
        (["--kernel", "point:20,20"], "no spot"),
        (["--kernel", "point:20"], "point:X,Y"),
        (["--crop", "0,0,40,10"], "24 pixels"),
        (["--kernel", "bicubic", "--save", "k.png"], "negative taps"),
        (["--save", "k.bmp"], ".npy"),
    ],
)
def test_what_cannot_be_measured_is_refused(cli, arguments, cause):
    save("e.png", noisy(np.full((48, 48), 100), 3))
    assert cause in cli("camera", "e.png", *arguments, status=2)


@pytest.mark.parametrize("name", ["k.npy", "k.csv", "k.txt", "k.png"])
def test_a_saved_kernel_reads_back(cli, name):
    save("flat.png", np.full((9, 9), 77, np.uint8))
    cli("camera", "flat.png", "--kernel", "motion:3,25", "--save", name)
    saved, expected = Camera.parse(name, 4), Camera.motion(4, 3, 25)
    assert saved.offset == expected.offset
    assert np.allclose(saved.kernel, expected.kernel, atol=1e-6)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("#DIV/0!,1\n2,3\n4,5", "line 1 has '#DIV/0!'"),
        ("1,,\n,2,\n,,3", "line 1 has an empty cell"),
        ("\t\t1\n\t2\t3\n\t4\t", "line 1 has an empty cell"),
        ("# nothing\n", "no numbers"),
    ],
)
def test_a_table_with_cells_missing_is_not_read_as_another_kernel(table, cause):
    Path("k.csv").write_text(table)
    with pytest.raises(InputError, match=cause):
        Camera.parse("k.csv", 2)


def test_noise_compression_and_enlargement_are_noticed():
    clean = reduced(photograph("astronaut"), Camera.bicubic(2))
    found = diagnose(read_evidence(save("clean.png", clean)))
    assert (found.jpeg_quality, found.enlarged, found.band) == (None, None, None)
    assert diagnose(read_evidence(save("n.png", noisy(clean, 6)))).noise == pytest.approx(
        6, rel=0.15
    )
    Image.fromarray(clean).save("j.jpg", quality=65)
    Image.open("j.jpg").crop((5, 3, 250, 250)).rotate(90, expand=True).save("resaved.png")
    assert diagnose(read_evidence("resaved.png")).jpeg_quality == 65
    Image.fromarray(clean[:100, 60:160]).resize((250, 250), Image.BICUBIC).save("large.png")
    with Session.create("large.png", "c.xsr", scale=2, model="none") as case:
        assert any("enlarged" in r and "2.5 times" in r for r in case.history.opened.camera.remarks)


def test_without_a_kernel_sharp_evidence_gets_one_that_fits(cli):
    soft = reduced(photograph("astronaut")[..., :1], Camera.bicubic(2))
    assert "too sharp" not in cli(
        "new", save("soft.png", soft), "a.xsr", "--model", "none", "--scale", 2
    )
    soft[200:204, 31:35, 0] = np.indices((4, 4)).sum(0) % 2 * 253 + 1
    said = cli("new", save("sharp.png", soft), "b.xsr", "--model", "none", "--scale", 2)
    assert "too sharp for bicubic" in said
    for file, name in (("a.xsr", "bicubic"), ("b.xsr", "box")):
        with Session.open(file) as case:
            assert case.history.opened.camera.name == name
            assert "No camera was declared" in case.history.opened.camera.basis


def test_the_offers_made_for_a_kernel_that_does_not_fit_work(cli):
    save("e.png", reduced(photograph("camera")[60:220, 160:320], Camera.gaussian(4, 0.6)))
    common = ("--model", "none", "--kernel")
    said = cli("new", "e.png", "a.xsr", *common, "gaussian:1.2", status=1)
    offer, tolerance = re.search(r"--kernel (gaussian:[\d.]*\d).*--tolerance (\d+)", said).groups()
    assert 0.5 <= numbers(offer)[0] < 0.9
    assert "exactly consistent" in cli("new", "e.png", "b.xsr", *common, offer)
    cli("new", "e.png", "c.xsr", *common, "gaussian:1.2", "--tolerance", tolerance)


def test_a_camera_that_failed_gives_way_only_if_nobody_declared_it(evidence):
    frame = read_evidence(evidence)
    assert assess(None, 4, frame, failed=["bicubic"]).camera.name == "box"
    cases = [(None, "bicubic"), ("estimate", "gaussian:1"), (None, "box"), ("bicubic", "bicubic")]
    free = [is_free(kernel, Camera.parse(name, 4)) for kernel, name in cases]
    assert free == [True, True, False, False]


def test_a_tolerance_lets_a_streak_be_undone_without_its_noise():
    truth, camera = photograph("camera")[60:200, 170:330], Camera.motion(2, 9, 20)
    evidence = noisy(reduced(truth, camera), 2)
    file, blurred = save("e.png", evidence), evidence.repeat(2, 0).repeat(2, 1)
    with Session.create(file, "c.xsr", kernel=camera, model="none", tolerance=9) as case:
        assert_gives_back(case.pixels(), case)
        after, before = (np.std(image - truth.astype(float)) for image in (case.pixels(), blurred))
    assert after < 0.65 * before


@pytest.mark.parametrize(
    "pixels",
    [
        np.zeros((64, 64, 1), np.uint8),
        np.eye(40, dtype=np.uint16)[..., None] * 65535,
        np.tile(np.arange(48, dtype=np.float32)[:, None, None] * 1e-9, (1, 700, 1)),
        np.dstack([photograph("astronaut")[:32, :33], np.full((32, 33), 255, np.uint8)]),
        photograph("camera")[100:124, 200:290].astype(np.float64) * 1e30,
    ],
    ids=["blank", "line", "ramp", "alpha", "huge"],
)
def test_odd_images_get_an_estimate_that_fits_or_a_reason(pixels):
    evidence = read_evidence(save("e.tif", pixels))
    assert assess(None, 2, evidence).fits
    if pixels.any():
        assert assess("estimate", 2, evidence).fits
    else:
        with pytest.raises(InputError, match="blank"):
            assess("estimate", 2, evidence)


def test_calibration_learns_from_a_folder_of_photographs(monkeypatch):
    monkeypatch.setattr(calibration, "_EXAMPLES", (24, 3, 1))
    monkeypatch.setattr(calibration, "_STEPS", 25)
    values, wanted, _ = calibration.examples([Path(save("a.png", photograph("camera")))])
    found = calibration.fitted(values, wanted)(values, wanted[:, 0])
    assert np.corrcoef(found[:24, 0], wanted[:24, 1])[0, 1] > 0.7


def test_really_blurred_stills(data):
    # The settings that OpenCV's deconvolution sample gives, whose angles run clockwise.
    known = {
        "licenseplate_motion": "motion:22,45",
        "text_motion": "motion:31,94",
        "text_defocus": "defocus:19",
    }
    for name, kernel in known.items():
        found = blind(read_evidence(data / f"footage/{name}.jpg").colour, 2)
        assert np.allclose(numbers(found.name), numbers(kernel), rtol=0.05)

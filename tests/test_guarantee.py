"""Rule 1: what leaves the tool gives the evidence back."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorable import Camera, Session, read_evidence, tools, verify
from explorable.engine import first
from support import assert_gives_back, load, photograph, reduced, save


def exported(session, name):
    return load(session.export(name))


@pytest.mark.parametrize("scale", range(2, 9))
@pytest.mark.parametrize("model", [None, "none"])
def test_exports_of_saturated_text_give_the_evidence_back(scale, model):
    page = np.where(photograph("text")[: 20 * scale, : 30 * scale] > 100, 255, 0).astype(np.uint8)
    file = save("text.png", reduced(page, Camera.bicubic(scale)))
    with Session.create(file, "case.xsr", scale=scale, model=model) as case:
        assert_gives_back(exported(case, "first.png"), case)
        case.apply(tools.Imprint(region=(0, 2, 28, 12), text="W8M", contrast="keep"))
        assert_gives_back(exported(case, "imprint.tif"), case)
        assert np.abs(case.pixels("v2").astype(int) - case.pixels("v1")).max() > 30


@given(
    st.tuples(st.integers(1, 14), st.integers(1, 14), st.integers(1, 4)),
    st.integers(2, 8),
    st.sampled_from(["bicubic", "box", "gaussian:0.6", [[1, 0, 0], [2, 5, 0], [0, 3, 1]]]),
    st.sampled_from(["u1", "u2", "i2", "i4", "f4", "f8"]),
    st.sampled_from([None, "none"]),
)
def test_any_size_scale_kernel_and_depth(shape, scale, kernel, dtype, model):
    camera = (
        Camera.parse(kernel, scale)
        if isinstance(kernel, str)
        else Camera.from_kernel(kernel, scale)
    )
    truth = photograph("astronaut")[100 : 100 + shape[0] * scale, 200 : 200 + shape[1] * scale]
    truth = np.dstack([truth, truth[..., :1]])[..., : shape[2]].astype(float)
    gain, offset = {
        "u1": (1, 0),
        "u2": (257, 0),
        "i2": (12, -1024),
        "i4": (1e5, -7),
        "f4": (1e-4, 3),
    }.get(dtype, (1e9, 0))
    with tempfile.TemporaryDirectory() as folder:
        file = save(f"{folder}/e.tif", reduced((truth * gain + offset).astype(dtype), camera))
        with Session.create(file, f"{folder}/c.xsr", kernel=camera, model=model) as case:
            case.apply(tools.Imprint(text="H", search=0))
            case.apply(tools.Variance(amount=2))
            for variant in case.variants:
                assert_gives_back(case.pixels(variant), case)
            assert np.array_equal(
                read_evidence(case.export(f"{folder}/o.tif")).pixels, case.pixels()
            )
        assert verify(f"{folder}/c.xsr").ok


@pytest.mark.parametrize("value", [0, 77, 255])
def test_a_blank_image_stays_blank(value):
    with Session.create(save("flat.png", np.full((9, 9), value, np.uint8)), "c.xsr") as case:
        assert np.abs(case.pixels().astype(int) - value).max() == 0
        assert_gives_back(case.pixels(), case)


@pytest.mark.parametrize("model", [None, "none"])
def test_tiles_leave_no_seams(evidence, monkeypatch, model):
    with Session.create(evidence, "whole.xsr", model=model, scale=2) as whole:
        expected = whole.pixels()
    monkeypatch.setattr(first, "_TILE", 80)
    with Session.create(evidence, "tiled.xsr", model=model, scale=2) as tiled:
        assert_gives_back(tiled.pixels(), tiled)
        assert np.abs(tiled.pixels().astype(int) - expected).max() <= 2


def test_impossible_evidence_is_never_called_consistent(cli):
    save("board.png", (np.indices((12, 12)).sum(0) % 2 * 255).astype(np.uint8))
    said = cli("new", "board.png", "c.xsr", "--kernel", "gaussian:0.6", status=1)
    assert "NOT consistent: 144 of 144 samples" in said
    assert "narrower --kernel" in said
    cli("export", "c.xsr", "out.png", status=1)
    assert b"NOT consistent" in Path("out.png").read_bytes()
    assert not cli("verify", "c.xsr", "--json", status=1)["ok"]
    cli("report", "c.xsr", "r.html", status=1)
    assert "FAILED VERIFICATION" in Path("r.html").read_text()
    assert "exactly consistent" in cli("new", "board.png", "box.xsr", "--kernel", "box")


def test_a_tolerance_removes_noise_and_is_declared_everywhere(cli):
    truth = photograph("astronaut")[20:212, 130:322]
    noisy = reduced(truth) + np.random.default_rng(0).normal(0, 5, (48, 48, 3))
    save("noisy.png", noisy.round().clip(0, 255).astype(np.uint8))
    cli("new", "noisy.png", "exact.xsr")
    said = [
        cli("new", "noisy.png", "c.xsr", "--tolerance", 12),
        cli("info", "c.xsr"),
        cli("verify", "c.xsr"),
        cli("export", "c.xsr", "out.png"),
        Path("out.png").read_bytes().decode("latin-1"),
    ]
    cli("report", "c.xsr", "r.html")
    for words in (*said, Path("r.html").read_text()):
        assert "tolerance of 12" in words
        assert "exactly consistent" not in words
    with Session.open("c.xsr") as case, Session.open("exact.xsr") as exact:
        assert_gives_back(case.pixels(), case)
        errors = [np.std(session.pixels() - truth.astype(float)) for session in (case, exact)]
        assert errors[0] < 0.95 * errors[1]


def test_real_plates_slices_and_shake_kernels(data):
    files = [
        data / "plates/eu_003.png",
        data / "medical/ct_series/IM3",
        data / "footage/text_defocus.jpg",
    ]
    for number, file in enumerate(files):
        with Session.create(file, f"{number}.xsr", crop=(10, 10, 90, 60)) as case:
            case.apply(tools.Imprint(region=(20, 20, 40, 12), text="AB 123", contrast="keep"))
            assert_gives_back(exported(case, f"{number}.tif"), case)
    camera = Camera.parse(data / "kernels/shake_2.npy", 4)
    file = save("shaken.png", reduced(photograph("camera")[60:220, 160:320], camera))
    with Session.create(file, "shaken.xsr", kernel=camera) as case:
        case.apply(tools.Imprint(region=(5, 5, 25, 10), text="AB", contrast="keep"))
        assert_gives_back(case.pixels(), case)


def test_box_fits_even_where_equal_pixels_round_together():
    noise = np.random.default_rng(0).integers(0, 256, (1, 600, 2), "u1")
    with Session.create(save("in.png", noise), "c.xsr", kernel="box", model="none") as case:
        assert_gives_back(case.pixels(), case)

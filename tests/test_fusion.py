from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from skimage import transform

import explorable
from explorable import Camera, Session, tools
from explorable.evidence import read_stack
from support import assert_gives_back, downsample, photograph, save

SCENE = photograph("astronaut")[40:200, 150:310]
BOX = Camera.box(4)
SHIFTS = [(0, 0), *np.random.default_rng(0).integers(-7, 8, (11, 2)).tolist()]


def stills(frames):
    Path("stills").mkdir()
    for number, frame in enumerate(frames):
        save(f"stills/{number}.{'tif' if frame.dtype.kind == 'f' else 'png'}", frame)
    return "stills"


def filmed(scene=SCENE, camera=BOX, noise=1.0, change=lambda view, number: view, shifts=SHIFTS):
    """Frames of the middle 128 pixels, shifted by whole pixels of the scene."""
    random, frames = np.random.default_rng(1), []
    for number, (y, x) in enumerate(shifts):
        view = change(scene.copy(), number)[16 + y : 144 + y, 16 + x : 144 + x]
        small = downsample(view, camera)
        small += random.normal(0, noise, small.shape)
        if scene.dtype.kind != "f":
            small = small.round().clip(0, np.iinfo(scene.dtype).max)
        frames.append(small.astype(scene.dtype))
    return frames


def gain(source, truth, name="c", place=np.s_[8:-8, 8:-8], frames="0-11", **options):
    """In dB over the reference frame alone. The fused session is left in c.xsr."""
    errors = []
    for file, wanted in ((f"{name}1.xsr", 0), (f"{name}.xsr", frames)):
        with Session.create(source, file, frames=wanted, **options) as case:
            assert_gives_back(case.pixels(), case)
            errors.append(np.square(case.pixels() - truth.astype(float))[place].mean())
    return 10 * np.log10(errors[0] / errors[1])


def middle(scene):
    return scene[16:144, 16:144]


def test_a_fast_region_is_tracked_under_perspective_and_changing_light():
    scene, frames, motions = photograph("astronaut")[..., 1].astype(float), [], []
    for n in range(8):
        motions.append(
            np.array([[1 - n / 40, n / 90, 9.3 * n], [-n / 70, 1, 2.7 * n], [n / 9e3, 0, 1]])
        )
        # scikit-image counts from the middle of the first pixel.
        fine = np.array([[2, 0, -0.5], [0, 2, -0.5], [0, 0, 1]])
        warp = transform.ProjectiveTransform(fine @ motions[-1] @ np.linalg.inv(fine))
        sharp = transform.warp(scene, warp.inverse, order=3)[:256, :, None]
        frames.append((downsample(sharp, Camera.box(2)) * (1 - n / 20) + n).round().astype("u1"))
    stack = read_stack(stills(frames), frames="3,0-7", crop="112,42,44,36")
    assert [frame.frame for frame in stack.frames] == [3, 0, 1, 2, 4, 5, 6, 7]
    corners = np.array([[0, 0], [44, 0], [44, 36], [0, 36]])
    for frame in stack.frames[1:]:
        true = transform.ProjectiveTransform(motions[frame.frame] @ np.linalg.inv(motions[3]))
        found = transform.ProjectiveTransform(np.reshape(frame.warp, (3, 3)))(corners)
        assert np.abs(found + frame.origin - true(corners + np.array([112, 42]))).max() < 0.25
        left, top = frame.origin
        assert np.array_equal(frame.pixels, frames[frame.frame][top : top + 36, left : left + 44])


def test_frames_that_do_not_register_are_left_out_and_tracking_goes_on():
    frames = filmed()[:7]
    frames[2], frames[3] = filmed(photograph("chelsea")[50:, 100:])[0], np.zeros_like(frames[0])
    frames[4] = frames[4][..., :1]
    stack = read_stack(stills(frames), frames="0-6")
    assert [frame.frame for frame in stack.frames] == [0, 1, 5, 6]
    assert ["not register" in out.reason for out in stack.left_out] == [True, True, False]


@pytest.mark.parametrize("crop", ["0,0,30,30", "3,3,1,1", "0,5,30,2"])
def test_a_region_without_detail_gives_the_reference_frame_alone(crop):
    frames = np.random.default_rng(0).integers(100, 104, (4, 32, 32, 1), np.uint8)
    with Session.create(stills(frames), "c.xsr", frames="0-3", crop=crop, model="none") as case:
        assert len(case.history.opened.evidence.left_out) == 3
        assert "nothing is fused" in case.history.opened.evidence.warnings[0]


@pytest.mark.parametrize(
    ("model", "kernel"), [("none", "box"), ("photo-x4", "box"), ("none", "bicubic")]
)
def test_twelve_aliased_frames_gain_two_decibels_even_under_the_default_camera(model, kernel):
    assert gain(stills(filmed()), middle(SCENE), model=model, kernel=kernel) > 2
    with Session.open("c.xsr", read_only=True) as case:
        assert ("more aliasing" in case.variant().step.remarks[-1]) == (kernel == "bicubic")


@pytest.mark.parametrize(
    ("dtype", "unit", "camera"),
    [
        ("u2", 200, Camera.from_kernel(np.tril(np.ones((4, 4)))[:, [0, 1, 2, 3, 3]], 4)),
        ("f4", 1e-3, Camera.box(2)),
        ("u1", 0.7, Camera.gaussian(4, 0.3)),
    ],
)
def test_any_depth_and_camera_is_fused(dtype, unit, camera):
    scene = ((SCENE[..., 1:2] + 40.0) * unit).astype(dtype)
    source = stills(filmed(scene, camera, noise=0.3 * unit))
    assert gain(source, middle(scene), model="none", kernel=camera) > 2


def test_frames_are_fused_under_a_camera_without_taps():
    source = stills(filmed(SCENE[..., 1:2] // 2 + 60, Camera.lanczos(4))[:4])
    with Session.create(source, "c.xsr", frames="0-3", kernel="kspace", model="none") as case:
        assert case.variant().consistency.holds
        assert max(case.variant().step.figures.values()) < 4


def test_the_misfit_to_each_frame_is_that_of_the_stored_variant(cli):
    frames = filmed(SCENE[..., 1:2])
    frames[5] = filmed(SCENE[..., 1:2], noise=6)[5]
    options = "--frames", "0-11", "--kernel", "box", "--model", "none", "--json"
    figures = cli("new", stills(frames), "c.xsr", *options)["figures"]
    assert list(figures) == [f"misfit to frame {n}" for n in range(1, 12)]
    with Session.open("c.xsr", read_only=True) as case:
        variant = case.pixels()
    for number, (y, x) in list(enumerate(SHIFTS))[1:]:
        predicted = downsample(np.roll(variant, (-y, -x), (0, 1)), BOX)
        expected = (predicted - frames[number])[2:-2, 2:-2].std()
        assert figures[f"misfit to frame {number}"] == pytest.approx(expected, rel=0.25)


def test_what_only_other_frames_show_stays_out_of_the_variant():
    stripes = (128 + 90 * np.sin(np.arange(40) * 1.1))[:, None].astype("u1")

    def change(view, number):
        view[60:100, 60:100] = stripes if number else 60
        return view

    source = stills(filmed(SCENE[..., 1:2], change=change))
    assert gain(source, middle(change(SCENE[..., 1:2].copy(), 0)), model="none", kernel="box") > 1.5
    with Session.open("c.xsr", read_only=True) as case:
        assert case.pixels()[52:76, 52:76].std() < 2.5
        assert "disregarded" in case.variant().step.remarks[1]


@pytest.mark.parametrize("frames", ["0-11", "11-0"])
def test_a_faint_change_keeps_the_form_that_the_reference_frame_shows(frames):
    def change(view, number):
        view[50:110, 50:110] = 100
        view[70:90, 76:82] += 10 * np.uint8(number > 3 if frames == "0-11" else number < 8)
        return view

    source = stills(filmed(SCENE[..., 1:2], noise=3, change=change))
    options = {"frames": frames, "model": "none", "kernel": "box", "tolerance": 9}
    with Session.create(source, "c.xsr", **options) as case:
        assert case.pixels()[54:74, 60:66].mean() < 102.5


def test_tiles_are_fused_as_well_as_the_whole_and_leave_no_seam(monkeypatch):
    scene = SCENE[..., 1:2]
    source, options = stills(filmed(scene)), {"model": "none", "kernel": "box"}
    whole = gain(source, middle(scene), "whole", np.s_[56:72], **options)
    monkeypatch.setattr("explorable.engine.first._TILE", 64)
    monkeypatch.setattr("explorable.engine.first.CONTEXT", 6)
    assert gain(source, middle(scene), "tiled", np.s_[56:72], **options) > whole - 0.3 > 2


def test_a_blurred_reference_and_a_noisy_one_are_pointed_out():
    def change(view, number):
        return view if number != 1 else ndimage.gaussian_filter(view, (4, 4, 0))

    source = stills(filmed(SCENE[..., 1:2], noise=4, change=change))
    for name, frames, advice in (("a", "1,0-11", "another frame"), ("b", "0-11", "--tolerance")):
        with Session.create(source, name, frames=frames, model="none", kernel="box") as case:
            assert advice in case.variant().step.remarks[-1]


def test_fused_detail_survives_an_edit_and_the_session_replays():
    with Session.create(stills(filmed()[:5]), "c.xsr", frames="0-4", kernel="box") as case:
        fused = case.pixels().astype(int)
        edited = case.pixels(case.apply(tools.Brightness(region=(4, 4, 20, 20), amount=0.01)))
        assert 0 < np.abs(edited - fused).mean() < 0.5
        assert not case.verify().problems
    assert [step.identical for step in explorable.replay("c.xsr").steps] == [True, True]

"""Each tool does what it says, on a real photograph, from the default first variant."""

import shutil

import numpy as np
import pytest
import torch
from scipy import ndimage, stats

from explorable import Camera, InputError, Session, tools
from explorable.engine import edit
from explorable.samples import RIVALS, SCALE, TEXT_REGION, TRUE_TEXT, plate_evidence
from explorable_models.structure import orientation
from support import downsample, photograph, reduced, save

TRUTH = photograph("chelsea")[20:276, 60:380]
REGION = (28, 3, 22, 16)
"""Fur on the forehead."""
INSIDE = np.s_[16:72, 116:196]


@pytest.fixture(scope="module")
def sessions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("effects")
    for model in ("photo-x4", "none"):
        Session.create(
            save(folder / "cat.png", reduced(TRUTH)), folder / model, model=model
        ).close()
    return folder


@pytest.fixture(params=["photo-x4", "none"])
def cat(request, sessions):
    with Session.open(shutil.copy(sessions / request.param, "cat.xsr")) as case:
        yield case


learned_only = pytest.mark.parametrize("cat", ["photo-x4"], indirect=True)


def grey(case, tool=None):
    """The first variant, or what ``tool`` makes of it."""
    return case.pixels(case.apply(tool, parent="v1") if tool else "v1").mean(2)


def local_variance(image):
    return (ndimage.uniform_filter(image**2, 6) - ndimage.uniform_filter(image, 6) ** 2)[
        INSIDE
    ].mean()


def detail(image):
    return (image - ndimage.gaussian_filter(image, 2))[INSIDE]


def gradients(image):
    return orientation(torch.from_numpy(image[INSIDE])[None, None])


def test_variance_moves_about_as_far_as_asked(cat):
    before = local_variance(grey(cat))
    assert local_variance(
        grey(cat, tools.Variance(region=REGION, amount=1))
    ) / before == pytest.approx(2, abs=0.4)
    lowered = cat.apply(tools.Variance(region=REGION, amount=-0.5))
    assert local_variance(cat.pixels(lowered).mean(2)) / before == pytest.approx(1, abs=0.2)


def test_magnitude_strengthens_the_patterns_that_are_there(cat):
    before, after = (
        detail(grey(cat, tool)) for tool in (None, tools.Magnitude(region=REGION, amount=3))
    )
    assert after.std() > 1.1 * before.std()
    assert stats.pearsonr(before.ravel(), after.ravel())[0] > 0.7


@learned_only
def test_the_knob_turns_the_gradients(cat):
    errors = []
    for direction in range(0, 180, 30):
        tool = tools.Structure(region=REGION, strength=1, cross_strength=-1, direction=direction)
        errors.append(abs((gradients(grey(cat, tool) - grey(cat))[2] - direction + 90) % 180 - 90))
    assert np.mean(errors) < 15
    assert max(errors) < 30


@learned_only
def test_knobs_raise_strength_and_add_to_earlier_edits(cat):
    images = [grey(cat, tools.Structure(region=REGION, strength=s)) for s in (0, 0.5, 1)]
    energies = [sum(gradients(image)[:2]) for image in images]
    assert energies[0] < energies[1] < energies[2]
    twice = cat.apply(tools.Structure(region=REGION, strength=0.5), parent="v3")
    assert np.abs(cat.pixels(twice).mean(2) - images[2]).mean() < 0.3


@learned_only
def test_style_adds_texture_to_the_painted_area_alone(cat):
    painted = np.hypot(*(np.indices((64, 80)) - np.array([11, 39])[:, None, None])) < 9
    change = grey(cat, tools.Style(mask=painted)) - grey(cat)
    fine = np.kron(painted, np.ones((4, 4), bool))
    assert not change[~fine].any()
    assert change[fine].std() > 2


@learned_only
def test_style_follows_a_gradient_and_a_depth_map(cat):
    depth = np.tile(np.linspace(4000, 900, 20).astype(np.uint16), (16, 1))
    for tool, expected in (
        (tools.Style(gradient=0), np.linspace(0, 1, 80)),
        (tools.Style(map=depth, start_value=0.2), np.linspace(1, 0.2, 80)),
    ):
        style = cat.store.array(cat.apply(tool).state.style).read()
        assert np.abs(style[..., 0] - expected).max() < 0.03


def test_a_scribble_shows_in_its_colour(cat):
    variant = cat.apply(tools.Scribble(points="30,10 48,10", colour=(255, 0, 0)))
    change = (cat.pixels(variant).astype(int) - cat.pixels("v1"))[39:41, 124:188].mean((0, 1))
    assert change[0] > 35
    assert change[1:].max() < -35


@pytest.mark.parametrize("amount", [0.3, -0.3])
def test_a_stroke_gets_lighter_or_darker(cat, amount):
    tool = tools.Brightness(points="40,4 40,18", shape="line", amount=amount)
    after, before = (grey(cat, t)[20:68, 159:161] for t in (tool, None))
    assert ((after / before).mean() - 1) / amount > 0.5


def test_smoothing_lowers_total_variation(cat):
    def variation(image):
        return sum(np.abs(np.diff(image, axis=axis))[INSIDE].mean() for axis in (0, 1))

    assert variation(grey(cat, tools.Smooth(region=REGION))) < 0.98 * variation(grey(cat))
    rough = cat.apply(tools.Variance(region=REGION, amount=2), parent="v1")
    smoothed = cat.apply(tools.Smooth(region=REGION))
    assert variation(cat.pixels(smoothed).mean(2)) < 0.7 * variation(cat.pixels(rough).mean(2))


def test_imprinting_the_truth_finds_its_place_and_restores_it(cat):
    tool = tools.Imprint(
        region=(29, 2.4, 22, 16), source=TRUTH, source_region=[4 * n for n in REGION]
    )
    before, after = (np.std((grey(cat, t) - TRUTH.mean(2))[20:70, 120:196]) for t in (None, tool))
    figures = cat.variant().step.figures
    assert [figures[n] for n in ("x", "y", "width", "height")] == pytest.approx(REGION, abs=0.2)
    assert after < 0.6 * before


def test_imprint_rotates_and_leaves_the_transparent_colour_out(cat):
    bar = np.zeros((32, 32, 3), np.uint8) + np.uint8([0, 255, 0])
    bar[15:17] = 255
    tool = tools.Imprint(
        region=(36, 6, 8, 8),
        source=bar,
        transparent="0,255,0",
        rotate=90,
        contrast="keep",
        search=0,
    )
    change = cat.pixels(cat.apply(tool)).astype(int) - cat.pixels("v1")
    assert change[28:52, 159:161].min(2).mean() > 30
    assert np.abs(change[39:41, 145:151]).mean() < 12


def test_a_wrong_text_is_consistent_too_and_only_its_misfit_tells():
    with Session.create(save("plate.png", plate_evidence()), "c.xsr", scale=SCALE) as case:
        true, close, wrong = (
            case.apply(tools.Imprint(region=TEXT_REGION, text=text), parent="v1")
            for text in (TRUE_TEXT, *RIVALS)
        )
    assert all(variant.consistency.holds for variant in (true, close, wrong))
    assert true.misfit.content == pytest.approx(2, abs=0.7)
    assert 3 * true.misfit.content < close.misfit.content < wrong.misfit.content
    assert true.misfit.noise == pytest.approx(2, abs=1.5)


def test_the_misfit_is_taken_after_gain_and_offset_and_before_projection(cat):
    content = np.roll(TRUTH, 5, 1) // 2 + 30
    variant = cat.apply(tools.Import(source=content))
    seen, evidence = downsample(content, Camera.bicubic(4)), cat.evidence().astype(float)
    seen, centred = (image - image.mean((0, 1)) for image in (seen, evidence))
    residual = centred - seen * (seen * centred).sum() / (seen**2).sum()
    assert variant.misfit.content == pytest.approx(np.sqrt(np.mean(residual**2)), rel=0.02)


@learned_only
def test_shift_moves_the_detail(cat):
    sharp = cat.variant()
    moved = cat.apply(tools.Shift(region=REGION, x=0.5))
    before, after = (cat.map("unmeasured", variant).mean(2) for variant in (sharp, moved))
    agreement = [(np.roll(before, lag, 1) * after)[INSIDE].sum() for lag in range(-4, 5)]
    assert np.argmax(agreement) - 4 == 2
    assert moved.misfit.content > 2


@pytest.mark.parametrize("keep_variance", [False, True])
def test_patches_bring_the_region_closer_to_the_source(cat, keep_variance):
    source = (128 + 40 * np.sin(1.1 * np.indices((40, 40, 1)).sum(0))).astype(np.uint8)

    def distance(image):
        def rows(image):
            patches = np.lib.stride_tricks.sliding_window_view(image, (6, 6)).reshape(-1, 36)
            patches = torch.from_numpy(patches - patches.mean(1, keepdims=True))
            return torch.nn.functional.normalize(patches) if keep_variance else patches

        return torch.cdist(rows(image[INSIDE]), rows(source.mean(2))).amin(1).mean()

    rough = cat.variant()
    rebuilt = cat.apply(tools.Patches(region=REGION, source=source, keep_variance=keep_variance))
    before, after = (cat.pixels(variant).mean(2) for variant in (rough, rebuilt))
    assert distance(after) < (0.95 if keep_variance else 0.9) * distance(before)
    if keep_variance:
        assert local_variance(after) == pytest.approx(local_variance(before), rel=0.3)


def test_histogram_imitates_the_source(cat):
    source = np.uint8([[90] * 8, [150] * 8])

    def distance(image):
        return stats.wasserstein_distance(image[INSIDE].ravel() - image[INSIDE].mean(), [-30, 30])

    assert distance(grey(cat, tools.Histogram(region=REGION, source=source))) < 0.7 * distance(
        grey(cat)
    )


@pytest.mark.parametrize(("direction", "period"), [(0, 1.25), (90, 1.75)])
def test_the_period_is_the_one_asked_for_and_is_found_again(cat, direction, period):
    tool = tools.Periodicity(region=REGION, directions=direction, periods=period)
    added = (grey(cat, tool) - grey(cat))[INSIDE]
    lines = added if direction == 0 else added.T
    power = (np.abs(np.fft.rfft(lines, 560)) ** 2).mean(0)
    assert 560 / power.argmax() / 4 == pytest.approx(period, rel=0.08)
    again = cat.apply(tools.Periodicity(region=REGION, directions=direction))
    assert again.step.figures["period 1"] == pytest.approx(period, rel=0.1)


def test_alternatives_differ_and_near_ones_differ_less(cat):
    spreads = []
    for near in (False, True):
        step = cat.apply(tools.Alternatives(region=REGION, count=3, near=near), parent="v1").step
        images = [cat.pixels(made.id) for made in step.variants]
        assert np.allclose(cat.map("spread"), np.std(images, 0, ddof=1), atol=1e-4)
        spreads.append(cat.map("spread")[INSIDE].mean())
    assert spreads[0] > 1.5 * spreads[1] > 1


def test_adopt_takes_the_region_and_inherits_the_misfit(cat):
    sharp = cat.apply(tools.Import(source=TRUTH))
    difference = grey(cat, tools.Adopt(region=REGION, variant=sharp.id)) - cat.pixels(sharp).mean(2)
    assert np.abs(difference[INSIDE]).mean() < 0.3 < 2 < np.abs(difference[120:]).mean()
    assert cat.history.brought_in(cat.variant()) == [sharp]


def test_the_unmeasured_map_is_what_the_camera_cannot_see(cat):
    unmeasured = cat.map("unmeasured")
    assert np.abs(downsample(unmeasured, Camera.bicubic(4))).max() < 1e-3
    assert abs(stats.pearsonr(unmeasured.ravel(), (cat.pixels() - unmeasured).ravel())[0]) < 1e-4
    assert unmeasured.std() > 0.3


def test_a_tool_without_room_says_so(cli):
    save("white.png", np.full((20, 20), 255, np.uint8))
    cli("new", "white.png", "c.xsr")
    assert "no room" in cli("apply", "c.xsr", "scribble", "--region", "0,0,20,20", "--colour", 0)
    assert "no room" in cli("apply", "c.xsr", "variance", "--region", "5,5,8,8")


def test_rectangle_polygon_and_masks_select_the_same_pixels(cat):
    mask = np.zeros((64, 80), np.uint8)
    mask[3:19, 28:50] = 1
    places = [
        {"region": REGION},
        {"mask": mask},
        {"mask": save("fine.png", np.kron(mask * 255, np.ones((4, 4), np.uint8)))},
        {"mask": np.dstack([mask * 0, mask * 255])},
    ]
    first, *others = (grey(cat, tools.Magnitude(**place)) for place in places)
    assert all(np.array_equal(first, other) for other in others)
    outlined = grey(cat, tools.Magnitude(polygon="28,3 50,3 50,19 28,19"))
    assert np.abs(outlined - first)[INSIDE].mean() < 0.1 < np.abs(grey(cat) - first)[INSIDE].mean()


def test_coordinates_count_from_the_frame_in_a_crop():
    with Session.create(save("e.png", reduced(TRUTH)), "c.xsr", crop=(30, 20, 40, 30)) as case:
        change = np.abs(
            grey(case, tools.Scribble(points="50,30", width=1, colour=255)) - grey(case)
        )
        assert np.unravel_index(change.argmax(), change.shape) == pytest.approx((39.5, 79.5), abs=2)
        with pytest.raises(InputError, match="x 30 to 70 and y 20 to 50"):
            case.apply(tools.Variance(region=(0, 0, 10, 10)))


@learned_only
def test_a_large_region_is_edited_in_tiles_without_seams(cat, monkeypatch):
    whole = grey(cat, tools.Structure())
    monkeypatch.setattr(edit, "_TILE", 128)
    tiled = grey(cat, tools.Structure())
    assert cat.variant().consistency.holds
    assert np.abs(tiled - whole).mean() < 0.1 * np.abs(whole - grey(cat)).mean()


@pytest.mark.parametrize(
    ("tool", "parameters", "cause"),
    [
        (tools.Imprint, {}, "either a text"),
        (tools.Imprint, {"text": "日本"}, "has no '日'"),
        (tools.Imprint, {"text": " "}, "blank"),
        (tools.Imprint, {"text": "A", "typeface": "arial"}, "not a font file"),
        (tools.Variance, {"amount": float("nan")}, "amount"),
        (tools.Variance, {"region": "1,5,2,5,3,4"}, "four numbers"),
        (tools.Variance, {"region": (0, 0, -1, 4)}, "above zero"),
        (tools.Variance, {"polygon": "1,2 3"}, "odd count"),
        (tools.Variance, {"ammount": 1}, "ammount"),
        (tools.Scribble, {"shape": "ellipse", "points": "1,1"}, "two points"),
    ],
)
def test_bad_parameters_name_their_cause(tool, parameters, cause):
    with pytest.raises(InputError, match=cause):
        tool(**parameters)

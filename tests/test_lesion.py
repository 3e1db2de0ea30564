"""The lesion test, on slices whose truth is known."""

import numpy as np
import pytest

from explorable import Camera, InputError, Session, replay
from explorable.benchmark import lesion_trials, lesions
from explorable.benchmark.bench import Bench
from explorable.verdicts.medical import Lesion
from explorable.verdicts.medical.detection import Site
from lesion_support import as_slice, disc, recorded, tissue, write_ct
from support import assert_gives_back, save

AT = (30.3, 27.6)
CLEAN = tissue(0)
FOUND = {"present": "not excluded", "absent": "excluded"}
EXCLUDED = {"present": "excluded", "absent": "not excluded"}
OPEN = {"present": "inconclusive", "absent": "inconclusive"}


def ask(file, session=None, **parameters):
    with Session.create(file, "case.xsr", model="none", **(session or {})) as case:
        return case.test(Lesion(**{"at": AT, "diameter_mm": 6} | parameters)).finding


def verdicts_in(result):
    return {rival["text"]: rival["verdict"] for rival in result["candidates"]}


def verdicts(finding):
    return {rival.text: rival.verdict for rival in finding.candidates}


def test_the_command_finds_a_lesion_and_shows_both_propositions(cli):
    write_ct("ct.dcm", recorded(CLEAN + 150 * disc(CLEAN, AT, 6)))
    cli("new", "ct.dcm", "case.xsr", "--model", "none")
    flags = ("--at", "30,28", "--diameter-mm", 6, "--contrast", 150, "--json")
    result = cli("test", "case.xsr", "lesion", *flags)
    assert verdicts_in(result) == FOUND
    assert [rival["text"] for rival in result["ranking"]] == ["present", "absent"]
    assert result["figures"]["contrast that fits best"] == pytest.approx(150, rel=0.3)
    assert "HU" in result["answer"]
    assert not result["blind"]
    (curve,) = map(dict, result["curves"].values())
    assert curve[1.5] > 2 * curve[3] > 2 * curve[9]
    assert curve[6] == result["figures"]["detectable contrast"]
    with Session.open("case.xsr") as case:
        present, absent = (case.variant(result["variants"][text]) for text in FOUND)
        for variant in (present, absent):
            assert_gives_back(case.pixels(variant), case)
        assert absent.misfit.content > 2 * present.misfit.content
    assert all(step.identical for step in replay("case.xsr").steps)


@pytest.mark.parametrize(
    ("truth", "asked", "expected", "reason"),
    [
        (0, 200, EXCLUDED, None),
        (0, -200, EXCLUDED, None),
        (-150, -150, FOUND, None),
        (900, 100, FOUND, None),
        (0, 5, OPEN, "too little information"),
        (5, 5, OPEN, "too little information"),
        (120, 1500, OPEN, "the model does not fit"),
    ],
)
def test_the_three_verdicts(truth, asked, expected, reason):
    finding = ask(write_ct("ct.dcm", recorded(CLEAN + truth * disc(CLEAN, AT, 6))), contrast=asked)
    assert (verdicts(finding), finding.inconclusive) == (expected, reason)


@pytest.mark.parametrize("slope", [0.25, -2])
def test_units_spacing_and_crop_are_the_files(slope):
    spacing = (1.2, 3)
    file = write_ct("ct.dcm", recorded(CLEAN + 150 * disc(CLEAN, AT, 8, spacing)), spacing, slope)
    finding = ask(file, {"crop": "8,5,45,48"}, diameter_mm=8, contrast=150)
    assert verdicts(finding) == FOUND
    assert finding.figures["contrast that fits best"] == pytest.approx(150, rel=0.25)


def test_the_lesion_goes_through_the_sessions_camera():
    camera = Camera.gaussian(4, 1.2)
    file = write_ct("ct.dcm", recorded(CLEAN + 400 * disc(CLEAN, AT, 4), camera))
    finding = ask(file, {"kernel": camera, "tolerance": 1}, diameter_mm=4, contrast=400)
    assert verdicts(finding) == FOUND
    assert finding.figures["contrast that fits best"] == pytest.approx(400, rel=0.4)


def test_with_no_camera_declared_a_lesion_that_a_scanner_blurred_is_not_excluded():
    spacing, clean = (0.4, 0.4), tissue(2, side=96)
    blurred = recorded(clean + 300 * disc(clean, (50, 48), 1.5, spacing), Camera.gaussian(4, 1.6))
    file = write_ct("ct.dcm", blurred, spacing)
    lesion = Lesion(at=(50, 48), diameter_mm=1.5, contrast=300)
    with (
        Session.create(file, "default.xsr", model="none") as default,
        Session.create(file, "wrong.xsr", model="none", kernel="bicubic") as wrong,
    ):
        assert verdicts(default.test(lesion).finding) == FOUND
        assert verdicts(wrong.test(lesion).finding) != FOUND
        assert (
            verdicts(default.test(lesion.model_copy(update={"at": (70, 70)})).finding) == EXCLUDED
        )


def test_an_oval_lesion_of_many_pixels_is_found_at_twice_the_detectable_contrast():
    y, x = np.indices(CLEAN.shape) / 4
    clean = Site(as_slice(recorded(CLEAN)), (60, 56), 18, 1)
    for turn in np.exp(1j * np.arange(6)):
        places = (x - 30.5 + 1j * (y - 27.5)) * turn
        oval = np.hypot(places.real / 1.22, places.imag * 1.22) < 4.05
        contrast = 2 * clean.detectable
        site = Site(as_slice(recorded(CLEAN + contrast * oval)), (60, 56), 18, 1)
        assert site.weigh(contrast).absent == "excluded"


def test_a_picture_needs_its_pixel_size(cli):
    save("ct.png", (recorded(CLEAN) + 1024).astype(np.uint16))
    cli("new", "ct.png", "case.xsr", "--model", "none")
    command = ("test", "case.xsr", "lesion", "--diameter-mm", 6, "--contrast", -200, "--at")
    assert "--pixel-mm" in cli(*command, "30,28", status=2)
    assert "outside the image" in cli(*command, "300,28", "--pixel-mm", 2, status=2)
    assert "too little around" in cli(*command, "30,28", "--pixel-mm", 0.1, status=2)
    assert "check the diameter" in cli(*command, "30,28", "--pixel-mm", 0.001, status=2)
    for place in ("30,28", "55.8,0"):
        assert verdicts_in(cli(*command, place, "--pixel-mm", 2, "--json"))["absent"] != "excluded"


@pytest.mark.parametrize(
    "wrong",
    [{"contrast": 0}, {"at": "3"}, {"at": "nan,3"}, {"diameter_mm": 0}, {"pixel_mm": "1,0"}],
)
def test_nonsense_is_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Lesion(**{"at": AT, "diameter_mm": 4, "contrast": 40} | wrong)


def test_a_clipped_place_excludes_nothing():
    grey = (recorded(CLEAN + 200 * disc(CLEAN, AT, 6)) + 205).clip(0, 255).astype(np.uint8)
    finding = ask(save("window.png", grey), contrast=200, pixel_mm=2)
    assert verdicts(finding)["present"] != "excluded"


@pytest.mark.parametrize("grain", [0.5, 5], ids=["white", "correlated"])
def test_the_error_rates_and_the_detectable_contrast_hold_in_any_noise(grain):
    random, mistaken, excluded, found = np.random.default_rng(1), 0, 0, []
    for seed in range(6):
        values = recorded(tissue(seed, grain=grain))
        lesion = recorded(disc(CLEAN, (28.25, 28.25), 5.5))
        for shift in random.integers(-12, 20, (6, 2)):
            centre = tuple(2 * (28.25 + shift[::-1] + random.uniform(-0.3, 0.3, 2)))
            clean = Site(as_slice(values), centre, 6, 1)
            mistaken += clean.weigh(1).absent == "excluded"
            for contrast in np.array([0.5, 2]) * clean.detectable:
                slice = as_slice(values + contrast * np.roll(lesion, shift, (0, 1)))
                weighing = Site(slice, centre, 6, 1).weigh(contrast)
                excluded += weighing.present == "excluded"
                found.append(weighing.absent == "excluded")
    assert mistaken == excluded == 0
    assert np.mean(found[::2]) < 0.25
    assert np.mean(found[1::2]) >= 0.9


def test_the_benchmark_runs_on_real_slices(data, monkeypatch):
    monkeypatch.setattr(lesions, "_PLACES", {(4, True): 2, (1, False): 2})
    sources = {name: lesion_trials.SCORED[name] for name in ("ct_series", "ct_phantom")}
    rows = lesions.verdicts(Bench(data, 2), sources)
    assert {row["tissue"] for row in rows} == {"lung", "soft tissue", "phantom"}
    assert all(row["true lesion excluded"].startswith("0.0%") for row in rows)

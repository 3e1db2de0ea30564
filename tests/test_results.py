"""Tests on record: blindness, replay, tampering and reports."""

import json
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from explorable import InputError, Session, committing, replay, tools, verify, write_report
from explorable.samples import (
    PLATE_BOX,
    SCALE,
    TEXT_REGION,
    ct_slice,
    plate_evidence,
    write_ct_series,
)
from explorable.verdicts import Lesion, Measure, Text
from support import photograph, rewrite, save


def reading(**options):
    return Text(**{"box": PLATE_BOX, "pattern": "AAA 9999", "typeface": "din"} | options)


@pytest.fixture
def plate():
    save("plate.png", plate_evidence())
    with Session.create("plate.png", "c.xsr", scale=SCALE, model="none") as case:
        yield case


def cancel(case):
    steps = case.testing(reading(candidates=["KXR4729"]))
    next(steps)
    steps.close()


@pytest.mark.parametrize(
    "prompt",
    [
        lambda case: case.preview(tools.Imprint(region=TEXT_REGION, text="KXR 4729")),
        lambda case: case.apply(tools.Imprint(region=(900, 9, 9, 9), text="KXR 4729")),
        lambda case: case.test(reading(pattern="[K]AA 9999")),
        cancel,
    ],
)
def test_any_mention_of_a_candidate_ends_blind_testing(plate, prompt):
    plate.apply(tools.Magnitude())
    assert plate.history.blind
    with suppress(InputError):
        prompt(plate)
    assert not plate.history.blind


def test_a_blind_reading_then_a_named_one_in_replay_and_report(plate):
    blind = plate.test(reading())
    named = plate.test(reading(candidates=["BDM 8053"]))
    assert (blind.blind, named.blind) == (True, False)
    assert plate.variant().id == "v1"
    assert blind.variants[blind.finding.ranking[0].text].consistency.holds
    plate.close()
    assert all(step.identical for step in replay("c.xsr").steps)
    write_report("c.xsr", "r.json")
    write_report("c.xsr", "r.pdf")
    report = json.loads(Path("r.json").read_text(encoding="utf-8"))
    rows = {row["label"]: row["text"] for row in report["summary"]["rows"]}
    assert f"Entry {blind.record}, blind text test: {blind.finding.answer}" in rows["The answer"]
    assert named.finding.answer in rows["The answer"]
    assert "among several" in rows["Its error rate"]
    first, second = report["sections"][:2]
    assert first["table"]["rows"][0][1] == blind.finding.ranking[0].text
    assert any(row["text"].startswith("BDM8053: excluded") for row in second["rows"])
    assert second["figures"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda test: test.update(blind=True), "misstates whether a candidate"),
        (
            lambda test: test["finding"]["candidates"][0].update(verdict="not excluded"),
            "now answers",
        ),
        (lambda test: test["finding"].update(answer="It is BDM 8053."), "finding differs"),
        (
            lambda test: test["request"].update(prompted=False) or test.update(blind=True),
            "misstates",
        ),
    ],
)
def test_a_rewritten_test_is_found_out(plate, cli, change, cause):
    number = plate.test(reading(candidates=["BDM 8053"])).record
    plate.close()

    def elsewhere(records):
        change(records[number - 1]["event"])
        records[number - 1]["software"]["device"] = "another processor"

    rewrite("c.xsr", elsewhere, rehash=True)
    assert cause in cli("replay" if verify("c.xsr").ok else "verify", "c.xsr", status=1)


def test_each_slice_keeps_its_own_variants(cli):
    with Session.create(
        write_ct_series(Path("ct")), "c.xsr", scale=2, crop="0,70,60,56", model="none"
    ) as case:
        assert case.variant() is case.on_slice(0)
        result = case.test(
            Lesion(at=(30, 100), diameter_mm=3, contrast=100), parent=case.on_slice(2)
        )
        assert {variant.step.frame for variant in result.variants.values()} == {2}
        assert [case.on_slice(n).id for n in range(3)] == ["v1", "v2", "v3"]
    made = cli("apply", "c.xsr", "smooth", "--slice", 1, "--region", "9,80,9,9", "--json")
    assert made["parent"] == "v2"
    assert "0 to 2" in cli("export", "c.xsr", "x.tif", "--slice", 7, status=2)
    assert "another slice" in cli("apply", "c.xsr", "adopt", "--variant", "v3", status=2)
    assert replay("c.xsr").ok
    assert verify("c.xsr", files=["ct"]).ok
    Path("ct/1.dcm").unlink()
    assert "1 of the 3 original files" in verify("c.xsr", files=["ct"]).problems[0]


def test_a_default_camera_alone_excludes_no_small_lesion():
    verdicts = {}
    for kernel in ("bicubic", None):
        with Session.create(ct_slice(), f"{kernel}.xsr", kernel=kernel, model="none") as case:
            lesion = Lesion(at=(30, 100), diameter_mm=0.8, contrast=500)
            verdicts[kernel] = case.test(lesion).finding.candidates[0].verdict
    assert verdicts == {"bicubic": "excluded", None: "inconclusive"}


def test_clipped_pixels_give_no_range():
    pixels = photograph("camera")[200:260, 200:260].copy()
    pixels[20:40, 20:40] = 255
    with Session.create(save("in.png", pixels), "c.xsr", kernel="box", model="none") as case:
        finding = case.test(Measure(region=(24, 24, 10, 10), pixel_mm=1)).finding
    assert finding.inconclusive
    assert "low" not in finding.figures


def test_a_full_session_refuses_edits_and_still_exports(case, monkeypatch):
    monkeypatch.setattr(committing, "MAX_STEPS", 2)
    with pytest.raises(InputError, match="limit for further edits"):
        case.apply(tools.Smooth())
    assert case.export("out.png").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_leaves_a_valid_session():
    Session.create(save("in.png", photograph("camera")), "c.xsr", scale=2, model="none").close()
    command = [sys.executable, "-m", "explorable", "apply", "c.xsr", "smooth"]
    # A test run in the background would hand down a SIGINT that is ignored.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        while not Path("c.xsr.steps/holder").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert verify("c.xsr").ok
    with Session.open("c.xsr") as case:
        assert len(case.variants) == 1


def test_an_undeclared_camera_gives_way_when_the_first_variant_fails(monkeypatch):
    monkeypatch.setattr("explorable.camera.fitting.Probe.fits", lambda *_: True)
    save("hard.png", np.random.default_rng(0).integers(0, 2, (12, 12, 1), "u1") * 255)
    with Session.create("hard.png", "c.xsr", model="none") as case:
        assert case.variant().consistency.holds
        assert case.history.opened.camera.name == "box"
        assert "too sharp for bicubic" in case.history.opened.camera.basis

"""What lies under the panels, without a screen."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from npe2 import PluginManifest

import explorable_napari
from explorable import InputError, Session, batching, tools, verify
from explorable.models import model_record
from explorable.samples import write_ct_series
from explorable.verdicts import QUESTIONS
from explorable.verdicts.patterns.typeface import Typeface
from explorable_napari import contributions, marks, recent, samples
from explorable_napari.chores import TASKS
from explorable_napari.controller import Controller
from explorable_napari.marks import Mark
from explorable_napari.sources import Source
from explorable_napari.wording import sentence
from support import load, photograph, rewrite, save
from test_typeface import TEXTS, plate

BOX = Mark.box(1, 2, 8, 4.5)


@pytest.fixture(autouse=True)
def _keep_state_here(tmp_path, monkeypatch):
    monkeypatch.setenv("EXPLORABLE_STATE", str(tmp_path / "state"))


@pytest.fixture
def controller(evidence):
    controller = Controller()
    controller.create(evidence, Path("case.xsr"), model="none", crop="8,4,40,30")
    yield controller
    controller.close()


def run(controller, name, **values):
    return TASKS[name](**values).run(controller, lambda _: None)


@pytest.mark.parametrize(
    ("mark", "declaration", "expected"),
    [
        (BOX, tools.Variance, {"region": (1, 2, 8, 4.5)}),
        (BOX, tools.Scribble, {"shape": "rectangle", "points": ((1, 2), (9, 6.5))}),
        (Mark.typed("1,2 9,2 9,6"), tools.Variance, {"polygon": ((1, 2), (9, 2), (9, 6))}),
        (
            Mark.of("path", [(1, 2), (3, 4)]),
            tools.Smooth,
            {"shape": "pen", "points": ((1, 2), (3, 4))},
        ),
        (
            Mark.typed("1,2 3,4", line=True),
            tools.Smooth,
            {"shape": "line", "points": ((1, 2), (3, 4))},
        ),
        (Mark.typed("3.5, 4"), QUESTIONS["lesion"], {"at": (3.5, 4)}),
        (Mark.box(0, 3, 8, 2).turned_to(90), tools.Imprint, {"region": (0, 3, 8, 2), "rotate": 90}),
        (
            Mark.box(0, 3, 8, 2).turned_to(90),
            tools.Variance,
            {"polygon": ((5, 0), (5, 8), (3, 8), (3, 0))},
        ),
    ],
)
def test_marks_become_parameters(mark, declaration, expected):
    assert mark.parameters(declaration.model_fields) == expected


def test_an_ellipse_has_its_area_and_a_line_is_no_region():
    fields = tools.Variance.model_fields
    x, y = np.array(Mark("ellipse", BOX.points).parameters(fields)["polygon"]).T
    assert abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 == pytest.approx(np.pi * 4 * 2.25, 0.01)
    with pytest.raises(InputError, match="a line is marked"):
        Mark.of("line", [(1, 2), (3, 4)]).parameters(fields)


def test_corners_in_any_order_run_clockwise_from_the_top_left():
    corners = [(0, 1), (10, 0), (11, 4), (1, 5)]
    for order in ([2, 0, 3, 1], [3, 2, 1, 0], [1, 3, 0, 2]):
        assert Mark.of("polygon", np.array(corners)[order]).facing(0).points == tuple(corners)


def test_shades_of_paint_become_a_style_map():
    labels = np.array([[0, 1, 6, 11]], np.uint8)
    given = marks.painted(labels, tools.Style.model_fields)
    assert given["mask"].tolist() == [[False, True, True, True]]
    assert given["map"][0, 1:].tolist() == [0, 0.5, 1]
    assert list(marks.painted(labels, tools.Variance.model_fields)) == ["mask"]


def test_snapshots_hold_read_only_copies_and_the_misfit(controller):
    controller.snapshot()
    controller.apply(tools.Imprint(region=(12, 10, 24, 10), text="AB"))
    snapshot = controller.snapshot()
    assert np.array_equal(snapshot.hypothesis.data, controller.session.pixels())
    assert not snapshot.hypothesis.data.flags.writeable
    assert snapshot.hypothesis.caption == "Hypothesis, not a recording: v2"
    assert str(controller.variant.misfit) in snapshot.badge.details
    assert snapshot.evidence.reading(10.9, 5.2) == ", ".join(map(str, load("evidence.png")[5, 10]))
    assert snapshot.evidence.reading(7.9, 5) is None
    with pytest.raises(InputError):
        controller.open(Path("missing.xsr"))
    assert controller.variant.id == "v2"


def test_the_badge_does_not_take_an_earlier_record_s_word(controller):
    controller.close()

    def swap_the_camera(records):
        offset = records[0]["event"]["camera"]["offset"]
        offset[0] += 2

    rewrite("case.xsr", swap_the_camera, rehash=True)
    controller.open(Path("case.xsr"))
    assert controller.variant.consistency.holds
    assert controller.snapshot().badge.tone == "bad"
    assert "NOT consistent" in controller.snapshot().badge.text


def test_a_signed_session_is_only_read_until_changes_are_allowed(controller):
    controller.apply(tools.Variance(region=(12, 10, 8, 8)))
    run(controller, "keygen", key="key", passphrase="secret", again="secret")
    with pytest.raises(InputError, match="needs its passphrase"):
        run(controller, "sign", key="key")
    run(controller, "sign", key="key", passphrase="secret")
    controller.close()
    signed = Path("case.xsr").read_bytes()
    assert "signed" in controller.open(Path("case.xsr"))
    controller.select("v1")
    assert controller.snapshot().variant.id == "v1"
    with pytest.raises(InputError, match="Allow changes"):
        controller.apply(tools.Variance())
    assert run(controller, "verify", keys=["key.pub"]).ok
    controller.close()
    assert Path("case.xsr").read_bytes() == signed
    controller.open(Path("case.xsr"), read_only=False)
    controller.act_as("A. Reviewer")
    run(controller, "sign", key="key", passphrase="secret", role="reviewer")
    last = controller.session.verify().signatures[-1]
    assert (last.who, last.role) == ("A. Reviewer", "reviewer")


def test_a_session_in_use_elsewhere_is_only_read(controller):
    second = Controller()
    assert "being edited by" in second.open(Path("case.xsr"))
    assert second.read_only
    second.close()


def test_tasks_work_on_a_session_that_is_still_open(controller):
    controller.apply(tools.Variance(region=(12, 10, 8, 8)))
    assert "v2" in run(controller, "export", output="out.png").details[0]
    run(controller, "export", output="small.png", what="evidence")
    assert run(controller, "check", enlargement="out.png", evidence="small.png").ok
    assert run(controller, "replay").verdict == "Every step was repeated"
    run(controller, "bundle", output="case.zip")
    assert sum(name.endswith(".png") for name in zipfile.ZipFile("case.zip").namelist()) == 2
    assert run(controller, "verify", other_session="case.zip").ok
    assert not run(controller, "verify", files=["case.zip"]).ok
    controller.restart("photo-x4")
    assert controller.snapshot().model == "photo-x4"
    controller.close()
    assert verify("case.xsr").ok


def test_a_batch_repeats_the_open_session(controller, monkeypatch):
    monkeypatch.setattr(batching, "run_all", lambda work, jobs, *_: ((j, work(j)) for j in jobs))
    controller.apply(tools.Variance(region=(12, 10, 8, 8)))
    Path("many").mkdir()
    shutil.copy("evidence.png", "many")
    done = run(controller, "batch", source="many", output="out", examiner="B. Examiner")
    assert (done.verdict, done.written.read_text().count("evidence.png.xsr")) == ("1 done", 1)
    with Session.open("out/evidence.png.xsr") as made:
        assert made.history.opened.examiner == "B. Examiner"
        assert np.array_equal(made.pixels(), controller.session.pixels())


def test_a_typeface_and_a_model_are_learned_and_frames_listed():
    rows = ["file,x,y,width,height,text"]
    for text in TEXTS:
        plate(text).save(f"{text}.png")
        rows.append(f"{text}.png,20,15,130,60,{text}")
    Path("labels.csv").write_text("\n".join(rows))
    done = run(None, "typeface", labels="labels.csv", output="kind.typeface", pattern="A-9999")
    assert f"from {len(TEXTS)} photographs" in done.verdict
    assert Typeface.load("kind.typeface").photographs == len(TEXTS)
    Path("photos").mkdir()
    save("photos/cat.png", photograph("chelsea"))
    steps = {"fidelity_steps": 1, "control_steps": 0, "batch": 1}
    run(None, "train", folder="photos", output="own.safetensors", scale=2, **steps)
    assert model_record("own.safetensors", {}).weights
    listed = run(None, "frames", evidence=samples.clip(), frames="2-3").details
    assert [line.split()[0] for line in listed[-3:-1]] == ["2", "3"]


def test_a_device_that_failed_is_not_kept(controller):
    with pytest.raises(InputError):
        controller.create(Path("evidence.png"), Path("other.xsr"), device="abacus")
    assert controller.device == "cpu"


def test_results_and_comparisons_name_their_slice():
    controller, options = Controller(), {"frames": "1-2", "crop": "40,20,24,24", "model": "none"}
    controller.create(write_ct_series(Path("series")), Path("ct.xsr"), **options)
    controller.look_at(1)
    controller.test(QUESTIONS["lesion"](at=(52, 32), diameter_mm=3, contrast=100))
    controller.look_at(0)
    assert controller.snapshot().results[0][1].endswith("lesion test, slice 2")
    assert controller.comparison(["v2"]).sheets[0].caption == "Evidence, slice 2"
    controller.close()


def test_the_recent_list_holds_only_sessions_that_exist(controller):
    Session.create("evidence.png", "other.xsr", model="none").close()
    controller.open(Path("other.xsr"))
    listed = json.loads((recent.folder() / "recent.json").read_text())
    assert listed == [str(Path(name).resolve()) for name in ("other.xsr", "case.xsr")]
    Path("case.xsr").unlink()
    assert [path.name for path in recent.sessions()] == ["other.xsr"]
    (recent.folder() / "recent.json").write_text("{broken")
    assert recent.sessions() == []


def test_a_source_gives_each_frame_and_reads_in_hu():
    import av
    import pydicom

    source = Source(samples.clip())
    with av.open(str(samples.clip())) as clip:
        frames = [frame.to_ndarray(format="rgb24") for frame in clip.decode()]
    look = source.look(7)
    source.close()
    differences = [np.abs(look.sheet.data - frame.astype(int)).mean() for frame in frames]
    assert (look.count, np.argmin(differences)) == (len(frames), 7)
    slice_ = pydicom.dcmread(samples.ct())
    expected = slice_.pixel_array[30, 64] * slice_.RescaleSlope + slice_.RescaleIntercept
    assert Source(samples.ct()).first().sheet.reading(64.5, 30.5) == f"{expected:g} HU"


def test_without_a_workbench_a_series_is_a_layer_in_hu():
    import pydicom

    folder = write_ct_series(Path("series"))
    data, options, _ = contributions._stack(Source(folder))
    last = pydicom.dcmread(folder / "2.dcm")
    assert np.array_equal(data[2].compute(), last.pixel_array + last.RescaleIntercept)
    assert options["scale"][1:] == pytest.approx(list(last.PixelSpacing))
    Path("notes.ts").write_text("no clip")
    assert contributions.reader("notes.ts") is None
    assert contributions.reader(str(folder)) is contributions.read


def test_errors_name_settings_and_never_show_a_traceback():
    error = InputError("a--b.png is too large; use --crop, or give --pixel-mm")
    assert sentence(error) == 'Not done: a--b.png is too large; use "Crop", or give "Pixel (mm)".'
    assert sentence(KeyError("x")).startswith("Not done, because of a fault")


def test_the_manifest_is_valid():
    manifest = PluginManifest.from_file(Path(explorable_napari.__file__).with_name("napari.yaml"))
    manifest.validate_imports()
    assert [each.display_name for each in manifest.contributions.widgets] == [
        "Workbench",
        "History",
    ]

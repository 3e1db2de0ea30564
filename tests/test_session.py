import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from explorable import InputError, Session, replay, tools, verify
from explorable_audit.store import Store
from support import photograph, reduced, rewrite, save

EDIT = tools.Magnitude(region=(10, 10, 8, 8), amount=3)


def test_undo_and_redo_move_through_a_tree_that_only_grows(case):
    case.apply(EDIT, name="one")
    case.apply(EDIT)
    assert [case.undo().id, case.undo().id, case.redo().id] == ["v2", "v1", "v2"]
    assert case.apply(EDIT).step.parent == "v2"
    with pytest.raises(InputError, match="nothing to redo"):
        case.redo()
    case.rename("v2", "two")
    case.note("x" * 100_000, "one")
    case.close()
    with Session.open("case.xsr", read_only=True) as again:
        assert [v.step.parent for v in again.variants] == [None, "v1", "v2", "v2"]
        assert (again.variant().id, again.variant("one").name) == ("v4", "two")
        assert again.variant("two").notes == ["x" * 100_000]
        with pytest.raises(InputError, match="read-only"):
            again.undo()
    assert sorted(path.name for path in Path().iterdir()) == ["case.xsr", "evidence.png"]


def test_z_comes_back_exactly_so_an_edit_continues_the_same_after_reopening(evidence):
    for name in ("a.xsr", "b.xsr"):
        with Session.create(evidence, name) as case:
            case.apply(EDIT)
            if name == "a.xsr":
                expected = case.apply(EDIT).state
    with Session.open("b.xsr") as case:
        assert case.apply(EDIT).state == expected


def test_failures_interruptions_and_previews_are_records(case):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(InputError, match="outside the image"):
        case.apply(tools.Variance(region=(99, 0, 5, 5)))
    with pytest.raises(KeyboardInterrupt):
        case.apply(EDIT, progress=interrupt)
    for tool in (
        tools.Imprint(text="AB"),
        tools.Imprint(text="AB"),
        EDIT,
        tools.Imprint(text="CD"),
    ):
        case.preview(tool)
    events = [record.event for record in case.history.records[2:]]
    assert [event.outcome for event in events] == ["failed", "cancelled", "previewed", "previewed"]
    assert events[-1].request.parameters["text"] == "CD"
    assert events[-1].misfit.content > 0
    assert len(case.variants) == 1
    assert case.verify().ok


def test_the_record_holds_the_mask_as_it_was_when_used(case):
    mask = np.zeros((48, 56), bool)
    mask[5:9, 5:9] = True
    tool = tools.Magnitude(mask=mask)
    mask[:] = True
    (root,) = case.apply(tool).step.request.pictures
    assert np.count_nonzero(case.store.array(root).read()) == 16


def test_a_name_is_used_once(case):
    case.apply(EDIT, name="taken")
    for name in ("taken", "v9", " "):
        with pytest.raises(InputError, match="name"):
            case.apply(EDIT, name=name)
    assert len(case.variants) == 2


def test_a_step_stores_what_it_changed_whatever_the_image_size():
    growth = []
    for side in (192, 512):
        file = save(f"{side}.png", photograph("camera")[:side, :side])
        Session.create(file, f"{side}.xsr", model="none").close()
        before = Path(f"{side}.xsr").stat().st_size
        with Session.open(f"{side}.xsr") as case:
            case.apply(tools.Scribble(points="100,100 105,105"))
        growth.append(Path(f"{side}.xsr").stat().st_size - before)
    assert growth[1] < 1.1 * growth[0] < 100_000


def test_an_export_names_the_head_before_its_own_record_and_inherited_misfits(case):
    imprint = case.apply(tools.Imprint(region=(5, 5, 20, 9), text="K9"))
    case.apply(EDIT)
    for name in ("out.png", "out.tif"):
        head = case.history.head
        case.export(name)
        with Image.open(name) as image:
            labels = image.text if name == "out.png" else json.loads(tifffile.tiffcomment(name))
        assert labels["ChainHead"] == head == case.history.records[-1].previous
        assert "Hypothesis" in labels["Description"]
        assert str(imprint.misfit) in labels["Description"]


def test_reading_commands_never_write(case, cli):
    case.apply(EDIT)
    case.close()
    before = (
        Path("case.xsr").read_bytes(),
        Path("case.xsr").stat().st_mtime_ns,
        Path().stat().st_mtime_ns,
    )
    for command in ("info", "verify", "replay"):
        cli(command, "case.xsr")
    assert Path().stat().st_mtime_ns == before[2]
    cli("report", "case.xsr", "r.html")
    assert (Path("case.xsr").read_bytes(), Path("case.xsr").stat().st_mtime_ns) == before[:2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("new evidence.png case.xsr", "already exists"),
        ("new evidence.png evidence.png", "already exists"),
        ("new missing.png b.xsr", "no such file"),
        ("new case.xsr b.xsr", "not a PNG"),
        ("new evidence.png no/b.xsr", "does not exist"),
        ("new evidence.png b.xsr --scale 2.5", "scale"),
        ("new evidence.png b.xsr --scale 1", "2 to 8"),
        ("new evidence.png b.xsr --crop 60,0,5,5", "outside the image"),
        ("new evidence.png b.xsr --model esrgan", "photo-x4"),
        ("new evidence.png b.xsr --model evidence.png", "not a weight file"),
        ("new evidence.png b.xsr --device tpu", "not available"),
        ("new evidence.png b.xsr --tolerance -1", "tolerance"),
        ("apply case.xsr imprint --region -9,-9,4,4 --text A", "outside the image"),
        ("apply case.xsr sharpen", "sharpen"),
        ("apply case.xsr variance --from v7", "no variant"),
        ("apply case.xsr variance --amount much", "amount"),
        ("apply case.xsr variance --mask case.xsr", "not a PNG"),
        ("apply evidence.png variance", "not a session"),
        ("export case.xsr evidence.png", "already exists"),
        ("export case.xsr out.jpg", ".png, .tif or .dcm"),
        ("report case.xsr case.xsr", ".html"),
        ("info missing.xsr", "no such file"),
        ("verify evidence.png", "not a session"),
        ("undo case.xsr", "nothing to undo"),
        ("info /", "directory"),
        ("note case.xsr caf\udce9", "unicode"),
        ("apply case.xsr variance --name caf\udce9", "malformed"),
        ("note case.xsr text --examiner Ren\udce9", "unicode"),
        pytest.param(f"new evidence.png {'n' * 300}.xsr", "too long", id="long name"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(case, cli, arguments, cause):
    case.close()
    original = Path("evidence.png").read_bytes()
    assert cause in cli(*arguments.split(), status=2)
    assert sorted(path.name for path in Path().iterdir()) == ["case.xsr", "evidence.png"]
    assert Path("evidence.png").read_bytes() == original
    assert verify("case.xsr").ok


@pytest.mark.parametrize("size", [0, 3, 600, -1])
def test_a_session_cut_short_is_bad_input(case, cli, size):
    case.close()
    Path("cut.xsr").write_bytes(Path("case.xsr").read_bytes()[:size])
    for command in ("verify", "info", "undo"):
        assert "cut.xsr is" in cli(command, "cut.xsr", status=2)


def test_the_history_commands(case, cli):
    case.close()
    assert cli("apply", "case.xsr", "magnitude", "--name", "a", "--json")["id"] == "v2"
    assert cli("undo", "case.xsr", "--json")["id"] == "v1"
    assert cli("redo", "case.xsr", "--json")["name"] == "a"
    assert cli("restart", "case.xsr", "--model", "photo-x4-ds", "--json")["consistent"]
    assert cli("select", "case.xsr", "a", "--json")["model"] == "none"
    cli("rename", "case.xsr", "a", "b")
    cli("note", "case.xsr", "red\x1b[31m\nalert", "--examiner", "Zoë")
    assert "Zoë: note: red<U+001B>[31m\\nalert" in cli("info", "case.xsr", "--log")
    for kind in ("unmeasured", "spread", "residual"):
        cli("export", "case.xsr", f"{kind}.tif", "--map", kind)
        cli("export", "case.xsr", f"{kind}.png", "--map", kind)
    assert 0 < np.abs(tifffile.imread("residual.tif")).max() < 0.5
    assert cli("info", "case.xsr", "--json")["current"] == "v2"


@pytest.mark.parametrize(
    "command", ["info", "verify", "export case.xsr o.png", "report case.xsr r.html"]
)
def test_quick_commands_do_not_import_torch(case, command):
    case.close()
    arguments = command.split() if " " in command else [command, "case.xsr"]
    script = "import sys; sys.modules['torch'] = None; from explorable.cli import main;"
    script += f"sys.exit(main({arguments}))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda r: r[2]["event"]["request"]["parameters"].update(contrast="keep"), "figures"),
        (
            lambda r: r[2]["event"]["variants"][0]["state"].update(
                r[1]["event"]["variants"][0]["state"]
            ),
            "differs",
        ),
        (lambda r: r[2]["event"]["request"]["parameters"].update(text="K7"), "recorded text"),
        (lambda r: r[2]["event"]["misfit"].update(noise=30), "the record says"),
        (lambda r: r[0]["event"]["camera"].update(name="box"), "another kernel"),
    ],
)
def test_replay_reports_a_step_that_is_not_what_its_record_says(case, change, cause):
    case.apply(tools.Imprint(region=(5, 5, 20, 9), text="K1"))
    case.close()
    rewrite("case.xsr", change, rehash=True)
    result = replay("case.xsr")
    assert cause in result.steps[1].problem
    assert not result.ok


def test_what_is_recorded_of_content_is_what_was_used(case):
    copied = tools.Imprint(text="AB").model_copy(update={"text": "XY"})
    assert copied == tools.Imprint(text="XY")
    steps = case.steps(copied)
    shown = next(steps).preview().misfit
    steps.close()
    assert case.history.records[-1].event.misfit == shown
    part = case.apply(
        tools.Imprint(source=photograph("camera"), source_region=(5, 6, 7, 8), region=(2, 2, 3, 3))
    )
    assert np.array_equal(
        case.store.array(*part.step.request.pictures).read(), photograph("camera")[6:14, 5:12]
    )
    assert "too few for it to mean anything" in str(part.misfit)


def test_a_session_outlives_its_weight_file(evidence):
    from explorable_models.catalogue import shipped

    shutil.copy(shipped()["photo-x2"].path, "own.safetensors")
    Session.create(evidence, "c.xsr", model="own.safetensors").close()
    Path("own.safetensors").unlink()
    with Session.open("c.xsr") as case:
        assert case.apply(tools.Style()).consistency.holds
    assert replay("c.xsr").ok


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).parent.glob("sessions/*.xsr")), ids=lambda f: f.name
)
def test_sessions_of_every_format_version_open_whole(file):
    result = verify(file, keys=[file.with_suffix(".pub")])
    assert result.ok
    with Store(file) as store:
        kinds = {record.event.kind for record in store.history.records}
    assert kinds >= {
        "opened",
        "made",
        "tested",
        "tried",
        "moved",
        "named",
        "noted",
        "exported",
        "signed",
    }
    with Session.open(shutil.copy(file, "copy.xsr")) as case:
        assert np.array_equal(reduced(case.pixels(), case.history.opened.camera), case.evidence())
        assert case.apply(tools.Magnitude()).consistency.holds


def test_the_demo_needs_no_download(cli, monkeypatch):
    monkeypatch.setattr(
        "socket.socket.connect", lambda *_: pytest.fail("the demo used the network")
    )
    files = cli("demo", "--json")["files"]
    assert {"plate.xsr", "ct.xsr", "plate-report.html", "ct-report.pdf", "ct-first.dcm"} <= set(
        files
    )
    assert verify("explorable-demo/plate.xsr", files=["explorable-demo/plate-figure.png"]).ok
    assert "not empty" in cli("demo", "explorable-demo", status=2)

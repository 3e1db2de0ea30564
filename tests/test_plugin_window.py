"""The workbench in a real viewer, worked with mouse and keys."""

import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pydicom
import pytest
from qtpy.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent, QWheelEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QLabel

import plugin_jobs
from explorable import InputError, Session, tools, verify
from explorable.samples import TRUE_TEXT, write_ct_series
from explorable.verdicts.patterns.pattern import bare
from explorable_napari import contributions, recent, samples, slots
from explorable_napari.jobs import Job, Jobs
from explorable_napari.marks import Mark
from plugin_hands import CONTROL, LEFT, PLAIN, Hands, needs_display, until
from support import load, save

pytestmark = needs_display
Key = Qt.Key


@pytest.fixture(scope="module")
def _one_window(qapp, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EXPLORABLE_STATE", str(tmp_path_factory.mktemp("state")))
        hands = Hands()
        yield hands
        hands.close()


@pytest.fixture
def hands(_one_window):
    from napari.utils.notifications import notification_manager

    notification_manager.records.clear()
    yield _one_window
    _one_window.desk.close()
    _one_window.settle()
    assert not notification_manager.records


@pytest.fixture
def explore(hands, evidence):
    """The Explore tab, on a crop that covers x 8 to 48 and y 4 to 34."""
    Session.create(evidence, "case.xsr", crop="8,4,40,30").close()
    hands.open("case.xsr")
    hands.tab("Explore")
    return hands.bench.explore


def on_screen(hands, pixels, scale):
    """Whether the canvas shows ``pixels``, over the crop of `explore`, at a grid of their centres."""
    shot = hands.viewer.screenshot(flash=False)
    places = [
        (row, column) for row in range(1, 30 * scale, 7) for column in range(1, 40 * scale, 7)
    ]
    spots = [hands.on_canvas(8 + (c + 0.5) / scale, 4 + (r + 0.5) / scale) for r, c in places]
    seen = [shot[spot.y(), spot.x(), :3] for spot in spots]
    return np.array_equal(seen, [pixels[place] for place in places])


@contextmanager
def held_up(hands, monkeypatch, owner, name):
    """Keeps the worker waiting in a method. Gives a function that waits until it is there."""
    started, allowed, method = threading.Event(), threading.Event(), getattr(owner, name)

    def waiting(*arguments):
        started.set()
        allowed.wait()
        return method(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, waiting)
        try:
            yield lambda: until(started.is_set)
        finally:
            allowed.set()
        hands.settle()


def asked(hands):
    return hands.session.variant().step.request.parameters


def test_read_a_plate_from_a_clip(hands):
    for _ in plugin_jobs.read_a_plate(hands):
        assert hands.bench.message.tone != "bad" or not hands.said
    table = hands.bench.test.finding.table
    blind, named = hands.session.results
    assert (blind.blind, named.blind) == (True, False)
    assert bare(blind.finding.ranking[0].text) == bare(TRUE_TEXT)
    assert [rival.verdict for rival in named.finding.candidates] == ["excluded"]
    assert {variant.step.parent for variant in named.variants.values()} == {"v1"}
    assert len(hands.session.history.opened.evidence.frames) > 1
    assert verify("plate.xsr", files=[samples.clip(), *Path().glob("plate-*.png")]).ok
    assert len(list(Path().glob("plate-*.png"))) == 1
    hands.tab("Test")
    for _ in range(2):
        hands.variant("v1")
        hands.item(table, table.topLevelItem(0))
        assert hands.desk.snapshot.variant.id == table.topLevelItem(0).text(3)


def test_explore_a_ct_finding(hands):
    for step in plugin_jobs.explore_a_ct_finding(hands):
        if step == "mark":
            # 40 +- 200 HU, in stored values, whose intercept is -1024.
            assert list(hands.viewer.layers["hypothesis"].contrast_limits) == [864, 1264]
            spot, (x, y) = hands.on_canvas(50.125, 100.125), hands.desk.ground.corner
            stored = hands.session.pixels()[4 * (100 - y), 4 * (50 - x), 0]
            seen = hands.viewer.screenshot(flash=False)[spot.y(), spot.x(), 0]
            assert seen == pytest.approx((stored - 864) / 400 * 255, abs=1.5)
            assert hands.window.status.reading.text().count(" HU") == 2
    lesion, measure = hands.session.results
    assert lesion.step.request.parameters["at"] == pytest.approx(plugin_jobs.FINDING, abs=0.3)
    assert measure.finding.figures["low"] < measure.finding.figures["high"]
    adopted = hands.session.variant().step
    assert adopted.request.tool == "adopt"
    assert (adopted.parent, len(adopted.borrowed)) == ("v1", 1)
    assert verify("ct.xsr", files=[next(Path().glob("ct-v*.dcm"))]).ok
    assert "CT_small" not in (recent.folder() / "recent.json").read_text()
    hands.tab("Explore")
    gallery = hands.bench.explore.gallery
    hands.click(hands.history.undo)
    hands.item(gallery.thumbnails, gallery.thumbnails.item(0))
    hands.click(gallery.adopt)
    assert hands.session.variant().step.parent == "v1"


def test_reopen_verify_and_report(hands):
    plugin_jobs.receive_a_session()
    received = Path("received.xsr").read_bytes()
    for step in plugin_jobs.review_a_session(hands):
        if step == "verify":
            assert hands.bench.tasks.verdict.words.startswith("Record verified")
            assert hands.bench.tasks.verdict.tone == "good"
    assert Path("received-report.pdf").read_bytes().startswith(b"%PDF")
    assert Path("received.xsr").read_bytes() == received


def test_untouched_forms_equal_their_defaults(hands, explore):
    for page in (explore, hands.bench.test):
        for name, declaration in page.declarations.items():
            page.choose(name)
            assert page.form.values() == {}, name
            for field, entry in page.form.entries.items():
                default = getattr(declaration.model_fields.get(field), "default", None)
                if isinstance(default, int | float):
                    assert float(entry.value) == default, (name, field)
                elif isinstance(default, str):
                    assert entry.value == default, (name, field)
    assert hands.session.history.blind
    assert len(hands.session.history.records) == 2


def test_panel_cli_and_python_leave_equal_records(hands, evidence, cli):
    hands.open(evidence)
    start, explore = hands.bench.case.starting, hands.bench.explore
    hands.type(start.form["session_file"], "panel.xsr")
    hands.type(start.form["examiner"], "")
    hands.click(start.start)
    hands.tab("Explore")
    hands.type(explore.marker.place, "10,8,12.125,9")
    for tool, field, value in (("Variance", "amount", "0.0001"), ("Scribble", "colour", "-600")):
        hands.pick(explore.chooser, tool)
        hands.type(explore.form[field], value)
        hands.click(explore.apply)
    hands.key(Key.Key_Z, CONTROL)
    hands.type(hands.history.name, "kept")
    hands.type(hands.history.note, "a remark")
    cli("new", evidence, "cli.xsr")
    cli("apply", "cli.xsr", "variance", "--region", "10,8,12.125,9", "--amount", "0.0001")
    stroke = {"shape": "rectangle", "points": "10,8 22.125,17", "colour": "-600"}
    cli("apply", "cli.xsr", "scribble", *(f"--{name}={value}" for name, value in stroke.items()))
    cli("undo", "cli.xsr")
    cli("rename", "cli.xsr", "v2", "kept")
    cli("note", "cli.xsr", "a remark", "--variant", "v2")
    with Session.create(evidence, "python.xsr") as python, Session.open("cli.xsr") as command:
        python.apply(tools.Variance(region=(10, 8, 12.125, 9), amount=1e-4))
        python.apply(tools.Scribble(**stroke))
        python.rename(python.undo(), "kept")
        python.note("a remark", "v2")
        panel, *others = (
            [record.event for record in each.history.records]
            for each in (hands.session, command, python)
        )
    for other in others:
        assert [event.model_dump() for event in other] == [event.model_dump() for event in panel]
    assert len(panel) == 7


def test_edges_coincide_on_screen_and_deep_colour_is_shown(hands):
    colours = np.full((4, 4, 3), (3000, 1500, 500), np.uint16)
    colours[0, 0], colours[3, 3] = (1000, 4000, 1000), (100, 2000, 2000)
    Session.create(save("deep.png", colours), "deep.xsr", model="none").close()
    hands.open("deep.xsr")
    hands.viewer.scene.camera.zoom /= 2
    hands.viewer.canvas.overlays.text.visible = False
    covered = []
    for name in ("hypothesis", "evidence"):
        for layer in hands.viewer.layers:
            layer.visible = layer.name == name
        shot = hands.viewer.screenshot(flash=False)[60:, :, :3]
        covered.append(shot.any(2))
    assert 0 < covered[0].mean() < 0.5
    assert np.array_equal(*covered)
    middle = hands.on_canvas(2.5, 1.5)
    assert shot[middle.y() - 60, middle.x()] == pytest.approx([190, 92, 26], abs=2)


def test_an_imprint_is_dragged_turned_and_nudged_with_its_misfit_live(hands, explore):
    history = hands.session.history
    hands.pick(explore.chooser, "Imprint")
    hands.drag((14, 12), (34, 22))
    hands.type(explore.form["text"], "AB12")
    assert history.blind
    hands.click(explore.preview)
    assert not history.blind
    shown = explore.notice.words
    hands.drag((24, 17), (26, 18))
    hands.drag((36, 18), (40, 18))
    hands.key(Key.Key_Right)
    hands.key(Key.Key_Up, Qt.KeyboardModifier.ShiftModifier)
    tried = history.records[-1].event
    assert tried.request.parameters["region"] == pytest.approx([16.1, 12, 24, 10], abs=0.3)
    assert f"{tried.misfit.content:.1f} levels" in explore.notice.words != shown
    hands.type(hands.history.note, "a remark")
    assert f"{tried.misfit.content:.1f} levels" in explore.notice.words
    handle = hands.viewer.layers["region"]._selected_box[-1][::-1]
    hands.drag(handle, (28.1 + 8 * np.sin(0.35), 17 - 8 * np.cos(0.35)))
    hands.click(explore.apply)
    assert asked(hands)["rotate"] == pytest.approx(np.degrees(0.35), abs=2)
    assert asked(hands)["region"] == pytest.approx([16.1, 12, 24, 10], abs=0.3)
    assert asked(hands)["search"] == 0
    assert str(hands.session.variant().misfit) in hands.history.details.words
    texts = {
        record.event.request.parameters["text"]
        for record in history.records[2:]
        if record.event.kind != "noted"
    }
    assert texts == {"AB12"}


def test_knobs_preview_unrecorded_and_the_style_map_is_painted(hands, explore):
    hands.pick(explore.chooser, "Structure")
    hands.click(explore.form["direction"].slider.native, QPoint(20, 10))
    preview = hands.viewer.layers["preview"]
    assert hands.desk.stage.canvas.top[0] == "preview"
    assert not np.array_equal(preview.data, hands.session.pixels())
    assert len(hands.session.history.records) == 2
    hands.pick(explore.chooser, "Style")
    hands.click(explore.marker.buttons["brush"])
    hands.desk.drawing.paint.set_brush(60)
    hands.drag((12, 8), (20, 8))
    hands.drag((12, 18), (20, 18))
    hands.key(Key.Key_Z, CONTROL)
    hands.type(explore.shade, "0.5")
    hands.drag((30, 28), (40, 28))
    painted = hands.viewer.layers["paint"].data.copy()
    hands.click(explore.apply)
    hands.drag((12, 30), (20, 30))
    store = hands.session.store
    mask = store.array(asked(hands)["mask"]["root"]).read()[..., 0]
    assert np.array_equal(mask > 0, painted > 0)
    assert [mask[4 * (y - 4), 4 * (x - 8)] for x, y in ((16, 8), (16, 18), (35, 28))] == [
        255,
        0,
        255,
    ]
    style = store.array(hands.session.variant().state.style).read()[..., 0]
    assert [style[y - 4, x - 8] for x, y in ((16, 8), (16, 18), (35, 28))] == pytest.approx(
        [1, 0, 0.5], abs=0.02
    )


def test_the_brush_leaves_no_trace_on_the_picture(hands, explore):
    before = hands.viewer.screenshot(flash=False)
    hands.pick(explore.chooser, "Variance")
    hands.click(explore.marker.buttons["brush"])
    hands.drag((12, 8), (20, 18))
    for _ in range(2):
        hands.key(Key.Key_F)
    hands.click(explore.marker.place.clear)
    hands.click(hands.window.view.modes["pan"])
    assert np.array_equal(hands.viewer.screenshot(flash=False), before)


def test_a_deep_tree_stays_in_view(hands, case):
    for _ in range(12):
        case.apply(tools.Alternatives(region=(5, 5, 2, 2), count=2))
    case.close()
    hands.open("case.xsr")
    tree = hands.history.tree
    assert tree.visualItemRect(hands.history.items["v25"]).left() < tree.width() / 4


def test_the_pen_draws_and_lost_layers_cost_nothing(hands, explore):
    hands.pick(explore.chooser, "Smooth")
    hands.drag((12, 10), (20, 20), (30, 10))
    hands.click(explore.apply)
    points = asked(hands)["points"]
    assert [*points[0], *points[-1]] == pytest.approx([12, 10, 30, 10], abs=0.5)
    with pytest.raises(ValueError, match="read-only"):
        hands.viewer.layers["hypothesis"].data[:] = 0
    hands.viewer.layers.clear()
    hands.key(Key.Key_Z, CONTROL)
    assert on_screen(hands, hands.session.pixels("v1"), 4)
    hands.key(Key.Key_Y, CONTROL)
    assert on_screen(hands, hands.session.pixels("v2"), 4)
    caption = hands.viewer.canvas.overlays.text
    hands.key(Key.Key_F)
    assert caption.text == "Evidence"
    assert on_screen(hands, hands.session.evidence(), 1)
    hands.viewer.layers["hypothesis"].visible = True
    assert (caption.text, caption.visible) == ("Hypothesis, not a recording: v2", True)
    hands.viewer.layers["hypothesis"].save("saved.png", plugin="explorable")
    assert np.array_equal(load("saved.png"), hands.session.pixels("v2"))
    assert verify("case.xsr", files=["saved.png"]).ok


def test_no_layer_passes_for_another(hands, explore):
    caption, layers = hands.viewer.canvas.overlays.text, hands.viewer.layers
    hands.pick(explore.chooser, "Variance")
    hands.click(explore.apply)
    hands.click(hands.window.view.views["residual"])
    hands.key(Key.Key_F)
    with pytest.raises(InputError, match="no longer in view"):
        contributions.write("map.png", None, {"metadata": layers["map"].metadata})
    hands.desk.run(lambda _: hands.desk.controller.undo())
    hands.settle()
    layers["hypothesis"].visible = True
    assert caption.text == "Hypothesis, not a recording: v1"
    assert np.array_equal(layers["hypothesis"].data, hands.session.pixels("v1"))
    layers["hypothesis"].visible = False
    copy = hands.viewer.add_image(hands.session.pixels("v2"), name="copy")
    assert caption.text == "Evidence\nWith a layer from outside the record: copy"
    copy.visible = False
    assert caption.text == "Evidence"
    layers.remove(copy)


def test_side_by_side_shows_each_variant_with_one_zoom(hands, evidence):
    with Session.create(evidence, "case.xsr", crop="8,4,40,30", model="none") as case:
        misfit = case.apply(tools.Imprint(region=(12, 10, 24, 10), text="AB")).misfit
        case.apply(tools.Variance(region=(12, 10, 24, 10)))
        pictures = [case.evidence(), case.pixels("v1"), case.pixels("v3")]
    hands.open("case.xsr")
    hands.variant("v1")
    hands.variant("v3", CONTROL)
    sides, spot = hands.desk.stage.canvas.sides, QPoint(30, -20)
    assert sides.comparison.sheets[2].caption.endswith(f"misfit {misfit.content:.1f} in v2")
    cells, still = sides.cells(), (Qt.MouseButton.NoButton, PLAIN, Qt.ScrollPhase.NoScrollPhase)
    pivot, corner = (cells[1].center() + spot).toPointF(), cells[1].topLeft().toPointF()
    fixed, far = sides.under(pivot), sides.under(corner)
    QApplication.sendEvent(
        sides, QWheelEvent(pivot, pivot, QPoint(), QPoint(0, 240), *still, False)
    )
    assert sides.under(pivot) == pytest.approx(fixed)
    assert (sides.under(corner) - fixed) * 1.25**2 == pytest.approx(far - fixed)
    QTest.mousePress(sides, LEFT, PLAIN, cells[0].center())
    QTest.mouseMove(sides, cells[0].center() + spot)
    QTest.mouseRelease(sides, LEFT, PLAIN, cells[0].center() + spot)
    assert sides.under(pivot + spot.toPointF()) == pytest.approx(fixed)
    shot = sides.grab().toImage()
    for cell, pixels, scale in zip(cells, pictures, (1, 4, 4), strict=True):
        for step in range(-40, 40, 7):
            place = cell.center() + QPoint(step, step // 2)
            x, y = (sides.under(place.toPointF() + QPointF(0.5, 0.5)) - (8, 4)) * scale
            assert shot.pixelColor(place).getRgb()[:3] == tuple(pixels[int(y), int(x)])
    sides.fit((500, 500, 10, 10))
    assert sides.grab().toImage().pixelColor(cells[1].center()).getRgb()[:3] == (0, 0, 0)
    hands.key(Key.Key_F)
    assert not sides.isVisible()


def test_large_pictures_are_exact_and_cost_no_new_layers_or_shaders(hands, evidence, monkeypatch):
    from vispy.visuals.shaders import ModularProgram

    monkeypatch.setattr(slots, "_TEXTURE_SIDE", 128)
    layers, views, built = hands.viewer.layers, hands.window.view.views, []
    for name in ("case.xsr", "other.xsr"):
        Session.create(evidence, name, crop="8,4,40,30", model="none").close()
        hands.open(name)
        assert layers["hypothesis"].multiscale
        assert on_screen(hands, hands.session.pixels(), 4)
        hands.click(views["residual"])
        built.append(list(layers))
        for view in ("unmeasured", "side by side", "hypothesis"):
            hands.click(views[view])
    assert built == [list(layers)] * 2
    hands.tab("Explore")
    hands.pick(hands.bench.explore.chooser, "Variance")
    hands.drag((14, 12), (34, 22))
    hands.viewer.screenshot(flash=False)
    builds, build = [], ModularProgram._build
    monkeypatch.setattr(ModularProgram, "_build", lambda program: builds.append(build(program)))
    hands.drag((24, 17), (26, 18))
    hands.viewer.screenshot(flash=False)
    assert hands.desk.drawing.marks["region"].bounds[0] == pytest.approx(16, abs=0.2)
    assert not builds


def test_late_work_lands_in_no_other_view_or_session(hands, explore, monkeypatch):
    views, history = hands.window.view.views, hands.history
    with held_up(hands, monkeypatch, Session, "map") as reached:
        hands.click(views["unmeasured"], wait=False)
        reached()
        hands.click(views["evidence"], wait=False)
    assert hands.desk.stage.view == "evidence"
    Session.create("evidence.png", "other.xsr", model="none").close()
    with held_up(hands, monkeypatch, Session, "close") as reached:
        hands.desk.open(Path("other.xsr"))
        reached()
        history.note.set("about the first case")
        QTest.keyClick(history.note.native, Key.Key_Return)
    assert (hands.desk.snapshot.path.name, hands.session.variant().notes) == ("other.xsr", [])
    assert hands.said.startswith("Not done")


def test_waiting_work_keeps_its_order_and_notes_outlive_the_window(qapp):
    jobs, done = Jobs(), []

    def start(name, **options):
        jobs.start(Job(lambda _: done.append(name), lambda _: None, **options))

    start("first")
    for name in ("select a", "select b", "edit", "select c"):
        start(name, key="select" * (name != "edit"))
    until(lambda: jobs.idle)
    start("in hand")
    start("never")
    start("note", saves=True)
    jobs.close()
    assert done == ["first", "select b", "edit", "select c", "in hand", "note"]


def test_what_is_typed_is_never_taken_for_something_else(hands, explore):
    history = hands.history
    hands.pick(explore.chooser, "Variance")
    hands.type(explore.marker.place, "10,8,12", enter=False)
    hands.click(explore.apply)
    assert hands.said.startswith("Not done: '10,8,12' is not")
    assert len(hands.session.variants) == 1
    hands.type(explore.marker.place, "10,8,12,9", enter=False)
    hands.type(history.note, "about v1", enter=False)
    hands.click(explore.apply)
    assert (asked(hands)["region"], history.note.value) == ([10, 8, 12, 9], "")
    hands.variant("v1")
    assert history.note.value == "about v1"
    hands.type(history.name, "v7")
    assert (history.name.value, hands.said[:8]) == ("v7", "Not done")
    hands.pick(explore.chooser, "Imprint")
    hands.type(explore.form["rotate"], "nan")
    assert hands.desk.drawing.marks["region"] == Mark.box(10, 8, 12, 9)
    hands.open("~nobody-at-all.png")
    assert hands.said.startswith("Not done: cannot read")


def test_a_camera_is_saved_and_a_patient_is_named_only_on_request(hands, evidence):
    tasks = hands.bench.tasks
    hands.open(evidence)
    hands.tab("Tasks")
    hands.type(tasks.form["kernel"], "gaussian:0.4")
    hands.type(tasks.form["save"], "kernel.npy")
    hands.click(tasks.run)
    assert tasks.verdict.words.startswith("Camera: "), hands.said
    assert np.load("kernel.npy").sum() == pytest.approx(1)
    hands.open(write_ct_series(Path("series")))
    hands.tab("Tasks")
    hands.pick(tasks.chooser, "List a folder")
    name = str(pydicom.dcmread("series/0.dcm").PatientName)
    for identify in (False, True):
        tasks.form["identify"].set(identify)
        hands.click(tasks.run)
        assert (name in tasks.verdict.words) == identify


def test_errors_are_sentences_and_a_cancelled_edit_is_on_record(hands, explore, monkeypatch):
    hands.pick(explore.chooser, "Variance")
    hands.type(explore.form["amount"], "99")
    hands.click(explore.apply)
    assert hands.said == "Not done: variance: amount: Input should be less than or equal to 8."
    hands.click(explore.reset)
    with held_up(hands, monkeypatch, tools.Variance, "objective") as reached:
        hands.click(explore.apply, wait=False)
        reached()
        hands.click(hands.window.status.cancel, wait=False)
    assert (hands.said, hands.session.history.records[-1].event.outcome) == (
        "Cancelled.",
        "cancelled",
    )
    assert len(hands.session.variants) == 1
    hands.open("missing.png")
    assert hands.said.startswith("Not done: cannot read")


def test_a_dropped_session_that_was_cut_short_is_recovered(hands, case):
    case.apply(tools.Variance(region=(5, 5, 8, 8)))
    shutil.copy("case.xsr", "crashed.xsr")
    shutil.copytree("case.xsr.steps", "crashed.xsr.steps", ignore=shutil.ignore_patterns("lock"))
    recent.remember(Path("crashed.xsr"))
    assert recent.interrupted() == Path("crashed.xsr").resolve()
    dragged, copy = QMimeData(), Qt.DropAction.CopyAction
    dragged.setUrls([QUrl.fromLocalFile(str(recent.interrupted()))])
    area = hands.viewer.window._qt_viewer
    QApplication.sendEvent(area, QDragEnterEvent(QPointF(9, 9), copy, dragged, LEFT, PLAIN))
    QApplication.sendEvent(area, QDropEvent(QPointF(9, 9), copy, dragged, LEFT, PLAIN))
    hands.settle()
    assert hands.said.startswith("Recovered 1 step")
    assert np.array_equal(hands.viewer.layers["hypothesis"].data, case.pixels("v2"))


def test_a_series_is_read_through_napari_and_each_slice_has_its_variants(hands):
    hands.viewer.open(write_ct_series(Path("series")), plugin="explorable")
    hands.settle()
    start, explore = hands.bench.case.starting, hands.bench.explore
    hands.type(start.crop, "40,20,24,24")
    hands.click(start.first)
    hands.click(hands.window.status.on)
    hands.click(start.last)
    hands.pick(start.form["model"].native, "none")
    hands.pick(start.form["camera"].native, "defocus")
    hands.type(start.form["camera_values"], "1.5")
    hands.click(start.assess)
    assert "defocus" in start.assessment.words
    hands.click(start.start)
    opened = hands.session.history.opened
    assert [frame.number for frame in opened.evidence.frames] == [1, 2]
    assert opened.camera.name.startswith("defocus:1.5")
    records = len(hands.session.history.records)
    hands.key(Key.Key_PageDown)
    assert (list(hands.history.items), len(hands.session.history.records)) == (["v2"], records)
    hands.tab("Explore")
    hands.pick(explore.chooser, "Variance")
    hands.desk.drawing.set_mark(Mark.box(44, 24, 8, 8))
    hands.click(explore.apply)
    assert hands.session.variant().step.parent == "v2"
    assert np.array_equal(hands.viewer.layers["evidence"].data, hands.session.evidence()[..., 0])


def test_the_window_fits_a_small_screen(hands, explore):
    for name in explore.declarations:
        explore.choose(name)
        hands.settle()
        assert explore.body.minimumSizeHint().width() <= explore.width(), name
    hands.tab("Test")
    hands.pick(hands.bench.test.chooser, "Lesion")
    for words in hands.bench.test.form.findChildren(QLabel):
        if words.isVisible() and words.property("kind") == "hint":
            assert words.height() <= words.heightForWidth(words.width()) + 4, words.text()
    needed = hands.window.main.minimumSizeHint()
    assert needed.width() <= 1366
    assert needed.height() <= 680
    for _ in range(2):
        hands.click(hands.window.view.layers)
        assert hands.window.main.height() <= 768

import os
import sys
from pathlib import Path

import numpy as np
import pytest

from explorable import InputError, Session, tools, verify
from explorable.tools import TOOLS
from explorable_napari.controller import Controller
from support import photograph, save

needs_display = pytest.mark.skipif(
    sys.platform == "linux" and not os.environ.get("DISPLAY"),
    reason="needs a display, such as Xvfb",
)


def test_the_controller_turns_shapes_into_regions():
    tool = Controller().tool
    box = np.array([[2, 1], [2, 9], [6.5, 9], [6.5, 1]])
    assert tool("variance", {"amount": "0.0001"}, box, "rectangle") == tools.Variance(
        region=(1, 2, 8, 4.5), amount=1e-4
    )
    assert tool("scribble", {"colour": "-600"}, box[:2], "line") == tools.Scribble(
        points="1,2 9,2", colour=-600
    )
    assert tool("variance", {}, box[:3], "polygon").polygon == ((1, 2), (9, 2), (9, 6.5))
    assert np.ptp(tool("variance", {}, box, "ellipse").polygon, axis=0).tolist() == [8, 4.5]
    with pytest.raises(InputError, match="not a line"):
        tool("variance", {}, box[:2], "line")


def test_the_controller_hands_out_read_only_copies(evidence):
    controller = Controller()
    controller.open(evidence, model="none")
    assert not controller.pixels().flags.writeable
    controller.session.apply(tools.Imprint(region=(5, 5, 20, 8), text="AB"))
    assert np.array_equal(controller.pixels(), controller.session.pixels())
    with pytest.raises(InputError):
        controller.open(Path("missing.png"))
    assert "misfit before projection" in controller.badge().text
    controller.close()
    assert verify("case.xsr").ok


@pytest.fixture
def viewer(qtbot):
    import napari

    viewer = napari.Viewer()
    yield viewer
    viewer.close()


@pytest.fixture
def bench(viewer):
    _, bench = viewer.window.add_plugin_dock_widget("explorable", "Workbench")
    yield bench
    bench.shut_down()


@pytest.fixture
def press(bench, qtbot):
    from qtpy.QtCore import Qt

    def press(button):
        qtbot.mouseClick(button.native, Qt.MouseButton.LeftButton)
        qtbot.waitUntil(lambda: not bench.jobs.running, timeout=60_000)

    return press


def drag(viewer, qtbot, start, end):
    """With the mouse, between two points (x, y) in evidence pixels."""
    from qtpy.QtCore import QPoint, Qt

    canvas = viewer.window._qt_viewer.canvas.native
    middle, camera = np.array([canvas.width(), canvas.height()]) / 2, viewer.scene.camera
    first, last = (
        QPoint(
            *(middle + (np.array(point) - camera.center[:0:-1]) * camera.zoom)
            .round()
            .astype(int)
            .tolist()
        )
        for point in (start, end)
    )
    qtbot.mousePress(canvas, Qt.MouseButton.LeftButton, pos=first)
    for point in ((first + last) / 2, last):
        qtbot.wait(50)
        qtbot.mouseMove(canvas, point)
    qtbot.wait(50)
    qtbot.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=last)


@needs_display
def test_open_draw_imprint_step_through_and_hand_over(evidence, viewer, bench, press, qtbot):
    bench.case.file.value, bench.case.crop.value = evidence, "8,4,40,30"
    press(bench.case.open)
    for layer in (viewer.layers["evidence"], viewer.layers["hypothesis"]):
        half = layer.scale / 2
        edges = layer.extent.world + np.array([-half, half])
        assert edges.tolist() == [[4, 8], [34, 48]]
    qtbot.wait(200)
    drag(viewer, qtbot, (12, 10), (36, 20))
    qtbot.keyClicks(bench.explore.forms["imprint"]["text"].native, "AB12")
    press(bench.explore.preview)
    assert "misfit" in bench.message.value
    press(bench.explore.apply)
    session = bench.controller.session
    assert session.variant().step.request.parameters["region"] == pytest.approx(
        [12, 10, 24, 10], abs=0.5
    )
    assert "v2 is exactly consistent" in bench.badge.value
    assert str(session.variant().misfit) in bench.badge.value
    assert np.array_equal(viewer.layers["hypothesis"].data, session.pixels("v2"))
    assert not viewer.layers["hypothesis"].data.flags.writeable

    viewer.layers.clear()
    press(bench.buttons["Undo"])
    assert np.array_equal(viewer.layers["hypothesis"].data, session.pixels("v1"))
    bench.variants.setCurrentRow(1)
    qtbot.waitUntil(lambda: "v2" in viewer.canvas.overlays.text.text)
    press(bench.buttons["Flip"])
    assert not viewer.layers["hypothesis"].visible
    press(bench.buttons["Verify"])
    assert bench.message.value.startswith("Record verified")
    for write, name in ((bench.export, "out.png"), (bench.report, "r.html")):
        write(Path(name))
        qtbot.waitUntil(lambda: not bench.jobs.running, timeout=60_000)
        assert Path(name).exists()
    bench.shut_down()
    assert verify("case.xsr", files=["out.png"]).ok


@needs_display
def test_errors_are_sentences_and_cancel_is_recorded(viewer, bench, press, qtbot):
    bench.case.file.value = "missing.png"
    press(bench.case.open)
    assert bench.message.value.startswith("Not done: cannot read")
    deep = save("deep.png", photograph("chelsea")[:200, :200] * np.uint16(16))
    Session.create(deep, "deep.xsr", model="none").close()
    bench.case.file.value = "deep.xsr"
    press(bench.case.open)
    assert viewer.layers["hypothesis"].rgb
    assert viewer.layers["hypothesis"].contrast_limits[1] < 4096
    bench.explore.tool.value = "variance"
    bench.explore.apply.native.click()
    press(bench.buttons["Cancel"])
    assert bench.controller.session.history.records[-1].event.outcome == "cancelled"


@needs_display
def test_untouched_forms_equal_the_tools_defaults(bench):
    assert {name: form.values() for name, form in bench.explore.forms.items()} == {
        name: {} for name in TOOLS
    }

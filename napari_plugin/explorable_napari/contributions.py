"""What napari.yaml names: the panels, the readers, the writer and the sample data."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QWidget

from explorable import InputError
from explorable.evidence import is_dicom
from explorable.evidence.sniffing import clip_kind, head_of
from explorable.exports import MapKind
from explorable_napari import samples
from explorable_napari.canvas import EVIDENCE, HYPOTHESIS, MAP
from explorable_napari.slots import OURS, layer_data
from explorable_napari.sources import Source, is_session
from explorable_napari.window import Window

Layers = list[tuple[Any, ...]]
_HANDLED: Layers = [(None,)]
"""napari's word for a file that was read, and has no layers to add."""


def _window() -> Window:
    if not (viewer := napari.current_viewer()):
        raise InputError("the workbench needs a napari window; open one first")
    return Window.of(viewer)


def workbench() -> QWidget:
    window = _window()
    QTimer.singleShot(0, window, window.lay_out)
    return window.workbench


def history() -> QWidget:
    return _window().history


def reader(path: str | list[str]) -> Callable[[str], Layers] | None:
    """Goes by content, since DICOM files and recorders' clips have any suffix or none."""
    if not isinstance(path, str):
        return None
    file = Path(path)
    try:
        known = is_session(file) or is_dicom(file) or (file.is_file() and clip_kind(head_of(file)))
    except OSError:
        return None
    return read if known else None


def read(path: str | Path) -> Layers:
    """A session opens in the workbench, as does evidence where that is in use. Else it is a layer."""
    viewer = napari.current_viewer()
    if is_session(Path(path)) or (viewer and Window.find(viewer)):
        _window().lay_out().desk.open(Path(path))
        return _HANDLED
    return [_stack(Source(Path(path)))]


def sample_clip() -> Layers:
    return _sample(samples.clip())


def sample_ct() -> Layers:
    return _sample(samples.ct())


def _sample(path: Path) -> Layers:
    if (layers := read(path)) is not _HANDLED:
        return layers
    # napari insists on a layer for a sample, so it gets one for a moment.
    window = _window()
    QTimer.singleShot(0, window, lambda: window.desk.viewer.layers.remove(path.name))
    return [(np.zeros((1, 1)), {"name": path.name, "visible": False})]


def write(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Export what a layer shows. Its pixels come from the session, and the export goes on record."""
    viewer = napari.current_viewer()
    window, kind = viewer and Window.find(viewer), attributes.get("metadata", {}).get(OURS)
    if not window or not window.desk.snapshot or kind not in (EVIDENCE, HYPOTHESIS, MAP):
        raise InputError("only the evidence, hypothesis or map of an open session can be exported")
    desk, written = window.desk, list[str]()
    if kind == MAP and desk.stage.view not in get_args(MapKind):
        raise InputError("that map is no longer in view; show it again, then export it")
    what: Any = {EVIDENCE: "evidence", HYPOTHESIS: "variant"}.get(kind, desk.stage.view)
    desk.run(
        lambda _: desk.controller.writable().export(path, desk.controller.variant, what=what),
        lambda file: written.append(str(file)),
        title="Exporting",
    )
    # napari wants its answer now, so the events are run from here until the worker has it.
    waiting = QEventLoop()
    desk.jobs.busy.connect(waiting.quit)
    while not desk.jobs.idle:
        waiting.exec()
    if not written:
        raise InputError(window.workbench.message.words)
    return written


def _stack(source: Source) -> tuple[Any, ...]:
    """Frames or slices in their own units, each decoded when it is looked at."""
    import dask.array

    look = source.first()
    sheet, (_, options) = look.sheet, layer_data(look.sheet)
    display = sheet.display
    rescaled = (display.slope, display.intercept) != (1, 0)

    def plane(block_id: tuple[int, ...]) -> Any:
        own = source.look(block_id[0]).sheet
        values = own.data * own.display.slope + own.display.intercept if rescaled else own.data
        return values[None].astype(dtype)

    dtype = "float32" if rescaled else sheet.data.dtype
    chunks = ((1,) * source.count, *((side,) for side in sheet.data.shape))
    data = dask.array.map_blocks(
        plane, chunks=chunks, dtype=dtype, meta=sheet.data[None, :0].astype(dtype)
    )  # type: ignore[no-untyped-call]
    limits = sorted(end * display.slope + display.intercept for end in display.window)
    options |= {
        "name": f"{look.noun}s" if source.count > 1 else look.noun,
        "multiscale": False,
        "contrast_limits": limits,
    }
    if source.count == 1:
        return data[0].compute(), options, "image"
    units = ("pixel", *options["units"])
    along = {"scale": (1, *options["scale"]), "translate": (0, *options["translate"])}
    return data, options | along | {"units": units}, "image"

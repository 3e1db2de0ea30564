"""Everything that explorable adds to one napari window: its panels, bars and keys."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Self

import napari
from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtGui import QDropEvent, QKeySequence, QShortcut
from qtpy.QtWidgets import QApplication, QDockWidget, QMainWindow, QWidget

from explorable_napari.desk import Desk
from explorable_napari.panels.bars import StatusBar, ViewBar
from explorable_napari.panels.history import HistoryPanel
from explorable_napari.panels.workbench import Workbench
from explorable_napari.tuning import tune_drawing

PLUGIN = "explorable"
_NAPARI_DOCKS = ("layer controls", "layer list")
_WIDTHS = {"History": 270, "Workbench": 400}
_ARROWS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}
_NUDGES = {"": 0.1, "Shift+": 1.0}
"""In evidence pixels."""


def main_window(viewer: napari.Viewer) -> QMainWindow:
    # napari has no public way to a window's toolbars, shortcuts or canvas widget.
    window: QMainWindow = viewer.window._qt_window
    return window


class Window(QObject):
    """It belongs to the napari window, so a panel can be closed and opened again and lose nothing."""

    def __init__(self, viewer: napari.Viewer) -> None:
        main = self.main = main_window(viewer)
        super().__init__(main)
        tune_drawing()
        desk = self.desk = Desk(viewer)
        self.canvas = desk.stage.canvas.widget
        self.workbench, self.history = Workbench(desk), HistoryPanel(desk)
        self.view, self.status = ViewBar(desk, self.toggle_layers), StatusBar(desk)
        main.addToolBar(Qt.ToolBarArea.TopToolBarArea, self.view)
        main.addToolBar(Qt.ToolBarArea.BottomToolBarArea, self.status)
        self.history.wanted.connect(self.workbench.start_task)
        desk.wants_keys.connect(self.canvas.setFocus)
        self._bind_keys()
        self._dropping = viewer.window._qt_viewer
        self._dropping.installEventFilter(self)
        main.destroyed.connect(lambda: desk.shut_down())
        if application := QApplication.instance():
            application.aboutToQuit.connect(self.shut_down)
        # After whatever the caller opens, so that its picture does not wait for the engine.
        QTimer.singleShot(0, self, desk.load)

    @classmethod
    def find(cls, viewer: napari.Viewer) -> Self | None:
        found: Self | None = main_window(viewer).findChild(cls)
        return found

    @classmethod
    def of(cls, viewer: napari.Viewer) -> Self:
        return cls.find(viewer) or cls(viewer)

    def lay_out(self) -> Self:
        """Dock both panels, in the room of napari's layer panels."""
        self.toggle_layers(False)
        docks = [
            self.desk.viewer.window.add_plugin_dock_widget(PLUGIN, name)[0] for name in _WIDTHS
        ]
        for dock in docks:
            dock.show()
        self.main.resizeDocks(docks, list(_WIDTHS.values()), Qt.Orientation.Horizontal)
        return self

    def toggle_layers(self, shown: bool | None = None) -> None:
        """They take History's place, since a small screen has no room for all three."""
        docks = [self.main.findChild(QDockWidget, name) for name in _NAPARI_DOCKS]
        shown = any(dock and dock.isHidden() for dock in docks) if shown is None else shown
        holder = self.history.parent()
        # napari's status bar reads stored values in rows and columns, beside ours in HU and x, y.
        theirs: list[QWidget] = [*filter(None, docks), self.main.statusBar()]
        ours: list[QWidget] = [holder] if isinstance(holder, QDockWidget) else []
        # In this order, since the window would grow to hold both, and stay so.
        for widget in ours if shown else theirs:
            widget.hide()
        for widget in theirs if shown else ours:
            widget.show()

    def shut_down(self) -> None:
        self.desk.shut_down()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """A dropped file is evidence or a session. napari would open a PNG as a bare layer."""
        if isinstance(event, QDropEvent) and event.type() == QEvent.Type.Drop:
            files = [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
            if len(files) == 1 and self.workbench.isVisible():
                self.desk.open(Path(files[0]))
                return True
        return False

    def _bind_keys(self) -> None:
        desk = self.desk
        anywhere: dict[str, Callable[[], None]] = {
            "F": desk.stage.flip,
            "Ctrl+Z": desk.undo,
            "Ctrl+Shift+Z": desk.redo,
            "Ctrl+Y": desk.redo,
            "PgUp": lambda: self.status.step(-1),
            "PgDown": lambda: self.status.step(1),
        }
        self._keys = [_shortcut(keys, self.main, action) for keys, action in anywhere.items()]
        for held, size in _NUDGES.items():
            for arrow, (x, y) in _ARROWS.items():
                nudge = _shortcut(
                    held + arrow, self.canvas, partial(self._nudge, x * size, y * size)
                )
                nudge.setContext(Qt.ShortcutContext.WidgetShortcut)
                self._keys.append(nudge)
        desk.replaced.connect(self._lend_keys)
        self._lend_keys()

    def _lend_keys(self) -> None:
        """With nothing open, the keys are napari's again."""
        for key in self._keys:
            key.setEnabled(self.desk.ground is not None)

    def _nudge(self, right: float, down: float) -> None:
        drawing = self.desk.drawing
        if mark := drawing.marks[drawing.role]:
            if self.workbench.complete:
                self.workbench.explore.nudged()
            drawing.set_mark(mark.moved(right, down), drawing.role)


def _shortcut(keys: str, owner: QWidget, action: Callable[[], None]) -> QShortcut:
    shortcut = QShortcut(QKeySequence(keys), owner)
    shortcut.activated.connect(lambda: action())
    return shortcut

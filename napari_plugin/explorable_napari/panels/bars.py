"""The bars above and below the canvas: what is shown, and which frame, place and work are in hand."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QComboBox, QLabel, QSlider, QToolBar, QWidget

from explorable import InputError
from explorable.coordinates import numbers
from explorable.display import presets, windowed
from explorable_audit.evidence import Display
from explorable_napari.canvas import EVIDENCE
from explorable_napari.desk import Desk
from explorable_napari.panels.entries import Typed
from explorable_napari.panels.parts import STYLE, Gauge, button, row, tooltip
from explorable_napari.stage import View
from explorable_napari.wording import sentence

_VIEWS: dict[View, str] = {
    "evidence": "The pixels as they were recorded. F flips between them and the hypothesis.",
    "hypothesis": "The variant: one of many sharp images that fit. F flips to the evidence.",
    "side by side": "The evidence, the variant and its rivals, zooming together.",
    "unmeasured": "A map of the variant's content that the evidence did not measure.",
    "spread": "A map of how much the variants differ from one another.",
    "residual": "A map of the variant through the camera, minus the evidence.",
}
_GAP = 14
_SILENT_MILLISECONDS = 400


def _gap() -> QWidget:
    gap = QWidget()
    gap.setFixedWidth(_GAP)
    return gap


class Bar(QToolBar):
    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.setObjectName(title)
        self.setMovable(False)
        self.setContentsMargins(4, 2, 4, 2)
        self.setStyleSheet(STYLE)


class ViewBar(Bar):
    def __init__(self, desk: Desk, toggle_layers: Callable[[], object]) -> None:
        super().__init__("explorable view")
        self._desk = desk
        self.views = {
            view: button(view.capitalize(), partial(desk.stage.show, view), tip)
            for view, tip in _VIEWS.items()
        }
        self.modes = {
            "pan": button(
                "Pan", lambda: desk.drawing.arm("pan"), "Or hold Space. The wheel zooms."
            ),
            "adjust": button(
                "Adjust", lambda: desk.drawing.arm("adjust"), "Move, resize or turn the mark."
            ),
        }
        for widget in (*self.views.values(), *self.modes.values()):
            widget.setCheckable(True)
        self.fit = button("Fit", desk.stage.canvas.fit, "Show the whole image.")
        self.zoom = button("Zoom to mark", self._zoom)
        self.preset, self.window_ = QComboBox(), Typed("", "level, width")
        self.preset.setMinimumWidth(120)
        self.window_.setFixedWidth(96)
        self.window_.setToolTip(
            tooltip("The window's level and width. It changes only the display.")
        )
        self._windowing = row(QLabel("Window"), self.preset, self.window_)
        self.layers = button("Layers", toggle_layers, "Show or hide napari's own layer panels.")
        views = list(self.views.values())
        bar = row(
            *(*self.modes.values(), self.fit, self.zoom, _gap(), None),
            *(*views[:3], _gap(), *views[3:], None, _gap(), self._windowing, self.layers),
        )
        self.addWidget(bar)
        self.preset.activated.connect(self._choose)
        self.window_.changed.connect(self._type)
        for signal in (desk.stage.viewed, desk.changed, desk.drawing.armed, desk.drawing.changed):
            signal.connect(self._refresh)
        desk.replaced.connect(self._offer)
        self._offer()

    def _zoom(self) -> None:
        if mark := self._desk.drawing.marks["region"]:
            self._desk.stage.canvas.fit(mark.surroundings)

    def _offer(self) -> None:
        ground = self._desk.ground
        self.preset.clear()
        self.preset.addItems(list(presets(ground.display)) if ground else [])
        photograph = not ground or (
            ground.pixels.dtype == np.uint8 and not ground.display.spacing_mm
        )
        self._windowing.setVisible(not photograph)
        if ground:
            self._show_window(ground.display)
        self._refresh()

    def _choose(self) -> None:
        if ground := self._desk.ground:
            window = self._show_window(presets(ground.display)[self.preset.currentText()])
            self._desk.stage.set_window(window if self.preset.currentIndex() else None)

    def _type(self) -> None:
        try:
            values = numbers(self.window_.value)
            if len(values) != 2 or not np.isfinite(values).all() or not self._desk.ground:
                raise InputError("give the window's level and width, as in 40, 400")
            display = windowed(self._desk.ground.display, *values)
        except InputError as error:
            self._desk.say(sentence(error), "bad")
            return
        self.preset.setCurrentIndex(-1)
        self._desk.stage.set_window(self._show_window(display))

    def _show_window(self, display: Display) -> tuple[float, float]:
        low, high = sorted(end * display.slope + display.intercept for end in display.window)
        self.window_.set(f"{(low + high) / 2:.5g}, {high - low:.5g}")
        return (low + high) / 2, high - low

    def _refresh(self) -> None:
        desk = self._desk
        for view, widget in self.views.items():
            widget.setEnabled(bool(desk.snapshot))
            widget.setChecked(bool(desk.snapshot) and view == desk.stage.view)
        self.views["spread"].setEnabled(bool(desk.snapshot and len(desk.snapshot.rows) > 1))
        for mode, widget in self.modes.items():
            widget.setChecked(bool(desk.ground) and mode == desk.drawing.mode)
        marked = bool(desk.drawing.marks["region"])
        for widget in (self.modes["pan"], self.fit):
            widget.setEnabled(bool(desk.ground))
        self.zoom.setEnabled(marked)
        self.modes["adjust"].setEnabled(marked and not desk.stage.comparing)


class StatusBar(Bar):
    def __init__(self, desk: Desk) -> None:
        super().__init__("explorable status")
        self._desk = desk
        self.slider, self._number = QSlider(Qt.Orientation.Horizontal), QLabel()
        self.slider.setFixedWidth(260)
        self.slider.setToolTip("Page Up and Page Down step through them too.")
        self._number.setMinimumWidth(130)
        self.back, self.on = button("<", lambda: self.step(-1)), button(">", lambda: self.step(1))
        self._stepper = row(self.back, self.slider, self.on, self._number)
        self.reading = QLabel()
        self.reading.setTextFormat(Qt.TextFormat.PlainText)
        self.reading.setMinimumSize(1, 26)
        self._title, self.progress = QLabel(), Gauge()
        # Work that reports no progress gets a wandering bar instead.
        self._silent = QTimer(self, interval=_SILENT_MILLISECONDS)
        self._silent.timeout.connect(self.progress.wander)
        self.cancel = button("Cancel", desk.jobs.cancel, "What was tried stays on record.")
        self._working = row(self._title, self.progress, self.cancel)
        self.addWidget(row(self._stepper, self.reading, self._working, grow=self.reading))
        self.slider.valueChanged.connect(desk.go_to)
        desk.changed.connect(self._refresh)
        desk.jobs.busy.connect(self._show_work)
        desk.jobs.progressed.connect(self._advance)
        desk.viewer.mouse_move_callbacks.append(self._follow)
        desk.stage.canvas.sides.pointed.connect(self._read)
        self._show_work("")
        self._refresh()

    def step(self, by: int) -> None:
        self.slider.setValue(self.slider.value() + by)

    def _refresh(self) -> None:
        snapshot, look = self._desk.snapshot, self._desk.look
        place, count, words = 0, 1, ""
        if snapshot:
            evidence = snapshot.opened.evidence
            place, count = snapshot.place, len(evidence.frames)
            words = f"{evidence.axis[:-1]} {evidence.frames[place].number} ({place + 1} of {count})"
        elif look:
            place, count = look.place, look.count
            words = f"{look.noun} {place} (0 to {count - 1})"
        self.slider.blockSignals(True)
        self.slider.setMaximum(count - 1)
        if not self.slider.isSliderDown() and not self._desk.jobs.waits("place"):
            self.slider.setValue(place)
        self.slider.blockSignals(False)
        self._number.setText(words.capitalize())
        self._stepper.setVisible(count > 1)
        self.reading.setText("")

    def _show_work(self, title: str) -> None:
        if title != self._title.text() or not title:
            self._title.setText(title)
            self._advance(0)
            self._silent.start() if title else self._silent.stop()
            self._working.setVisible(bool(title))

    def _advance(self, fraction: float) -> None:
        self._silent.stop()
        self.progress.show_share(fraction)

    def _follow(self, _: Any, event: Any) -> None:
        if ground := self._desk.ground:
            self._read(*np.divide(event.position[-2:], ground.pitch)[::-1])

    def _read(self, x: float, y: float) -> None:
        ground, canvas = self._desk.ground, self._desk.stage.canvas
        top = canvas.top
        if comparison := canvas.sides.comparison:
            ground, top = comparison.sheets[0], None
        if not ground or (value := ground.reading(x, y)) is None:
            self.reading.setText("")
            return
        parts = [f"x {x:.1f}, y {y:.1f}"]
        if ground.display.spacing_mm:
            parts[0] += f" ({x * ground.pitch[1]:.1f}, {y * ground.pitch[0]:.1f} mm)"
        parts.append(f"evidence {value}")
        if top and top[0] != EVIDENCE and (over := top[1].reading(x, y)):
            parts.append(f"{top[0]} {over}")
        self.reading.setText("      ".join(parts))

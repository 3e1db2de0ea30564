"""The buttons that mark a place on the canvas, and that place in numbers."""

from collections.abc import Sequence

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QLabel, QSlider, QToolButton, QVBoxLayout, QWidget

from explorable import InputError
from explorable_napari.desk import Desk
from explorable_napari.drawing import Role
from explorable_napari.marks import Mark
from explorable_napari.panels.entries import Typed
from explorable_napari.panels.parts import button, fill, label, row
from explorable_napari.wording import sentence

_MODES = {
    "point": ("add", "Click its middle on the picture."),
    "corners": ("direct", "Click its four corners on the picture."),
    "pen": ("path", "Click to start a stroke, move the mouse, and click to end it."),
    "line": ("line", "Drag from one end to the other."),
    "box": ("rectangle", "Drag a box on the picture."),
    "ellipse": ("ellipse", "Drag an ellipse on the picture."),
    "polygon": ("polygon", "Click each corner, and double-click the last."),
    "brush": ("paint", "Paint on the picture. Ctrl+Z takes a stroke back."),
    "erase": ("erase", "Rub paint out."),
}
"""Each mode's icon among napari's, and what to do in it."""
_BUTTON_WIDTH, _ROW_WIDTH = 66, 336
_ADJUSTING = "Drag it or its handles. The arrow keys nudge it."


class Place(Typed):
    """A mark as text, which follows the canvas and can be typed over."""

    def __init__(self, desk: Desk, role: Role, hint: str, mode: str | None = None) -> None:
        self._desk, self._role, self.mode = desk, role, mode
        self._fault: InputError | None = None
        self.draw = button("Mark", self._arm, "Mark it on the picture.")
        self.clear = button("Clear", self._clear)
        super().__init__("", hint, *[self.draw] * bool(mode), self.clear)
        self.changed.connect(self._typed)
        desk.drawing.changed.connect(self._follow)
        self._follow(role)

    @property
    def mark(self) -> Mark | None:
        return self._desk.drawing.marks[self._role]

    def set(self, value: str) -> None:
        self._fault = None
        super().set(value)
        self.native.setCursorPosition(0)

    def check(self) -> None:
        """Refuse text that is no place, so that the mark before it is not used instead."""
        self._finish()
        if self._fault:
            raise self._fault

    def _arm(self) -> None:
        self._desk.stage.leave_comparison()
        self._desk.drawing.arm(self.mode or "box", self._role)

    def _clear(self) -> None:
        self._desk.drawing.set_mark(None, self._role)
        self.set("")
        if self._role == "region":
            self._desk.drawing.clear()

    def _typed(self) -> None:
        self._fault = None
        try:
            mark = Mark.typed(self.value, line=self.mode == "line")
        except InputError as error:
            self._fault = error
            self._desk.say(sentence(error), "bad")
        else:
            self._desk.drawing.set_mark(mark, self._role)

    def _follow(self, role: str) -> None:
        if role == self._role or (role == "paint" and self._fault):
            self.set(str(self.mark or ""))


class Crop(Place):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk, "region", "whole image", "box")

    @property
    def mark(self) -> Mark | None:
        return (drawn := super().mark) and drawn.whole()


class Marker(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, self._offered, self._whole = desk, tuple[str, ...](), ""
        self.buttons = {mode: self._button(mode) for mode in _MODES}
        self.hint, self.place = label(kind="hint"), Place(desk, "region", "")
        self.place.setToolTip("In evidence pixels: X,Y or X,Y,W,H, or the X,Y of each corner.")
        self._size = QSlider(Qt.Orientation.Horizontal)
        self._size.setRange(2, 80)
        self._size.setValue(desk.drawing.paint.brush)
        self._size.valueChanged.connect(self._resize_brush)
        self._brush = row(QLabel("Brush size"), self._size, grow=self._size)
        fill(
            QVBoxLayout(self), row(*self.buttons.values(), None), self.hint, self.place, self._brush
        )
        desk.drawing.armed.connect(self._refresh)
        desk.drawing.changed.connect(self._refresh)

    def offer(self, modes: Sequence[str], whole: str) -> None:
        """Show the buttons for ``modes``. ``whole`` says what no mark at all means."""
        self._offered, self._whole = tuple(modes), whole
        for mode, widget in self.buttons.items():
            widget.setVisible(mode in modes)
            widget.setMinimumWidth(_BUTTON_WIDTH if len(modes) * _BUTTON_WIDTH <= _ROW_WIDTH else 0)
        self._refresh()

    def _button(self, mode: str) -> QToolButton:
        widget, (icon, tip) = QToolButton(), _MODES[mode]
        widget.setText(mode.capitalize())
        widget.setToolTip(tip)
        widget.setIcon(QIcon(f"theme_{self._desk.viewer.theme}:/{icon}.svg"))
        widget.setIconSize(QSize(16, 16))
        widget.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        widget.setCheckable(True)
        widget.clicked.connect(lambda: self._arm(mode))
        return widget

    def _arm(self, mode: str) -> None:
        self._desk.stage.leave_comparison()
        self._desk.drawing.arm(mode)

    def _resize_brush(self, size: int) -> None:
        self._desk.drawing.paint.set_brush(size)

    def _refresh(self) -> None:
        drawing = self._desk.drawing
        mode = drawing.mode if drawing.role == "region" else ""
        for name, widget in self.buttons.items():
            widget.setChecked(name == mode)
        idle = _ADJUSTING if mode == "adjust" else "Press a button above, then mark the picture."
        self.hint.setText(_MODES[mode][1] if mode in self._offered else idle)
        self._brush.setVisible(mode in ("brush", "erase") and mode in self._offered)
        painted = "brush" in self._offered and drawing.paint.marked
        self.place.native.setPlaceholderText("The painted area" if painted else self._whole)

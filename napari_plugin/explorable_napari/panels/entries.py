"""One magicgui widget for each kind of value, and the form that lists them.

Numbers stay text until the declaration reads them: a spin box would clamp or round them silently.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, cast

from magicgui import widgets
from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QColorDialog,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from explorable_napari.panels.parts import button, column, fill, label, tooltip
from explorable_napari.wording import words_for

Browsing = Literal["open", "save", "folder"]
ANY_FILE = "All files (*)"
_SLIDER_STEPS, _WIDEST_LIST = 200, 640
_LABEL_WIDTH, _LABEL_LETTERS = 108, 14


class Entry(QWidget):
    """Its `value` is what the user gave, as the command line would pass it on."""

    changed = Signal()
    """Sent when a value is complete, and never for each letter: a preview goes on record."""

    def __init__(self, widget: Any, default: Any, *beside: QWidget) -> None:
        super().__init__()
        self.widget, self.native, self.default = widget, widget.native, default
        fill(QHBoxLayout(self), self.native, *beside, grow=self.native)

    @property
    def value(self) -> Any:
        return self.widget.value

    def set(self, value: Any) -> None:
        self.widget.value = value

    def wheel_needs_focus(self, widget: QWidget) -> None:
        """Scrolling a page must not turn the knob that passes under the pointer."""
        widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Wheel and isinstance(watched, QWidget):
            event.ignore()
            return not watched.hasFocus()
        return False


class Typed(Entry):
    def __init__(self, default: str = "", hint: str = "", *beside: QWidget) -> None:
        super().__init__(widgets.LineEdit(value=default), default, *beside)
        self.native.setPlaceholderText(hint)
        self.native.editingFinished.connect(self._finish)

    def give(self, text: str) -> None:
        """Set it as if the user had typed it."""
        self.set(text)
        self.changed.emit()

    def _finish(self) -> None:
        if self.native.isModified():
            self.native.setModified(False)
            self.changed.emit()


class Secret(Typed):
    def __init__(self, hint: str = "") -> None:
        super().__init__("", hint)
        self.native.setEchoMode(QLineEdit.EchoMode.Password)


class Knob(Typed):
    """A slider beside a typed number. The text is what counts."""

    def __init__(self, default: str, low: float, high: float, *, whole: bool = False) -> None:
        super().__init__(default, default)
        step: float = (
            1 if whole or high - low >= _SLIDER_STEPS else 0.1 if high - low > 10 else 0.01
        )
        self._step = step
        self.slider = widgets.Slider(min=round(low / step), max=round(high / step), readout=False)
        self.wheel_needs_focus(self.slider.native.findChild(QWidget) or self.slider.native)
        self.native.setFixedWidth(62)
        self.layout().insertWidget(0, self.slider.native, 1)  # type: ignore[union-attr]
        self._follow(default)
        self.widget.changed.connect(self._follow)
        self.slider.changed.connect(self._slide)

    def _slide(self, steps: int) -> None:
        self.give(f"{steps * self._step:.6g}")

    def _follow(self, text: str) -> None:
        with suppress(ValueError, OverflowError), self.slider.changed.blocked():
            steps = round(float(text or 0) / self._step)
            self.slider.value = int(min(max(steps, self.slider.min), self.slider.max))


class File(Typed):
    def __init__(self, hint: str = "", browsing: Browsing = "open", kinds: str = "") -> None:
        super().__init__("", hint, button("Browse", self._browse))
        self._browsing, self._kinds = browsing, kinds
        self.folder = Path()
        """Where a name without a folder lies."""

    @property
    def value(self) -> str:
        return str(typed_path(self.widget.value)) if self.widget.value.strip() else ""

    def _browse(self) -> None:
        if path := browse(self, self._browsing, self._kinds, str(self.folder / self.value)):
            self.give(path)


class Colour(Typed):
    def __init__(self, default: str) -> None:
        picker = button("Pick", lambda: self._pick())
        super().__init__(default, "", picker)
        self.picker = picker

    def _pick(self) -> None:
        if (colour := QColorDialog.getColor(QColor("black"), self)).isValid():
            self.give(f"{colour.red()},{colour.green()},{colour.blue()}")


class Switch(Entry):
    def __init__(self, default: bool) -> None:
        super().__init__(widgets.CheckBox(value=default, text=""), default)
        self.widget.changed.connect(self._tell)

    def _tell(self) -> None:
        self.changed.emit()


class Choice(Entry):
    """One of a list of (words, value); with ``kinds``, a file of those kinds may be added to it."""

    def __init__(self, choices: Sequence[tuple[str, Any]], default: Any, kinds: str = "") -> None:
        self._choices, self._kinds = list(choices), kinds
        beside = [button("File", self._browse, "Use a file of your own.")] if kinds else []
        super().__init__(widgets.ComboBox(choices=self._choices, value=default), default, *beside)
        shrinkable(self.native)
        self.wheel_needs_focus(self.native)
        self.native.activated.connect(self.changed)
        self._widen()

    def offer(self, choices: Sequence[tuple[str, Any]]) -> None:
        if list(choices) != self._choices:
            self._choices = self.widget.choices = list(choices)
            self._widen()

    def set(self, value: Any) -> None:
        if value not in self.widget.choices:
            self.offer([*self._choices, (Path(value).name, value)])
        super().set(value)

    def _widen(self) -> None:
        """The list shows each choice whole, though the box may not."""
        widest = max(self.fontMetrics().horizontalAdvance(words) for words, _ in self._choices)
        self.native.view().setMinimumWidth(min(round(widest * 1.2) + 30, _WIDEST_LIST))

    def _browse(self) -> None:
        if path := browse(self, "open", self._kinds):
            self.set(path)
            self.changed.emit()


class Lines(Entry):
    """A list, with one item on each line."""

    def __init__(self, hint: str, *, files: bool) -> None:
        beside = [column(button("Add", self._browse, "Add files."), None)] if files else []
        super().__init__(widgets.TextEdit(), [], *beside)
        self.native.setPlaceholderText(hint)
        self.native.setAcceptRichText(False)
        self.native.setTabChangesFocus(True)
        self.native.setStyleSheet("QTextEdit { background: rgba(128, 138, 155, 70); padding: 0 }")
        self.native.setFixedHeight(48)
        self.native.textChanged.connect(self.changed)

    @property
    def value(self) -> list[str]:
        return [line.strip() for line in self.widget.value.splitlines() if line.strip()]

    def set(self, value: Sequence[str]) -> None:
        self.native.setPlainText("\n".join(value))

    def _browse(self) -> None:
        self.set([*self.value, *QFileDialog.getOpenFileNames(self)[0]])


class Form(QWidget):
    """Entries under their names. The ``rare`` ones are folded away until they are asked for."""

    changed = Signal(str)

    def __init__(
        self, entries: Mapping[str, Entry], tips: Mapping[str, str], rare: Collection[str] = ()
    ) -> None:
        super().__init__()
        self.entries, self._captions = dict(entries), dict[str, QLabel]()
        usual, self._rare = QWidget(), QWidget()
        self._rows = {False: QFormLayout(usual), True: QFormLayout(self._rare)}
        self._folded = {name for name in entries if name in rare}
        for rows in self._rows.values():
            rows.setContentsMargins(0, 0, 0, 0)
            rows.setVerticalSpacing(3)
            rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for name, entry in entries.items():
            caption = self._captions[name] = label(words_for(name))
            caption.setFixedWidth(_LABEL_WIDTH)
            self.caption(name, caption.text())
            for widget in (caption, entry):
                widget.setToolTip(tooltip(tips.get(name, "")))
            self._rows[name in rare].addRow(caption, entry)
            entry.changed.connect(lambda name=name: self._tell(name))
        self.more = button("", self._unfold, kind="link")
        fill(QVBoxLayout(self), usual, self.more, self._rare)
        self.more.setVisible(bool(self._folded))
        self._rare.hide()
        self._count()

    def __getitem__(self, name: str) -> Entry:
        return self.entries[name]

    def values(self) -> dict[str, Any]:
        """What was changed. The rest is left to the declaration's own defaults."""
        given = {name: (entry.value, entry.default) for name, entry in self.entries.items()}
        return {
            name: value for name, (value, default) in given.items() if value not in ("", default)
        }

    def reset(self) -> None:
        for entry in self.entries.values():
            entry.set(entry.default)
        self._count()

    def explain(self, name: str, words: str) -> None:
        """Put ``words`` in plain sight, under an entry."""
        rows = self._rows[name in self._folded]
        place, _ = cast(tuple[int, Any], rows.getWidgetPosition(self.entries[name]))
        # Across both columns: in one, Qt reserves the height that the words need at their narrowest.
        hint = label(words, "hint")
        hint.setContentsMargins(_LABEL_WIDTH + rows.horizontalSpacing(), 0, 0, 2)
        rows.insertRow(place + 1, hint)

    def caption(self, name: str, words: str) -> None:
        self._captions[name].setText(words.capitalize())
        self._captions[name].setWordWrap(len(words) > _LABEL_LETTERS)

    def show_entry(self, name: str, shown: bool) -> None:
        self._rows[name in self._folded].setRowVisible(self.entries[name], shown)

    def _tell(self, name: str) -> None:
        self._count()
        self.changed.emit(name)

    def _unfold(self) -> None:
        self._rare.setVisible(self._rare.isHidden())
        self._count()

    def _count(self) -> None:
        changed = len(self._folded & self.values().keys())
        more = f"More settings ({changed} changed)" if changed else "More settings"
        self.more.setText(more if self._rare.isHidden() else "Fewer settings")


def shrinkable(box: QComboBox) -> QComboBox:
    """A long item must not widen the panel."""
    box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    box.setMaxVisibleItems(30)
    return box


def typed_path(text: str) -> Path:
    """File managers put quotes around a path that is copied."""
    path = Path(text.strip().strip("\"'"))
    with suppress(RuntimeError):  # No user has that name, as in ~copy.png.
        return path.expanduser()
    return path


def browse(parent: QWidget, browsing: Browsing, kinds: str = "", start: str = "") -> str:
    if browsing == "folder":
        return str(QFileDialog.getExistingDirectory(parent, "", start))
    kinds = ";;".join(dict.fromkeys(filter(None, [kinds, ANY_FILE])))
    if browsing == "open":
        return str(QFileDialog.getOpenFileName(parent, "", start, kinds)[0])
    # Nothing is ever overwritten, so the dialog must not offer to.
    option = QFileDialog.Option.DontConfirmOverwrite
    return str(QFileDialog.getSaveFileName(parent, "", start, kinds, options=option)[0])

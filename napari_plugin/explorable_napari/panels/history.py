"""The History panel: the tree of variants, the log, and the checker's badge."""

import html
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from qtpy.QtCore import QSize, Qt, QTimer, Signal
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import (
    QAbstractItemView,
    QPlainTextEdit,
    QTabWidget,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from explorable import Session
from explorable_napari.desk import Desk
from explorable_napari.panels.entries import Typed
from explorable_napari.panels.parts import (
    STYLE,
    Notice,
    button,
    column,
    fill,
    icon,
    row,
    tooltip,
)
from explorable_napari.snapshot import Row, Snapshot

_THUMBNAIL = QSize(64, 44)
_DEEPEST = 4
_ENTRY = '<p>{}<br><small style="color: #848d9b">{}</small><br></p>'
_ID = Qt.ItemDataRole.UserRole


class HistoryPanel(QWidget):
    wanted = Signal(str)
    """The name of a task that one of its buttons asks for."""

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self.items: dict[str, QTreeWidgetItem] = {}
        self._icons: dict[str, QIcon] = {}
        self._listed: list[tuple[str, tuple[str, ...]]] = []
        self._logged = 0
        self._subject, self._drafts = "", dict[str, tuple[str, str]]()
        self.tree = QTreeWidget()
        self.tree.setHeaderHidden(True)
        self.tree.setIconSize(_THUMBNAIL)
        self.tree.setIndentation(12)
        self.tree.setRootIsDecorated(False)
        self.tree.setItemsExpandable(False)
        self.tree.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.tree.setToolTip("Click a variant to work on it. Ctrl+click several to compare them.")
        self.name, self.note = Typed(), Typed()
        self.log, self.case_note = QPlainTextEdit(), Typed("", "Note on the case, then Enter")
        self.log.setReadOnly(True)
        self.undo = button("Undo", desk.undo, "Back to the parent. Nothing is erased. (Ctrl+Z)")
        self.redo = button("Redo", desk.redo, "(Ctrl+Shift+Z or Ctrl+Y)")
        self.badge, self.details = Notice(), Notice(160)
        self.badge.setToolTip("From the independent checker. Consistent does not mean true.")
        self.tasks = {
            name: button(name.capitalize(), partial(self.wanted.emit, name))
            for name in ("verify", "export", "report")
        }
        self.tabs = QTabWidget()
        steps = row(self.undo, self.redo)
        self.tabs.addTab(column(self.tree, self.name, self.note, steps, grow=self.tree), "Variants")
        self.tabs.addTab(column(self.log, self.case_note, grow=self.log), "Log")
        fill(
            QVBoxLayout(self),
            self.tabs,
            self.badge,
            self.details,
            row(*self.tasks.values()),
            grow=self.tabs,
        )
        self.setContentsMargins(4, 0, 0, 4)
        self.setMinimumWidth(240)
        self.setStyleSheet(STYLE)
        self.tree.itemSelectionChanged.connect(self._pick)
        self._on_enter(self.name, lambda session, text, id: session.rename(id, text))
        self._on_enter(self.note, lambda session, text, id: session.note(text, id))
        self._on_enter(self.case_note, lambda session, text, _: session.note(text))
        desk.replaced.connect(self._start_over)
        desk.changed.connect(self._refresh)
        desk.stage.windowed.connect(self._redraw)
        self._start_over()

    def _on_enter(self, entry: Typed, write: Callable[[Session, str, str], object]) -> None:
        def enter() -> None:
            desk, text = self._desk, entry.value
            if text.strip() and desk.snapshot:
                id = desk.snapshot.variant.id
                entry.set("")
                desk.run(
                    lambda _: write(desk.controller.writable(), text, id),
                    saves=True,
                    otherwise=lambda: entry.set(entry.value or text),
                )

        entry.native.returnPressed.connect(enter)

    def _pick(self) -> None:
        ids = [item.data(0, _ID) for item in self.tree.selectedItems()]
        if len(ids) > 1:
            self._desk.stage.show("side by side", ids)
        elif ids:
            self._desk.select(ids[0])

    def _start_over(self) -> None:
        self._icons, self._listed, self._logged = {}, [], 0
        self.log.clear()
        self._plant(())
        self.badge.say("")
        self.details.say("")
        for entry in (self.name, self.note, self.case_note):
            entry.set("")
        self._subject, self._drafts = "", {}
        self._refresh()

    def _redraw(self) -> None:
        self._icons, self._listed = {}, []
        self._refresh()

    def _refresh(self) -> None:
        snapshot = self._desk.snapshot
        writable = bool(snapshot and not snapshot.read_only)
        for widget in (self.name, self.note, self.case_note, self.tasks["export"]):
            widget.setEnabled(writable)
        for name in ("verify", "report"):
            self.tasks[name].setEnabled(bool(snapshot))
        self.undo.setEnabled(bool(writable and snapshot and snapshot.variant.parent))
        self.redo.setEnabled(bool(writable and snapshot and snapshot.can_redo))
        subject = snapshot.variant.id if snapshot else "a variant"
        if subject != self._subject:
            # Words that were typed about one variant must not be entered for another.
            self._drafts[self._subject] = self.name.value, self.note.value
            name, note = self._drafts.pop(subject, ("", ""))
            self.name.set(name)
            self.note.set(note)
            self._subject = subject
        self.name.native.setPlaceholderText(f"Name for {subject}, then Enter")
        self.note.native.setPlaceholderText(f"Note on {subject}, then Enter")
        if snapshot:
            self._show(snapshot)

    def _show(self, snapshot: Snapshot) -> None:
        if (listed := [(row.title, row.notes) for row in snapshot.rows]) != self._listed:
            self._listed = listed
            self._plant(snapshot.rows)
        if not self._desk.stage.comparing and not self._desk.jobs.waits("select"):
            self.tree.blockSignals(True)
            self.tree.setCurrentItem(self.items[snapshot.variant.id])
            self.tree.blockSignals(False)
            # Once the badge below it has its new height.
            QTimer.singleShot(0, self, self._reveal)
        for what, when in snapshot.log[self._logged :]:
            self.log.appendHtml(_ENTRY.format(html.escape(what), html.escape(when)))
        self._logged = len(snapshot.log)
        self.badge.say(snapshot.badge.text, snapshot.badge.tone)
        self.details.say(snapshot.badge.details)

    def _reveal(self) -> None:
        self.tree.scrollTo(self.tree.currentIndex())

    def _plant(self, rows: tuple[Row, ...]) -> None:
        """Only a branch is indented, and only so far, so that a long line of edits stays in view."""
        children = defaultdict[str | None, list[Row]](list)
        for each in rows:
            children[each.parent].append(each)
        self.tree.blockSignals(True)
        self.tree.clear()
        self.items = {}
        waiting = [(each, self.tree.invisibleRootItem(), 0) for each in children[None][::-1]]
        while waiting:
            each, under, depth = waiting.pop()
            item = self.items[each.id] = self._item(each, under)
            following = children[each.id]
            if len(following) > 1 and depth < _DEEPEST:
                under, depth = item, depth + 1
            waiting += [(child, under, depth) for child in following[::-1]]
        self.tree.expandAll()
        self.tree.blockSignals(False)

    def _item(self, each: Row, under: QTreeWidgetItem) -> QTreeWidgetItem:
        origin = ", ".join(filter(None, [each.parent and f"from {each.parent}", each.misfit]))
        notes = [f"Note: {note.splitlines()[0]}" for note in each.notes[-1:] if note]
        lines = [f"{each.id}  {each.name or each.made}", each.made * bool(each.name), origin]
        item = QTreeWidgetItem(under, ["\n".join(filter(None, [*lines, *notes]))])
        item.setData(0, _ID, each.id)
        item.setToolTip(0, tooltip("\n".join([*filter(None, lines), *each.notes])))
        if each.id not in self._icons:
            self._icons[each.id] = icon(self._desk.stage.thumbnail(each), _THUMBNAIL)
        item.setIcon(0, self._icons[each.id])
        return item

"""A step's alternatives as thumbnails, from which a region can be adopted."""

from collections import Counter

from qtpy.QtCore import QSize, Qt, QTimer, Signal
from qtpy.QtWidgets import QListView, QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from explorable import InputError
from explorable.tools import Adopt
from explorable_napari.desk import Desk
from explorable_napari.panels.parts import button, fill, icon, label
from explorable_napari.snapshot import Row, Snapshot
from explorable_napari.wording import sentence

_SIDE, _CELL, _ACROSS = 72, QSize(82, 98), 4


class Gallery(QWidget):
    shown = Signal()

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, self._rows, self._base = desk, list[Row](), ""
        self._wanted = False
        self._line: list[str] = []
        """The alternatives' parent, and the variants that parts were adopted into."""
        self.thumbnails = QListWidget()
        self.thumbnails.setViewMode(QListView.ViewMode.IconMode)
        self.thumbnails.setMovement(QListView.Movement.Static)
        self.thumbnails.setIconSize(QSize(_SIDE, _SIDE))
        self.thumbnails.setGridSize(_CELL)
        self.thumbnails.itemClicked.connect(self._pick)
        self.adopt = button("Adopt", self._adopt)
        hint = label("Click one to see it. Mark a part of it to adopt that part.", "hint")
        heading = label("Alternative hypotheses", "heading")
        fill(QVBoxLayout(self), heading, self.thumbnails, hint, self.adopt)
        desk.changed.connect(self._refresh)
        desk.replaced.connect(self._forget)
        desk.stage.windowed.connect(self._draw)
        self._refresh()

    def offer(self, wanted: bool) -> None:
        self._wanted = wanted
        self._refresh()

    def _forget(self) -> None:
        self._rows = []
        self._refresh()

    def _refresh(self) -> None:
        snapshot = self._desk.snapshot
        rows = _alternatives(snapshot) if snapshot else []
        self.setVisible(bool(rows) and self._wanted)
        if not snapshot or not rows:
            return
        ids = [row.id for row in rows]
        if ids != [row.id for row in self._rows]:
            self._rows, self._base = rows, rows[0].parent or ""
            self._line = [self._base]
            self.thumbnails.clear()
            self.thumbnails.addItems(ids)
            self._draw()
            self.thumbnails.setFixedHeight(_CELL.height() * min(-(-len(rows) // _ACROSS), 2) + 6)
            QTimer.singleShot(0, self.shown.emit)
        own = snapshot.variant.id
        if own in self._line:
            # So that a part which was undone does not come back with the next.
            self._base = own
        self.thumbnails.setCurrentRow(ids.index(own) if own in ids else -1)
        self.adopt.setEnabled(own in ids and not snapshot.read_only)
        self.adopt.setText(f"Adopt the marked part{f' of {own}' * (own in ids)} into {self._base}")

    def _draw(self) -> None:
        for index, row in enumerate(self._rows):
            picture = icon(self._desk.stage.thumbnail(row), self.thumbnails.iconSize())
            self.thumbnails.item(index).setIcon(picture)

    def _pick(self, item: QListWidgetItem) -> None:
        self._desk.select(item.data(Qt.ItemDataRole.DisplayRole))

    def _adopt(self) -> None:
        desk, base = self._desk, self._base
        if not desk.snapshot:
            return
        try:
            values = desk.drawing.parameters(Adopt.model_fields) | {
                "variant": desk.snapshot.variant.id
            }
        except InputError as error:
            desk.say(sentence(error), "bad")
            return

        def adopted(id: str) -> None:
            # Parts of several alternatives add up in one line of variants.
            self._line.append(id)
            desk.stage.show_variant()
            self._refresh()

        desk.run(
            lambda progress: desk.controller.apply(Adopt(**values), progress, parent=base).id,
            adopted,
            title="Adopting",
        )


def _alternatives(snapshot: Snapshot) -> list[Row]:
    """Those that the variant is one of, or else the latest that were made."""
    counts = Counter(row.record for row in snapshot.rows)
    steps = [record for record, count in counts.items() if count > 1]
    step = snapshot.variant.record if snapshot.variant.record in steps else max(steps, default=0)
    return [row for row in snapshot.rows if row.record == step]

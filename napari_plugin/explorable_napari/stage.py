"""Which of a session's pictures is on the canvas."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QObject, Signal

from explorable.display import shown
from explorable.exports import MapKind
from explorable_napari.canvas import EVIDENCE, HYPOTHESIS, MAP, MOST_COMPARED, PREVIEW, Canvas
from explorable_napari.jobs import Job
from explorable_napari.sheets import Comparison, Sheet
from explorable_napari.snapshot import Row, Snapshot

if TYPE_CHECKING:
    from explorable_napari.desk import Desk

View = Literal["evidence", "hypothesis", "side by side"] | MapKind


class Stage(QObject):
    viewed = Signal()
    windowed = Signal()

    def __init__(self, desk: "Desk") -> None:
        super().__init__()
        self._desk, self.canvas = desk, Canvas(desk.viewer)
        self._view: View = "hypothesis"
        self._over: dict[str, Sheet] = {}
        desk.drawing.changed.connect(self.leave_comparison)

    @property
    def view(self) -> View:
        """The one that was chosen, unless this frame of a clip has no variants to show."""
        snapshot = self._desk.snapshot
        return "evidence" if snapshot and _off_reference(snapshot) else self._view

    @property
    def comparing(self) -> bool:
        return self._view == "side by side"

    def reset(self) -> None:
        self._over, self._view = {}, "hypothesis"
        self.canvas.reset(self._desk.ground)

    def follow(self, before: Snapshot, snapshot: Snapshot) -> None:
        """Show a session as it is after some work."""
        self._over.pop(PREVIEW, None)
        moved = snapshot.variant.id != before.variant.id
        if moved and self._view in get_args(MapKind):
            self.show(self._view)
        if moved or snapshot.place != before.place:
            self._over = {}
            self._set("evidence" if self._view == "evidence" else "hypothesis")
        elif not self.comparing:
            self.paint()

    def show(self, view: View, ids: Sequence[str] = ()) -> None:
        """``ids`` are the variants to show side by side."""
        desk, controller = self._desk, self._desk.controller
        if not (snapshot := desk.snapshot):
            return
        desk.say("")
        if view != "evidence" and _off_reference(snapshot):
            desk.go_to(0)
        if view == "side by side":
            chosen = list(ids or _rivals(snapshot))[:MOST_COMPARED]
            desk.jobs.start(Job(lambda _: controller.comparison(chosen), self._compare, key="view"))
        elif view == "evidence" or view == "hypothesis":
            desk.jobs.drop("view")
            self._set(view)
        else:
            kind = view

            def mapped(sheet: Sheet) -> None:
                self._over = {MAP: sheet}
                self._set(kind)

            desk.jobs.start(Job(lambda _: controller.map(kind), mapped, "Mapping", "view"))

    def show_variant(self, *_: object) -> None:
        """Bring the variant into view, unless one of its maps is wanted."""
        if self._view in ("evidence", "side by side"):
            self.show("hypothesis")

    def leave_comparison(self) -> None:
        if self.comparing:
            self.show("hypothesis")

    def flip(self) -> None:
        self.show("hypothesis" if self.view == "evidence" else "evidence")

    def show_preview(self, sheet: Sheet | None) -> None:
        if sheet and self._desk.snapshot:
            self._over = {PREVIEW: sheet}
            self._set("hypothesis")
        elif self._over.pop(PREVIEW, None) and not self.comparing:
            self.paint()

    def set_window(self, window: tuple[float, float] | None) -> None:
        self.canvas.set_window(window)
        self.windowed.emit()

    def thumbnail(self, row: Row) -> NDArray[np.uint8]:
        """Under the window that the canvas has."""
        assert self._desk.snapshot
        return shown(row.thumbnail, self.canvas.display(self._desk.snapshot.hypothesis))

    def paint(self) -> None:
        snapshot, ground = self._desk.snapshot, self._desk.ground
        sheets = {EVIDENCE: ground} if ground else {}
        if snapshot and self.view != "evidence":
            over = PREVIEW if self._view == "hypothesis" else MAP
            sheets[HYPOTHESIS] = snapshot.hypothesis
            sheets |= {name: sheet for name, sheet in self._over.items() if name == over}
        self.canvas.show(sheets)

    def _set(self, view: View) -> None:
        self._view = view
        self.paint()
        self.viewed.emit()

    def _compare(self, comparison: Comparison) -> None:
        drawing = self._desk.drawing
        drawing.arm("pan")
        self._view = "side by side"
        if (mark := drawing.marks["region"]) and mark.lies_in(comparison.focus):
            comparison = replace(comparison, focus=mark.surroundings)
        self.canvas.side_by_side(comparison)
        self.viewed.emit()


def _off_reference(snapshot: Snapshot) -> bool:
    """Whether the frame in view is not the one that a clip's variants stand on."""
    return snapshot.opened.evidence.axis == "frames" and snapshot.place > 0


def _rivals(snapshot: Snapshot) -> list[str]:
    """The variant with the latest others of its parent, or else with the parent itself."""
    own = snapshot.variant
    others = [row.id for row in snapshot.rows if row.parent == own.parent and row.id != own.id]
    ids = {own.id, *(others[1 - MOST_COMPARED :] or [own.parent or own.id])}
    return [row.id for row in snapshot.rows if row.id in ids]

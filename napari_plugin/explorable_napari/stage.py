"""Which of a session's pictures is on the canvas."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QObject, Signal

from explorable.display import shown
from explorable.exports import MapKind
from explorable_napari.canvas import EVIDENCE, HYPOTHESIS, MAP, PREVIEW, Canvas
from explorable_napari.jobs import Job
from explorable_napari.sheets import Comparison, Sheet
from explorable_napari.snapshot import Row, Snapshot

if TYPE_CHECKING:
    from explorable_napari.desk import Desk

View = Literal["evidence", "hypothesis", "side by side"] | MapKind
MOST_COMPARED = 5
Result = TypeVar("Result")


class Stage(QObject):
    viewed = Signal()
    windowed = Signal()

    def __init__(self, desk: "Desk") -> None:
        super().__init__()
        self._desk, self.canvas = desk, Canvas(desk.viewer)
        self._view: View = "hypothesis"
        self._over: dict[str, Sheet] = {}
        self._comparison: Comparison | None = None
        self._requests = 0
        desk.drawing.changed.connect(self.leave_comparison)

    @property
    def view(self) -> View:
        """The one that was chosen, unless this frame of a clip has no variants to show."""
        snapshot = self._desk.snapshot
        return "evidence" if snapshot and _off_reference(snapshot) else self._view

    @property
    def comparing(self) -> bool:
        return self._view == "side by side"

    @property
    def previewing(self) -> bool:
        return PREVIEW in self._over

    def reset(self) -> None:
        self._over, self._view = {}, "hypothesis"
        self.canvas.reset(self._desk.ground)

    def follow(self, before: Snapshot, snapshot: Snapshot) -> None:
        """Show a session as it is after some work."""
        moved = snapshot.variant.id != before.variant.id
        if moved and self._view in get_args(MapKind):
            self.show(self._view)
        if moved or snapshot.place != before.place:
            self._over = {}
            self._set("evidence" if self._view == "evidence" else "hypothesis")
        else:
            self.paint()

    def show(self, view: View, ids: Sequence[str] = ()) -> None:
        """``ids`` are the variants to show side by side."""
        desk, controller = self._desk, self._desk.controller
        if not (snapshot := desk.snapshot):
            return
        desk.say("")
        self._requests += 1
        desk.jobs.drop("view")
        if view != "evidence":
            self.to_reference()
        if view == "side by side":
            chosen = list(ids or _rivals(snapshot))[:MOST_COMPARED]
            if len(ids) > MOST_COMPARED:
                desk.say(f"Only the first {MOST_COMPARED} are shown side by side.")
            self._fetch(lambda: controller.comparison(chosen), self._compare)
        elif view == "evidence" or view == "hypothesis":
            self._set(view)
        else:
            kind = view

            def mapped(sheet: Sheet) -> None:
                self._over = {MAP: sheet}
                self._set(kind)

            self._fetch(lambda: controller.map(kind), mapped, "Mapping")

    def to_reference(self) -> None:
        """Go to the frame that a clip's variants stand on."""
        if self._desk.snapshot and _off_reference(self._desk.snapshot):
            self._desk.go_to(0)

    def show_variant(self, *_: object) -> None:
        """Bring the variant into view, unless one of its maps, or another view, is wanted."""
        if self._view in ("evidence", "side by side") and not self._desk.jobs.waits("view"):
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
        elif self._over.pop(PREVIEW, None):
            self._set(self._view)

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
        if snapshot:
            # Even while it is hidden: the worker changes its pixels, and its caption must follow.
            sheets |= {HYPOTHESIS: snapshot.hypothesis, **self._over}
        over = PREVIEW if self._view == "hypothesis" else MAP
        self.canvas.show(sheets, [EVIDENCE, *[HYPOTHESIS, over] * (self.view != "evidence")])
        self._comparison = self._comparison if self.comparing else None
        self.canvas.sides.present(self._comparison)

    def _fetch(
        self, work: Callable[[], Result], show: Callable[[Result], None], title: str = ""
    ) -> None:
        """Have the worker make a view, and show it unless another has been chosen meanwhile."""

        def arrived(result: Result) -> None:
            if request == self._requests:
                show(result)

        request = self._requests
        self._desk.jobs.start(Job(lambda _: work(), arrived, title, "view"))

    def _set(self, view: View) -> None:
        self._view = view
        self.paint()
        self.viewed.emit()

    def _compare(self, comparison: Comparison) -> None:
        drawing = self._desk.drawing
        drawing.arm("pan")
        if (mark := drawing.marks["region"]) and mark.lies_in(comparison.focus):
            comparison = replace(comparison, focus=mark.surroundings)
        self._comparison = comparison
        self._set("side by side")


def _off_reference(snapshot: Snapshot) -> bool:
    """Whether the frame in view is not the one that a clip's variants stand on."""
    return snapshot.opened.evidence.axis == "frames" and snapshot.place > 0


def _rivals(snapshot: Snapshot) -> list[str]:
    """The variant with the latest others of its parent, or else with the parent itself."""
    own = snapshot.variant
    others = [row.id for row in snapshot.rows if row.parent == own.parent and row.id != own.id]
    ids = {own.id, *(others[1 - MOST_COMPARED :] or [own.parent or own.id])}
    return [row.id for row in snapshot.rows if row.id in ids]

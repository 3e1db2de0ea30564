"""What the panels of one viewer share: the controller, its worker, the canvas and the marks."""

import gc
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import napari
import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QObject, Signal

from explorable import InputError
from explorable.display import shown
from explorable.engine.outcome import Progress
from explorable.exports import MapKind
from explorable_audit.wording import visible
from explorable_napari.canvas import EVIDENCE, HYPOTHESIS, MAP, MOST_COMPARED, PREVIEW, Canvas
from explorable_napari.controller import Controller
from explorable_napari.drawing import Drawing
from explorable_napari.jobs import Job, Jobs, Report
from explorable_napari.sheets import Comparison, Sheet
from explorable_napari.snapshot import Row, Snapshot, Tone
from explorable_napari.sources import Look, Source, damaged, is_session
from explorable_napari.wording import Cancelled, sentence

View = Literal["evidence", "hypothesis", "side by side"] | MapKind
Result = TypeVar("Result")
_PREVIEW_SECONDS = 0.2


class Desk(QObject):
    """Lives on the main thread. It shows either a session, or evidence that awaits one."""

    changed = Signal()
    """There is a new `snapshot` or `look`."""
    replaced = Signal()
    """Another session or other evidence has been opened, or none is open any more."""
    viewed = Signal()
    windowed = Signal()
    said = Signal(str, str)
    loaded = Signal()
    """The engine has been imported, so the tools' and tests' forms can be made."""
    wants_keys = Signal()
    """The canvas should have the keyboard, so that F and the arrows do not land in a form."""
    _previewed = Signal(object)

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__()
        self.viewer, self.controller, self.jobs = viewer, Controller(), Jobs()
        self.canvas, self.drawing = Canvas(viewer), Drawing(viewer)
        self.snapshot: Snapshot | None = None
        self.look: Look | None = None
        self.view: View = "hypothesis"
        self.examiner = ""
        self._source: Source | None = None
        self._over: dict[str, Sheet] = {}
        self.jobs.failed.connect(self._fail)
        self._previewed.connect(self.show_preview)

    @property
    def idle(self) -> bool:
        return self.jobs.idle and self.drawing.settled

    @property
    def ground(self) -> Sheet | None:
        """The evidence on the canvas."""
        return self.snapshot.evidence if self.snapshot else self.look.sheet if self.look else None

    @property
    def shown(self) -> View:
        """The view, but for a frame of a clip that has no variants to show."""
        return "evidence" if self.snapshot and _off_reference(self.snapshot) else self.view

    def say(self, words: str, tone: Tone = "plain") -> None:
        self.said.emit(visible(words), tone)

    def load(self) -> None:
        def work(_: Report) -> None:
            for module in ("explorable.engine.core", "explorable.verdicts"):
                import_module(module)
            # A full collection of torch's and napari's objects stops every thread for 0.25 s.
            gc.freeze()

        self.jobs.start(Job(work, lambda _: self.loaded.emit()))

    def run(
        self,
        work: Callable[[Report], Result],
        then: Callable[[Result], object] | None = None,
        *,
        title: str = "",
        key: str = "",
    ) -> None:
        """Do ``work`` on the worker, show the session as it then is, and hand ``then`` the result."""

        def both(report: Report) -> tuple[Any, BaseException | None, Snapshot | None]:
            result = error = None
            try:
                result = work(self._with_previews(report))
            except (Exception, Cancelled) as caught:
                error = caught
            return result, error, self.controller.snapshot()

        def done(outcome: tuple[Any, BaseException | None, Snapshot | None]) -> None:
            result, error, snapshot = outcome
            self._take(snapshot)
            if error:
                self._fail(error)
            elif then:
                then(result)

        if title:
            self.say("")
            self.wants_keys.emit()
        self.jobs.start(Job(both, done, title, key))

    def open(self, path: Path, *, read_only: bool | None = None, **choices: Any) -> None:
        """Open a session, or show evidence so that a session can be started from it."""
        who = self.examiner or None

        def work(_: Report) -> str | Look:
            if is_session(path):
                words = self.controller.open(path, who=who, read_only=read_only)
                self._hold(None)
                return words
            source = Source(path, **choices)
            look = source.first()
            self.controller.close()
            self._hold(source)
            return look

        def opened(result: str | Look) -> None:
            if isinstance(result, Look):
                self.look = result
                self._replace()
            else:
                self.say(result)

        self.run(work, opened, title="Opening")

    def create(self, evidence: Path, path: Path, **options: Any) -> None:
        """Start a session, with the options of `Session.create`."""

        def work(progress: Report) -> None:
            self.controller.create(evidence, path, progress=progress, **options)
            self._hold(None)

        self.run(work, title="Making the first variant")

    def close(self) -> None:
        def work(_: Report) -> None:
            self._hold(None)
            self.controller.close()

        def closed(_: None) -> None:
            self.look = None
            self._replace()

        self.run(work, closed, title="Closing")

    def shut_down(self) -> None:
        """Stop any work, and leave the session as one file."""
        self.jobs.close()
        self._hold(None)
        self.controller.close()

    def select(self, id: str) -> None:
        self.run(lambda _: self.controller.select(id), self.show_variant, key="select")

    def undo(self) -> None:
        if not self.drawing.undo_stroke() and self.snapshot:
            self.run(lambda _: self.controller.undo(), self.show_variant)

    def redo(self) -> None:
        if not self.drawing.undo_stroke(redo=True) and self.snapshot:
            self.run(lambda _: self.controller.redo(), self.show_variant)

    def go_to(self, place: int) -> None:
        """Show another frame or slice, of the session or of the evidence that awaits one."""

        def seen(look: Look) -> None:
            if self.look:
                self.look = look
                self._paint()
                self.changed.emit()

        if self.snapshot:
            self.run(lambda _: self.controller.look_at(place), key="place")
        elif (source := self._source) and (before := self.look):

            def read(_: Report) -> Look:
                try:
                    return source.look(place)
                except InputError:
                    return damaged(before, place)

            self.jobs.start(Job(read, seen, key="place"))

    def show_variant(self, *_: object) -> None:
        """Bring the variant into view, unless one of its maps is wanted."""
        if self.view in ("evidence", "side by side"):
            self.show("hypothesis")

    def show(self, view: View, ids: Sequence[str] = ()) -> None:
        """Choose what the canvas shows. ``ids`` are the variants to show side by side."""
        if not (snapshot := self.snapshot):
            return
        if view == "side by side":
            chosen = list(ids or _rivals(snapshot))[:MOST_COMPARED]
            self.jobs.start(
                Job(lambda _: self.controller.comparison(chosen), self._compare, key="view")
            )
        elif view == "evidence" or view == "hypothesis":
            self.jobs.drop("view")
            if view == "hypothesis" and _off_reference(snapshot):
                self.go_to(0)
            self._set_view(view)
        else:
            kind = view

            def mapped(sheet: Sheet) -> None:
                self._over = {MAP: sheet}
                self._set_view(kind)

            self.jobs.start(Job(lambda _: self.controller.map(kind), mapped, "Mapping", "view"))

    def set_window(self, window: tuple[float, float] | None) -> None:
        self.canvas.set_window(window)
        self.windowed.emit()

    def thumbnail(self, row: Row) -> NDArray[np.uint8]:
        assert self.snapshot
        return shown(row.thumbnail, self.canvas.display(self.snapshot.hypothesis))

    def flip(self) -> None:
        self.show("hypothesis" if self.shown == "evidence" else "evidence")

    def show_preview(self, sheet: Sheet | None) -> None:
        if sheet and self.snapshot:
            self._over = {PREVIEW: sheet}
            self._set_view("hypothesis")
        elif self._over.pop(PREVIEW, None):
            self._paint()

    def _with_previews(self, report: Report) -> Report:
        last = time.monotonic()

        def progress(update: Progress) -> None:
            nonlocal last
            report(update)
            if update.preview and time.monotonic() - last > _PREVIEW_SECONDS:
                self._previewed.emit(self.controller.sheet_for(update.preview()))
                last = time.monotonic()

        return progress

    def _hold(self, source: Source | None) -> None:
        before, self._source = self._source, source
        if before:
            before.close()

    def _take(self, snapshot: Snapshot | None) -> None:
        before, self.snapshot = self.snapshot, snapshot
        if not snapshot and not before:
            return
        if not snapshot or not before or snapshot.opened is not before.opened:
            self.look = None
            self._replace()
            return
        self._over.pop(PREVIEW, None)
        moved = snapshot.variant.id != before.variant.id
        if moved and self.view in get_args(MapKind):
            self.show(self.view)
        if moved or snapshot.place != before.place:
            self._over = {}
            self._set_view("evidence" if self.view == "evidence" else "hypothesis")
        elif self.view != "side by side":
            self._paint()
        self.changed.emit()

    def _replace(self) -> None:
        self.canvas.reset(self.ground)
        self.drawing.reset(self.ground, self.snapshot.opened.camera.scale if self.snapshot else 1)
        self._over = {}
        self._set_view("hypothesis")
        self.canvas.fit()
        self.changed.emit()
        self.replaced.emit()

    def _set_view(self, view: View) -> None:
        self.view = view
        self._paint()
        self.viewed.emit()

    def _paint(self) -> None:
        snapshot, sheets = self.snapshot, {EVIDENCE: self.ground} if self.ground else {}
        if snapshot and self.shown != "evidence":
            over = PREVIEW if self.view == "hypothesis" else MAP
            sheets[HYPOTHESIS] = snapshot.hypothesis
            sheets |= {name: sheet for name, sheet in self._over.items() if name == over}
        if sheets:
            self.canvas.show(sheets)

    def _compare(self, comparison: Comparison) -> None:
        self.drawing.arm("pan")
        self.view = "side by side"
        if (mark := self.drawing.marks["region"]) and mark.lies_in(comparison.focus):
            comparison = replace(comparison, focus=mark.surroundings)
        self.canvas.side_by_side(comparison)
        self.viewed.emit()

    def _fail(self, error: BaseException) -> None:
        self.say(sentence(error), "plain" if isinstance(error, Cancelled) else "bad")
        self.viewed.emit()


def _off_reference(snapshot: Snapshot) -> bool:
    """Whether the frame in view is not the one that a clip's variants stand on."""
    return snapshot.opened.evidence.axis == "frames" and snapshot.place > 0


def _rivals(snapshot: Snapshot) -> list[str]:
    """The variant with the latest others of its parent, or else with the parent itself."""
    own = snapshot.variant
    others = [row.id for row in snapshot.rows if row.parent == own.parent and row.id != own.id]
    ids = {own.id, *(others[1 - MOST_COMPARED :] or [own.parent])}
    return [row.id for row in snapshot.rows if row.id in ids]

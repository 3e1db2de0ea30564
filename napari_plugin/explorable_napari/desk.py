"""What the panels of one viewer share: the controller, its worker, the pictures and the marks."""

import math
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import napari
from qtpy.QtCore import QObject, Signal

from explorable import InputError
from explorable.engine.outcome import Progress
from explorable_audit.wording import visible
from explorable_napari.controller import Controller
from explorable_napari.drawing import Drawing
from explorable_napari.jobs import Job, Jobs, Report
from explorable_napari.sheets import Sheet
from explorable_napari.snapshot import Snapshot, Tone
from explorable_napari.sources import Look, Source, damaged, is_session
from explorable_napari.stage import Stage
from explorable_napari.tuning import spare_imports
from explorable_napari.wording import Cancelled, sentence

Result = TypeVar("Result")
_PREVIEW_SECONDS = 0.2


class Desk(QObject):
    """Lives on the main thread. It shows either a session, or evidence that awaits one."""

    changed = Signal()
    """There is a new `snapshot` or `look`."""
    replaced = Signal()
    """Another session or other evidence has been opened, or none is open any more."""
    said = Signal(str, str)
    loaded = Signal()
    """The engine has been imported, so the tools' and tests' forms can be made."""
    wants_keys = Signal()
    """The canvas should have the keyboard, so that F and the arrows do not land in a form."""
    _previewed = Signal(object)

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__()
        self.viewer, self.controller, self.jobs = viewer, Controller(), Jobs()
        self.drawing = Drawing(viewer)
        self.stage = Stage(self)
        self.snapshot: Snapshot | None = None
        self.look: Look | None = None
        self.examiner = ""
        self._source: Source | None = None
        self._previewable = 0.0
        self.jobs.failed.connect(self._fail)
        self._previewed.connect(self._show_preview)

    @property
    def idle(self) -> bool:
        return self.jobs.idle and self.drawing.settled

    @property
    def ground(self) -> Sheet | None:
        """The evidence on the canvas."""
        return self.snapshot.evidence if self.snapshot else self.look.sheet if self.look else None

    def say(self, words: str, tone: Tone = "plain") -> None:
        self.said.emit(visible(words), tone)

    def load(self) -> None:
        def work(_: Report) -> None:
            for module in ("explorable.engine.core", "explorable.verdicts"):
                import_module(module)
            spare_imports()

        self.jobs.start(Job(work, lambda _: self.loaded.emit(), opens=True))

    def run(
        self,
        work: Callable[[Report], Result],
        then: Callable[[Result], object] | None = None,
        *,
        title: str = "",
        key: str = "",
        opens: bool = False,
        saves: bool = False,
        otherwise: Callable[[], object] | None = None,
    ) -> None:
        """Do ``work`` on the worker, show the session as it then is, and hand ``then`` the result.

        ``otherwise`` is called if it fails. The other options are those of `Job`.
        """

        def both(report: Report) -> tuple[Any, BaseException | None, Snapshot | None]:
            result = error = None
            try:
                result = work(self._with_previews(report))
            except (Exception, Cancelled) as caught:
                error = caught
            try:
                return result, error, self.controller.snapshot()
            except Exception as caught:
                # Nothing may be done to a session that cannot be shown.
                self.controller.close()
                return None, caught, None

        def done(outcome: tuple[Any, BaseException | None, Snapshot | None]) -> None:
            result, error, snapshot = outcome
            self._take(snapshot)
            if error:
                self._fail(error)
                if otherwise:
                    otherwise()
            elif then:
                then(result)

        if title:
            self.say("")
            self.wants_keys.emit()
        self.jobs.start(Job(both, done, title, key, opens, saves))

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
            elif result:
                self.say(result)

        self.run(work, opened, title="Opening", opens=True)

    def create(self, evidence: Path, path: Path, **options: Any) -> None:
        """Start a session, with the options of `Session.create`."""

        def work(progress: Report) -> None:
            self.controller.create(evidence, path, progress=progress, **options)
            self._hold(None)

        self.run(work, title="Making the first variant", opens=True)

    def close(self) -> None:
        def work(_: Report) -> None:
            self._hold(None)
            self.controller.close()

        def closed(_: None) -> None:
            self.look = None
            self._replace()

        self.run(work, closed, title="Closing", opens=True)

    def shut_down(self) -> None:
        """Stop any work, and leave the session as one file."""
        self.jobs.close()
        self._hold(None)
        self.controller.close()

    def select(self, id: str) -> None:
        self.run(lambda _: self.controller.select(id), self.stage.show_variant, key="select")

    def undo(self) -> None:
        if not self.drawing.undo_stroke() and self.snapshot:
            self.run(lambda _: self.controller.undo(), self.stage.show_variant)

    def redo(self) -> None:
        if not self.drawing.undo_stroke(redo=True) and self.snapshot:
            self.run(lambda _: self.controller.redo(), self.stage.show_variant)

    def go_to(self, place: int) -> None:
        """Show another frame or slice, of the session or of the evidence that awaits one."""

        def seen(look: Look) -> None:
            if self.look and self._source is source:
                self.look = look
                self.stage.paint()
                self.changed.emit()

        source, before = self._source, self.look
        if self.snapshot:
            self.run(lambda _: self.controller.look_at(place), key="place")
        elif source and before:

            def read(_: Report) -> Look:
                try:
                    return source.look(place)
                except InputError:
                    return damaged(before, place)

            self.jobs.start(Job(read, seen, key="place"))

    def _with_previews(self, report: Report) -> Report:
        self._previewable = time.monotonic() + _PREVIEW_SECONDS

        def progress(update: Progress) -> None:
            report(update)
            if update.preview and time.monotonic() > self._previewable:
                # None follows until this one is shown, so a slow screen gathers no backlog.
                self._previewable = math.inf
                self._previewed.emit(self.controller.sheet_for(update.preview()))

        return progress

    def _show_preview(self, sheet: Sheet) -> None:
        self.stage.show_preview(sheet)
        self._previewable = time.monotonic() + _PREVIEW_SECONDS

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
        self.stage.follow(before, snapshot)
        self.changed.emit()

    def _replace(self) -> None:
        lost = self.jobs.start_over()
        self.stage.reset()
        self.drawing.reset(self.ground, self.snapshot.opened.camera.scale if self.snapshot else 1)
        self.stage.paint()
        self.stage.canvas.fit()
        self.changed.emit()
        self.replaced.emit()
        if lost:
            self.say("Not done: your last action, since its session had been closed.", "caution")

    def _fail(self, error: BaseException) -> None:
        self.say(sentence(error), "plain" if isinstance(error, Cancelled) else "bad")
        # A preview would pass for one of the settings that failed.
        self.stage.show_preview(None)
        self.stage.viewed.emit()

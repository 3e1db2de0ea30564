"""One piece of work at a time, off the main thread, in the order asked for."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from qtpy.QtCore import QObject, Signal

from explorable.engine.outcome import Progress
from explorable_napari.tuning import give_way
from explorable_napari.wording import Cancelled

Report = Callable[[Progress], None]
_REPORT_SECONDS = 0.1


@dataclass(frozen=True)
class Job:
    work: Callable[[Report], Any]
    then: Callable[[Any], object]
    """Called on the main thread with the result, unless the work failed or was cancelled."""
    title: str = ""
    """Shown beside a progress bar. Work that takes only a moment has none."""
    key: str = ""
    """A job replaces a waiting one with the same key, so that a moving knob leaves no backlog."""
    opens: bool = False
    """It means the same whichever session is open when its turn comes."""
    saves: bool = False
    """It holds the user's words, so it is done even if the window closes first."""


class Jobs(QObject):
    busy = Signal(str)
    """The title of the work in hand, which is empty when there is none to speak of."""
    progressed = Signal(float)
    failed = Signal(object)
    _ended = Signal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self._worker = ThreadPoolExecutor(1, "explorable", give_way)
        self._waiting: deque[Job] = deque()
        self._running: Job | None = None
        self._cancel, self._reported, self._closed = threading.Event(), 0.0, False
        self._ended.connect(self._end)

    @property
    def idle(self) -> bool:
        return not self._running and not self._waiting

    @property
    def title(self) -> str:
        return next((job.title for job in (self._running, *self._waiting) if job and job.title), "")

    def start(self, job: Job) -> None:
        if not self._closed:
            for waiting in reversed(self._waiting):
                # An edit that waits relies on what was asked for before it.
                if not waiting.key:
                    break
                if waiting.key == job.key:
                    self._waiting.remove(waiting)
                    break
            self._waiting.append(job)
            self._next()

    def waits(self, key: str) -> bool:
        return any(job.key == key for job in self._waiting)

    def drop(self, key: str) -> None:
        """Forget the waiting job with this key."""
        self._waiting = deque(job for job in self._waiting if job.key != key)

    def start_over(self) -> bool:
        """Forget what was meant for the session before. Says whether any of it was a deed."""
        lost = any(not job.opens and not job.key for job in self._waiting)
        self._waiting = deque(job for job in self._waiting if job.opens)
        return lost

    def cancel(self) -> None:
        """Stop the work that has a title, running or waiting."""
        self._waiting = deque(job for job in self._waiting if not job.title)
        if self._running and self._running.title:
            self._cancel.set()
        self.busy.emit(self.title)

    def close(self) -> None:
        """Cancel what can be, and wait until the worker has stopped."""
        self._closed = True
        self._cancel.set()
        # The job in hand may have left another session open.
        if not (self._running and self._running.opens and self._running.title):
            for job in self._waiting:
                if job.saves:
                    self._worker.submit(job.work, self._report)
        self._waiting.clear()
        self._worker.shutdown()

    def _next(self) -> None:
        if self._waiting and not self._running:
            self._running = self._waiting.popleft()
            self._cancel.clear()
            self._worker.submit(self._run, self._running)
        self.busy.emit(self.title)

    def _run(self, job: Job) -> None:
        try:
            result = job.work(self._report)
        except BaseException as error:
            self._ended.emit(None, error)
        else:
            self._ended.emit(result, None)

    def _report(self, progress: Progress) -> None:
        if self._cancel.is_set():
            raise Cancelled
        if time.monotonic() - self._reported > _REPORT_SECONDS:
            self._reported = time.monotonic()
            self.progressed.emit(progress.fraction)

    def _end(self, result: Any, error: BaseException | None) -> None:
        job = self._running
        try:
            if job and not self._closed:
                self.failed.emit(error) if error else job.then(result)
        except Exception as fault:
            self.failed.emit(fault)
        self._running = None
        self._next()

"""One piece of work at a time, off the main thread."""

import threading
import time
from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QObject, Signal

from explorable import InputError
from explorable.engine.outcome import Progress

Work = Callable[[Callable[[Progress], None]], Any]
_PREVIEW_SECONDS = 0.15


class Cancelled(BaseException):
    """Raised inside the work, where the session records it."""


class Jobs(QObject):
    busy = Signal(bool)
    progressed = Signal(float)
    previewed = Signal(object)
    said = Signal(str)
    _ended = Signal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self._thread: threading.Thread | None = None
        self._cancel, self._last_preview = threading.Event(), 0.0
        self._ended.connect(self._end)

    @property
    def running(self) -> bool:
        return self._thread is not None

    def start(self, work: Work, then: Callable[[Any], None]) -> None:
        """Run ``work``, and call ``then`` on the main thread with its result, or None if it failed."""
        if self.running:
            return
        self._cancel.clear()
        self._last_preview = time.monotonic()
        self._thread = threading.Thread(target=self._run, args=(work, then))
        self.said.emit("")
        self.busy.emit(True)
        self._thread.start()

    def cancel(self, *, wait: bool = False) -> None:
        self._cancel.set()
        if wait and self._thread:
            self._thread.join()

    def _run(self, work: Work, then: Callable[[Any], None]) -> None:
        result = None
        try:
            result = work(self._report)
        except Cancelled:
            self.said.emit("Cancelled.")
        except InputError as error:
            self.said.emit(f"Not done: {error}.")
        except Exception as error:
            self.said.emit(f"Not done, because of a fault ({type(error).__name__}): {error}")
        self._ended.emit(then, result)

    def _report(self, progress: Progress) -> None:
        if self._cancel.is_set():
            raise Cancelled
        self.progressed.emit(progress.fraction)
        if progress.preview and time.monotonic() - self._last_preview > _PREVIEW_SECONDS:
            self.previewed.emit(progress.preview())
            self._last_preview = time.monotonic()

    def _end(self, then: Callable[[Any], None], result: Any) -> None:
        self._thread = None
        self.busy.emit(False)
        then(result)

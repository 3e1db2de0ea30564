"""Appending to a session so that no crash can lose a committed step.

Each step becomes a small file in ``CASE.xsr.steps`` (written aside, flushed, renamed). Closing
folds the steps into a copy of the session, which then replaces it. Nothing is changed in place.
"""

import os
import platform
import shutil
from contextlib import suppress
from datetime import UTC, datetime

from filelock import FileLock, Timeout

from explorable_audit import chain, container
from explorable_audit.arrays import Blobs
from explorable_audit.errors import InputError
from explorable_audit.files import StrPath, require_new, writing
from explorable_audit.records import Event, Record
from explorable_audit.store import Store

_FOLD_BYTES = 1 << 29
"""Unfolded steps are held in memory too, so a long sitting folds them as it goes."""


class Writer(Store):
    """A session held for writing. A new one reaches the disk at its first `fold`."""

    def __init__(self, path: StrPath, who: str | None, *, new: bool = False) -> None:
        self._start(path)
        self.closed = False
        if new:
            require_new(self.path)
            if any(self._journal.glob("*.step")):
                raise InputError(
                    f"{self._journal} holds steps of an earlier session of this name; "
                    "move it away or choose another name"
                )
        else:
            container.Container(self.path).close()
            if not os.access(self.path, os.W_OK):
                raise InputError(f"{self.path} is read-only; work on a copy")
        self._acquire()
        try:
            if not new:
                self._load()
            self.who = who or self.history.opened.examiner
            holder = f"{self.who} (process {os.getpid()} on {platform.node()})"
            with writing(self._journal / "holder", replace=True) as partial:
                partial.write_text(holder, encoding="utf-8", errors="replace")
        except BaseException:
            self._release()
            raise

    def append(
        self,
        event: Event,
        software: dict[str, str],
        blobs: Blobs | None = None,
        *,
        time: datetime | None = None,
    ) -> Record:
        """Commit ``event`` and the blobs that it refers to."""
        if self.closed:
            raise InputError(f"{self.path} is closed; open it again")
        digests = self.history.digests
        record = Record(
            number=len(digests) + 1,
            previous=digests[-1] if digests else None,
            time=time or datetime.now(UTC),
            who=self.who,
            software=software,
            event=event,
        )
        digest, line = chain.encode(record)
        stored = self._container.index if self._container else {}
        fresh = {
            k: v for k, v in (blobs or {}).items() if k not in stored and k not in self._pending
        }
        try:
            if self._container:
                with writing(self._journal / f"{record.number:09d}.step") as partial:
                    container.write(partial, digest, line, fresh)
            self.history.add(digest, record)
            self._log += line
            self._pending |= fresh
            self._pending_bytes += sum(map(len, fresh.values()))
            self.unfolded += 1
            if self.history.variants and self._pending_bytes > _FOLD_BYTES:
                self.fold()
        except BaseException:
            # Wherever this stopped, the disk says whether the step was committed.
            if self._container:
                self._reload()
            raise
        return record

    def fold(self) -> None:
        """Make the session one file again."""
        old = self._container
        try:
            with writing(self._real, replace=bool(old), scratch=self._journal) as partial:
                container.write(partial, self.history.head, bytes(self._log), self._pending, old)
                if old:
                    shutil.copymode(self._real, partial)
                    old.close()  # Windows cannot replace an open file.
        except InputError as error:
            if old:
                raise InputError(f"{error}. Every step is safe in {self._journal}") from error
            raise
        self._container = container.Container(self._real)
        self._pending, self._pending_bytes, self.unfolded = {}, 0, 0

    def abandon(self) -> None:
        """Leave nothing of a new session that was never handed out."""
        on_disk = self._container
        self.close()
        if on_disk:
            self._real.unlink()

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        try:
            if self._container:
                if self.unfolded:
                    self.fold()
                for step in self._journal.glob("*.step"):
                    step.unlink()
        finally:
            super().close()
            self._release()

    def _reload(self) -> None:
        super().close()
        self._start(self.path)
        self._load()

    def _acquire(self) -> None:
        # The system drops this lock when its process dies, so there are no stale locks to clear.
        self._lock = FileLock(self._journal / "lock", blocking=False, thread_local=False)
        self._pending_bytes = 0
        try:
            self._lock.acquire()
        except Timeout:
            holder = "another program"
            with suppress(OSError):
                holder = (self._journal / "holder").read_text(encoding="utf-8")
            raise InputError(f"{self.path} is being edited by {holder}; close it there") from None
        except OSError as error:
            raise InputError(f"cannot write beside {self.path}: {error.strerror}") from error

    def _release(self) -> None:
        for leftover in (*self._journal.glob(".*.partial"), self._journal / "holder"):
            leftover.unlink(missing_ok=True)
        with suppress(OSError):  # Windows removes the lock file on release instead.
            (self._journal / "lock").unlink()
        self._lock.release()
        with suppress(OSError):  # Unfolded steps, or the next writer, keep the folder.
            self._journal.rmdir()

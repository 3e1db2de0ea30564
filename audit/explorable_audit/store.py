"""Reading a session: its file, and any steps that a writer has not folded into it yet."""

import hashlib
from pathlib import Path
from typing import Self

from explorable_audit import chain
from explorable_audit.arrays import Blobs, TiledArray
from explorable_audit.container import Container
from explorable_audit.errors import DamagedError, InputError
from explorable_audit.files import StrPath
from explorable_audit.history import History


class Store:
    """A session, read-only. The chain is checked on opening, and each blob as it is read."""

    def __init__(self, path: StrPath) -> None:
        self._start(path)
        self._load()

    def _start(self, path: StrPath) -> None:
        self.path = Path(path)
        self.history = History()
        self._real = self.path.resolve()
        self._journal = Path(f"{self._real}.steps")
        self._container: Container | None = None
        self._log = bytearray()
        self._pending: Blobs = {}
        self.unfolded = 0
        """How many steps are in the journal beside the file."""

    def _load(self) -> None:
        # Steps first: if a writer folds them meanwhile, the file read after them has them all.
        steps = [
            step for path in sorted(self._journal.glob("*.step")) if (step := _read_step(path))
        ]
        self._container = Container(self.path)
        try:
            self._log += self._container.log
            last = self._container.log[:-1].rpartition(b"\n")[2][:64]
            for log, blobs in steps:
                if log[:64] not in self._container.log:
                    self._log += log
                    self._pending |= blobs
                    self.unfolded += 1
            for digest, record in chain.decode(bytes(self._log)):
                self.history.add(digest, record)
            if self._container.head.encode() != last:
                raise DamagedError(
                    "the attribute 'head' is not the last record's hash: it was altered, "
                    "or records were cut from the log or added to it"
                )
        except BaseException:
            self._container.close()
            raise

    @property
    def digests(self) -> set[bytes]:
        """Every blob that the session holds."""
        return {*self._pending, *(self._container.index if self._container else ())}

    def blob(self, digest: bytes) -> bytes:
        if (data := self._pending.get(digest)) is None:
            if not self._container or digest not in self._container.index:
                raise DamagedError(f"the blob {digest.hex()[:12]} is missing")
            data = self._container.blob(digest)
        if hashlib.sha256(data).digest() != digest:
            raise DamagedError(f"the blob {digest.hex()[:12]} was altered")
        return data

    def array(self, root: str) -> TiledArray:
        return TiledArray.open(root, self.blob)

    def evidence(self, frame: int = 0) -> TiledArray:
        return self.array(self.history.opened.evidence.frames[frame].pixels)

    def close(self) -> None:
        if self._container:
            self._container.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _read_step(path: Path) -> tuple[bytes, Blobs] | None:
    try:
        step = Container(path)
    except InputError:
        if path.exists():
            raise
        return None
    try:
        return step.log, {digest: step.blob(digest) for digest in step.index}
    finally:
        step.close()

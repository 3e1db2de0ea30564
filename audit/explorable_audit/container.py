"""The HDF5 file: a log and the blobs that it refers to, written once and never changed.

HDF5 only locates four plain datasets. Their bytes are then read directly, so no feature of HDF5
(links, filters, external or virtual storage) can make a session reach beyond its own file.
"""

import threading
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from explorable_audit.arrays import Blobs
from explorable_audit.errors import DamagedError, InputError
from explorable_audit.files import reading
from explorable_audit.records import FORMAT_VERSION

_FORMAT = b"explorable-session"
_DATASETS = {"log": "|u1", "digests": "|u1", "sizes": "<u8", "blobs": "|u1"}
_PIECE = 1 << 24


class Container:
    """A session file, open for reading. It stays readable if the file is replaced meanwhile."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        with reading(path):
            self._file = path.open("rb")
        try:
            self.head, spans = self._locate(path)
            self.log, digests, sizes = (self._read(*spans[n]) for n in ("log", "digests", "sizes"))
            self._blobs = spans["blobs"]
            lengths = np.frombuffer(sizes, "<u8").tolist()
            keys = [digests[start : start + 32] for start in range(0, len(digests), 32)]
            if len(digests) != 32 * len(lengths) or len(set(keys)) != len(keys):
                raise DamagedError("the dataset 'digests' does not list each blob once")
            if sum(lengths) != self._blobs[1]:
                raise DamagedError("the dataset 'sizes' does not add up to the dataset 'blobs'")
        except BaseException:
            self.close()
            raise
        starts = accumulate(lengths, initial=self._blobs[0])
        self.index = dict(zip(keys, zip(starts, lengths, strict=False), strict=True))

    def blob(self, digest: bytes) -> bytes:
        return self._read(*self.index[digest])

    def pieces(self) -> Iterator[bytes]:
        """All blobs, end to end."""
        start, size = self._blobs
        return (self._read(start + at, min(_PIECE, size - at)) for at in range(0, size, _PIECE))

    def close(self) -> None:
        self._file.close()

    def _read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)

    def _locate(self, path: Path) -> tuple[str, dict[str, tuple[int, int]]]:
        size = self._file.seek(0, 2)
        try:
            file = h5py.File(self._file, "r")
        except (OSError, OverflowError, ValueError) as error:
            if self._read(0, 4) == b"\x89HDF" and "truncated" not in str(error):
                raise DamagedError("the file's HDF5 header was altered") from None
            cause = "is empty" if size == 0 else "is cut short, or is not a session file"
            raise InputError(f"{path} {cause}") from None
        try:
            with file:
                if "format" not in file.attrs and not file.id.links.exists(b"log"):
                    raise InputError(f"{path} is an HDF5 file, but not a session")
                return _head(file), _spans(file, size)
        except InputError:
            raise
        except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise DamagedError(f"the file's HDF5 structure was altered: {error}") from None


def _head(file: Any) -> str:
    if unexpected := set(file.attrs) ^ {"format", "version", "head"}:
        raise DamagedError(f"the attribute {min(unexpected)!r} was added or removed")
    values = {}
    for name in file.attrs:
        attribute = file.attrs.get_id(name)
        if attribute.shape != () or attribute.dtype.kind != ("i" if name == "version" else "S"):
            raise DamagedError(f"the attribute {name!r} was altered")
        values[name] = file.attrs[name]
    if values["format"] != _FORMAT:
        raise DamagedError("the attribute 'format' was altered")
    if values["version"] != FORMAT_VERSION:
        raise DamagedError(
            f"the attribute 'version' is {values['version']}, and this release reads "
            f"{FORMAT_VERSION}: either it was altered, or the session needs a newer release"
        )
    return str(values["head"].decode(errors="replace"))


def _spans(file: Any, file_size: int) -> dict[str, tuple[int, int]]:
    if unexpected := set(file) ^ set(_DATASETS):
        raise DamagedError(f"the object {min(unexpected)!r} was added or removed")
    spans = {}
    for name, dtype in _DATASETS.items():
        if file.id.links.get_info(name.encode()).type != h5py.h5l.TYPE_HARD:
            raise DamagedError(f"{name!r} is a link, which a session never holds")
        dataset = file[name]
        if not isinstance(dataset, h5py.Dataset) or (dataset.dtype.str, dataset.ndim) != (dtype, 1):
            raise DamagedError(f"{name!r} is not the dataset that a session holds")
        if dataset.attrs:
            raise DamagedError(f"the attribute {min(dataset.attrs)!r} was added to {name!r}")
        if dataset.is_virtual or dataset.external or dataset.chunks:
            raise DamagedError(f"{name!r} uses virtual, external or chunked storage")
        start, size = dataset.id.get_offset(), dataset.shape[0] * dataset.dtype.itemsize
        if size and (start is None or start + size > file_size):
            raise DamagedError(f"{name!r} declares more data than the file holds")
        spans[name] = (start or 0, size)
    return spans


def write(path: Path, head: str, log: bytes, blobs: Blobs, base: Container | None = None) -> None:
    """Write ``log``, the blobs of ``base`` and then ``blobs`` to a new file."""
    sizes = {digest: size for digest, (_, size) in base.index.items()} if base else {}
    sizes |= {digest: len(data) for digest, data in blobs.items()}
    small = {
        "log": np.frombuffer(log, "u1"),
        "digests": np.frombuffer(b"".join(sizes), "u1"),
        "sizes": np.array(list(sizes.values()), "<u8"),
    }
    # HDF5 lays the file out and plain writes fill it: they report a full disk as an OSError.
    early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    lengths = {name: len(values) for name, values in small.items()} | {"blobs": sum(sizes.values())}
    with path.open("w+b") as raw:
        with h5py.File(raw, "w", libver=("v108", "v110")) as file:
            file.attrs.update(
                format=np.bytes_(_FORMAT), version=FORMAT_VERSION, head=np.bytes_(head)
            )
            starts = {
                name: file.create_dataset(
                    name, (length,), _DATASETS[name], dcpl=early, fill_time="never"
                ).id.get_offset()
                for name, length in lengths.items()
            }
        for name, values in small.items():
            raw.seek(starts[name] or 0)
            raw.write(values.tobytes())
        raw.seek(starts["blobs"] or 0)
        raw.writelines(base.pieces() if base else ())
        raw.writelines(blobs.values())

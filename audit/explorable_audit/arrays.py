"""Arrays as tiles addressed by content, under a Merkle root.

A root blob is a line of JSON (type and shape), then one digest for each row of tiles. A row blob
is one digest for each tile. A tile blob is its raw values. A digest of zeros stands for a tile, or
a row of tiles, that is all zero, so z costs only what has been edited.
"""

import hashlib
from collections.abc import Callable, Iterator
from itertools import product
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationError

from explorable_audit.box import Box
from explorable_audit.errors import DamagedError
from explorable_audit.frozen import Frozen

TILE = 64
MAX_SIDE = 1 << 17
BLANK = bytes(32)

Pixels = NDArray[Any]
"""An image as (height, width, channels)."""
Blobs = dict[bytes, bytes]
Fetch = Callable[[bytes], bytes]
Slices = tuple[slice, slice]
Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]


class Header(Frozen):
    dtype: Literal["|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<f2", "<f4", "<f8"]
    shape: tuple[Side, Side, Annotated[int, Field(ge=1, le=4)]]


def put(blobs: Blobs, data: bytes) -> bytes:
    """Add ``data`` to ``blobs`` and return its digest."""
    digest = hashlib.sha256(data).digest()
    blobs[digest] = data
    return digest


class TiledArray:
    """A stored array, read on demand, and any changes to it that are not sealed yet."""

    def __init__(self, header: Header, rows: list[bytes], fetch: Fetch) -> None:
        self.shape, self.dtype = header.shape, np.dtype(header.dtype)
        self.box = Box.of(self.shape)
        self.rows = rows
        self._header, self._fetch = header, fetch
        self._grid = self.box.coarser(TILE)
        self._tile_digests: dict[int, list[bytes]] = {}
        self._changed: dict[tuple[int, int], Pixels] = {}

    @classmethod
    def open(cls, root: str, fetch: Fetch) -> "TiledArray":
        line, _, digests = fetch(bytes.fromhex(root)).partition(b"\n")
        try:
            header = Header.model_validate_json(line)
        except ValidationError:
            raise DamagedError("its header is malformed or declares an oversized shape") from None
        return cls(header, _split(digests, -(-header.shape[0] // TILE)), fetch)

    @classmethod
    def zeros(cls, shape: tuple[int, ...], dtype: Any) -> "TiledArray":
        header = Header.model_validate({"dtype": np.dtype(dtype).str, "shape": shape})
        return cls(header, [BLANK] * -(-shape[0] // TILE), Blobs().__getitem__)

    @classmethod
    def of(cls, pixels: Pixels) -> "TiledArray":
        array = cls.zeros(pixels.shape, pixels.dtype.newbyteorder("<"))
        array.write(array.box, pixels)
        return array

    def copy(self) -> "TiledArray":
        twin = TiledArray(self._header, self.rows, self._fetch)
        twin._changed = {place: tile.copy() for place, tile in self._changed.items()}
        return twin

    def tile_digests(self, row: int) -> list[bytes]:
        if row not in self._tile_digests:
            digest, count = self.rows[row], self._grid.right
            listed = BLANK * count if digest == BLANK else self._fetch(digest)
            self._tile_digests[row] = _split(listed, count)
        return self._tile_digests[row]

    def tile_box(self, row: int, column: int) -> Box:
        top, left = row * TILE, column * TILE
        return Box(top, left, min(top + TILE, self.shape[0]), min(left + TILE, self.shape[1]))

    def tile(self, row: int, column: int) -> Pixels:
        if (row, column) in self._changed:
            return self._changed[row, column]
        shape = (*self.tile_box(row, column).shape, self.shape[2])
        digest = self.tile_digests(row)[column]
        if digest == BLANK:
            return np.zeros(shape, self.dtype)
        data = self._fetch(digest)
        if len(data) != shape[0] * shape[1] * shape[2] * self.dtype.itemsize:
            raise DamagedError("a tile has the wrong size")
        return np.frombuffer(data, self.dtype).reshape(shape)

    def read(self, box: Box | None = None) -> Pixels:
        """A copy of ``box``, or of the whole array."""
        box = box or self.box
        out = np.empty((*box.shape, self.shape[2]), self.dtype)
        for place, in_tile, in_box in _overlaps(box):
            out[in_box] = self.tile(*place)[in_tile]
        return out

    def write(self, box: Box, values: Pixels) -> None:
        for place, in_tile, in_box in _overlaps(box):
            if place not in self._changed:
                self._changed[place] = self.tile(*place).copy()
            self._changed[place][in_tile] = values[in_box]

    def seal(self, blobs: Blobs) -> str:
        """Move the changes into ``blobs``, and return the new root."""
        earlier, self.rows = self._fetch, list(self.rows)
        touched = {row: self.tile_digests(row) for row, _ in self._changed}
        while self._changed:
            (row, column), tile = self._changed.popitem()
            touched[row][column] = put(blobs, tile.tobytes()) if tile.any() else BLANK
        for row, digests in touched.items():
            blank = all(digest == BLANK for digest in digests)
            self.rows[row] = BLANK if blank else put(blobs, b"".join(digests))
        self._fetch = lambda digest: blobs[digest] if digest in blobs else earlier(digest)
        return put(
            blobs, self._header.model_dump_json().encode() + b"\n" + b"".join(self.rows)
        ).hex()

    def difference(self, other: "TiledArray") -> Box | None:
        """The box around the tiles in which two sealed arrays of one shape differ."""
        found: Box | None = None
        for row, (mine, theirs) in enumerate(zip(self.rows, other.rows, strict=True)):
            if mine != theirs:
                pairs = zip(self.tile_digests(row), other.tile_digests(row), strict=True)
                for box in (self.tile_box(row, c) for c, (a, b) in enumerate(pairs) if a != b):
                    found = found | box if found else box
        return found


def _overlaps(box: Box) -> Iterator[tuple[tuple[int, int], Slices, Slices]]:
    """Each tile that ``box`` touches, and where the two meet: in the tile, and in the box."""
    rows, columns = _along(box.top, box.bottom), _along(box.left, box.right)
    for row, column in product(rows, columns):
        yield (row[0], column[0]), (row[1], column[1]), (row[2], column[2])


def _along(start: int, stop: int) -> Iterator[tuple[int, slice, slice]]:
    for edge in range(start - start % TILE, stop, TILE):
        first, end = max(start, edge), min(stop, edge + TILE)
        yield edge // TILE, slice(first - edge, end - edge), slice(first - start, end - start)


def _split(digests: bytes, count: int) -> list[bytes]:
    if len(digests) != 32 * count:
        raise DamagedError("a list of tiles has the wrong length")
    return [digests[start : start + 32] for start in range(0, len(digests), 32)]

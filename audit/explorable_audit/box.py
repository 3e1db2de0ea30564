"""Rectangles of whole pixels."""

from collections.abc import Iterator
from typing import NamedTuple


class Box(NamedTuple):
    """Rows ``top`` up to ``bottom`` and columns ``left`` up to ``right``, the ends excluded."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def of(cls, shape: tuple[int, ...]) -> "Box":
        """The whole of an image of ``shape`` (height, width, ...)."""
        return cls(0, 0, shape[0], shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return max(self.bottom - self.top, 0), max(self.right - self.left, 0)

    @property
    def area(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, margin: int, limit: "Box") -> "Box":
        """This box with ``margin`` more on every side, as far as ``limit`` allows."""
        top, left, bottom, right = self
        return Box(top - margin, left - margin, bottom + margin, right + margin) & limit

    def finer(self, scale: int) -> "Box":
        """The same place in pixels ``scale`` times smaller."""
        return Box(*(edge * scale for edge in self))

    def coarser(self, scale: int) -> "Box":
        """The pixels ``scale`` times larger that cover this box."""
        top, left, bottom, right = self
        return Box(top // scale, left // scale, -(-bottom // scale), -(-right // scale))

    def relative_to(self, outer: "Box") -> "Box":
        """This box, counted from the corner of ``outer``."""
        top, left, bottom, right = self
        return Box(top - outer.top, left - outer.left, bottom - outer.top, right - outer.left)

    def within(self, outer: "Box") -> tuple[slice, slice]:
        """Where this box lies in an array that holds ``outer``."""
        return self.relative_to(outer).slices

    def parts(self, side: int) -> Iterator["Box"]:
        """The fewest near-equal boxes of at most ``side`` x ``side`` that tile this one."""
        height, width = self.shape
        rows, columns = -(-height // side), -(-width // side)
        for row in range(rows):
            for column in range(columns):
                yield Box(
                    self.top + row * height // rows,
                    self.left + column * width // columns,
                    self.top + (row + 1) * height // rows,
                    self.left + (column + 1) * width // columns,
                )

    def __and__(self, other: "Box") -> "Box":
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def __or__(self, other: "Box") -> "Box":
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

"""Numbered frames, whatever holds them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from explorable.evidence.decoded import Evidence, checked
from explorable.evidence.orientation import upright
from explorable_audit.errors import InputError
from explorable_audit.files import reading


class Unusable(InputError):
    """One frame cannot be used, though others may."""

    def __init__(self, path: Path, number: int, reason: str) -> None:
        super().__init__(f"cannot use frame {number} of {path}: {reason}")
        self.reason = reason


class Footage(ABC):
    """A clip, a folder of stills, or the pages of one file. Use it in a ``with`` block."""

    def __init__(self, path: Path, fields: bool) -> None:
        self.path, self.fields = path, fields
        self.warnings: list[str] = []
        self._top_first, self._orientation = True, 1

    @property
    def count(self) -> int:
        """How many frames there are, damaged ones included."""
        return self._pictures * (1 + self.fields)

    def frame(self, number: int) -> Evidence:
        """One whole frame, upright. A damaged one raises `Unusable`."""
        self.require([number])
        with decoding(self.path):
            try:
                evidence = checked(self._picture(number // (1 + self.fields)))
            except Unusable as error:
                raise Unusable(self.path, number, error.reason) from None
        evidence.frame, evidence.warnings = number, [*self.warnings, *evidence.warnings]
        if self.fields:
            evidence = _field(evidence, top=self._top_first != number % 2, second=number % 2)
        return upright(evidence, self._orientation)

    def require(self, numbers: Sequence[int]) -> None:
        """Refuse numbers that name no frame."""
        for number in (min(numbers), max(numbers)):
            if not 0 <= number < self.count:
                raise InputError(
                    f"frame {number} is {'past the end' if number > 0 else 'before the start'} of "
                    f"{self.path} ({self.count} {self.unit}, 0 to {self.count - 1})"
                )

    @property
    def unit(self) -> str:
        return "field" * self.fields + "frame" * (not self.fields) + "s" * (self.count != 1)

    @abstractmethod
    def identity(self, frames: Sequence[Evidence]) -> tuple[str, int]:
        """The SHA-256 and the size of what ``frames`` were read from."""

    def close(self) -> None:  # noqa: B027
        """Let go of the file, if one is held open."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    @abstractmethod
    def _pictures(self) -> int: ...

    @abstractmethod
    def _picture(self, number: int) -> Evidence: ...


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading ``path`` into one sentence."""
    try:
        yield
    except (Unusable, MemoryError):
        raise
    except InputError as error:
        raise InputError(f"cannot use {path}: {error}") from error
    except Exception as error:  # Each codec has errors of its own for a damaged file.
        if isinstance(error, OSError) and error.errno:
            with reading(path):
                raise
        raise InputError(
            f"cannot decode {path}; it may be cut short or damaged: {cause_of(error)}"
        ) from error


def cause_of(error: Exception) -> str:
    words = getattr(error, "strerror", None) or str(error)
    return " ".join(words.split()) or type(error).__name__


def name_of(path: Path) -> str:
    return path.name.encode(errors="replace").decode()


def _field(picture: Evidence, *, top: bool, second: int) -> Evidence:
    """Every other row of ``picture``. No row is made up."""
    rows = len(picture.pixels) // 2 * 2 or 1
    facts = picture.facts | {"field": "top" if top else "bottom"}
    time, duration = facts.get("time"), facts.get("duration")
    if isinstance(time, float) and isinstance(duration, float):
        facts |= {"time": round(time + second * duration / 2, 6), "duration": duration / 2}
    return replace(
        picture,
        pixels=picture.pixels[min(not top, rows - 1) : rows : 2],
        display=picture.display | {"pixel_aspect": picture.pixel_aspect / 2},
        notes=[*picture.notes, "each field is taken as a frame of half the height"],
        facts=facts,
    )

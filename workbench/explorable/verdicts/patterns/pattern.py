"""Which strings are rivals: a set of characters for each position."""

import math
import re
import unicodedata
from dataclasses import dataclass
from string import ascii_uppercase, digits
from typing import Self

from explorable_audit.errors import InputError

MAX_LENGTH = 16
MAX_ALPHABET = 64
_CLASSES = {"A": ascii_uppercase, "9": digits, "?": digits + ascii_uppercase}
_SEPARATORS = "Zs", "Pd", "Pc"


def bare(text: str) -> str:
    """``text`` in capitals, without separators.

    >>> bare("abc-1234")
    'ABC1234'
    """
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).upper()))


@dataclass(frozen=True)
class Pattern:
    slots: tuple[str, ...]
    """The characters that may stand at each position."""
    gaps: frozenset[int] = frozenset()
    """The positions, from 0, that a separator follows."""

    @classmethod
    def parse(cls, pattern: str) -> Self:
        """A is a letter, 9 a digit, ? either, [A] or [0-38] a choice; any other character is itself.

        >>> Pattern.parse("B[A9]-[0-2]")
        Pattern(slots=('B', '9A', '012'), gaps=frozenset({1}))
        """
        slots: list[str] = []
        gaps = set()
        for token in re.findall(r"\[[^][]*]|.", unicodedata.normalize("NFKC", pattern).upper()):
            if len(token) > 1 and (choice := _choice(token[1:-1])):
                slots.append(choice)
            elif token in _CLASSES or token.isalnum():
                slots.append(_CLASSES.get(token, token))
            elif token in ".·•:/" or unicodedata.category(token[0]) in _SEPARATORS:
                gaps.add(len(slots) - 1)
            else:
                raise InputError(
                    f"the pattern cannot hold {token!r}; write A for a letter, 9 for a digit, "
                    "? for either, and [A] or [038] for known characters"
                )
        if not 1 <= len(slots) <= MAX_LENGTH or len(set("".join(slots))) > MAX_ALPHABET:
            raise InputError(
                f"a pattern has 1 to {MAX_LENGTH} positions, and at most {MAX_ALPHABET} "
                "different characters; test a longer text in parts"
            )
        return cls(tuple(slots), frozenset(gaps & set(range(len(slots) - 1))))

    def __len__(self) -> int:
        return len(self.slots)

    @property
    def size(self) -> int:
        """How many strings fit."""
        return math.prod(map(len, self.slots))

    @property
    def alphabet(self) -> str:
        return "".join(sorted(set("".join(self.slots))))

    @property
    def narrowed(self) -> bool:
        """Whether it says more of some position than letter or digit."""
        return any(slot not in _CLASSES.values() for slot in self.slots)

    def fits(self, text: str) -> bool:
        return len(text) == len(self) and all(map(str.__contains__, self.slots, text))


def _choice(inside: str) -> str:
    def spelt(match: re.Match[str]) -> str:
        return "".join(map(chr, range(ord(match[1]), ord(match[2]) + 1)))

    return "".join(sorted(set(bare(re.sub(r"(\w)-(\w)", spelt, inside)))))

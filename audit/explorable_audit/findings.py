"""What a test or a measurement found, as a session stores it."""

from typing import Literal

from pydantic import Field

from explorable_audit.evidence import Digest
from explorable_audit.frozen import Frozen

Verdict = Literal["excluded", "not excluded", "inconclusive"]


class Candidate(Frozen):
    """One of the rivals in a test."""

    text: str
    """The string, or the name of the picture or proposition."""
    verdict: Verdict
    rival: str | None = None
    """The best of the others."""
    log10_ratio: float | None = None
    """How much likelier the evidence is under this than under ``rival``. It is no probability."""
    misfit: float | None = None
    """The root mean square by which its prediction misses the evidence, in grey levels."""
    robust: bool | None = None
    """Whether the verdict stands under the other blurs and noise levels that were tried."""


class Panel(Frozen):
    label: str
    pixels: Digest
    """An 8-bit grey or RGB array."""


class Illustration(Frozen):
    """Pictures that are shown in a row."""

    title: str
    panels: tuple[Panel, ...] = Field(min_length=1, max_length=4)
    caption: str = ""


class Finding(Frozen):
    answer: str
    """The result in a few plain sentences, for a reader who is not an image analyst."""
    error_rate: str
    """How often an answer of this kind is wrong, and how that is known."""
    level: float = Field(gt=0, lt=1)
    """The share of cases in which the truth may be excluded, or lie outside the range."""
    inconclusive: Literal["too little information", "the model does not fit"] | None = None
    ranking: tuple[Candidate, ...] = ()
    """The leading rivals, best first."""
    candidates: tuple[Candidate, ...] = ()
    """The rivals that the examiner named."""
    possible: tuple[str, ...] = ()
    """For a text, the characters not excluded at each position."""
    figures: dict[str, int | float] = Field(default_factory=dict)
    curves: dict[str, tuple[tuple[float, float], ...]] = Field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    illustrations: tuple[Illustration, ...] = ()

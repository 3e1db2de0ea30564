"""The entries of a session's log. docs/format.md specifies them."""

from datetime import datetime, timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, JsonValue

from explorable_audit.box import Box
from explorable_audit.camera import CameraRecord
from explorable_audit.evidence import Digest, EvidenceRecord
from explorable_audit.findings import Finding
from explorable_audit.frozen import Frozen

FORMAT_VERSION = 1


class ModelRecord(Frozen):
    name: str
    weights: Digest | None = None
    """The safetensors file, which the session holds. Model ``none`` has no weights."""
    card: dict[str, str] = Field(default_factory=dict)


class Consistency(Frozen):
    """How a variant, passed through the camera, compares with the evidence."""

    samples: int
    differing: int
    worst: float
    """No sample is further off than this many grey levels, before rounding."""
    tolerance: int

    @property
    def holds(self) -> bool:
        return self.differing == 0

    def __str__(self) -> str:
        if not self.holds:
            beyond = f" by more than {self.tolerance} levels" if self.tolerance else ""
            return f"NOT consistent: {self.differing:,} of {self.samples:,} samples differ{beyond}"
        if self.tolerance:
            return f"consistent within a declared tolerance of {self.tolerance} levels, not exactly"
        return f"exactly consistent: 0 of {self.samples:,} samples differ"


class Misfit(Frozen):
    """How content that was brought in fitted the evidence before it was made consistent.

    All three are root mean squares in grey levels, after fitting gain and offset.
    """

    content: float
    blank: float
    """The same for a featureless patch in its place."""
    noise: float
    """An estimate of the evidence's noise nearby. Fine texture raises it."""
    pixels: int
    """How many evidence pixels were compared."""

    @property
    def meaningful(self) -> bool:
        """Gain, offset and placement can fit almost anything to a handful of pixels."""
        return self.pixels >= 30

    def __str__(self) -> str:
        caution = "" if self.meaningful else ", too few for it to mean anything"
        return (
            f"misfit before projection {self.content:.1f} levels (a blank patch {self.blank:.1f}, "
            f"noise about {self.noise:.1f}; {self.pixels:,} pixels{caution})"
        )


class State(Frozen):
    """The roots of a variant's three arrays."""

    pixels: Digest
    z: Digest
    style: Digest


class VariantRecord(Frozen):
    id: str = Field(pattern=r"^v[1-9][0-9]*$")
    name: str | None = None
    state: State
    consistency: Consistency


class Request(Frozen):
    """A tool or a question as it was called."""

    tool: str
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    pictures: tuple[Digest, ...] = ()
    """The roots of the masks and sources that the parameters name."""
    prompted: bool = False
    """Whether it names a candidate, or a part of one."""


class Opened(Frozen):
    kind: Literal["opened"] = "opened"
    format_version: Literal[1] = 1
    case_id: str
    examiner: str
    question: str
    evidence: EvidenceRecord
    camera: CameraRecord
    tolerance: int = Field(ge=0)


class Showing(Frozen):
    """The candidate that a variant was made to show."""

    test: int
    """The number of the test's record."""
    candidate: str


class Made(Frozen):
    """One step that made variants: a first variant, or an edit of ``parent``."""

    kind: Literal["made"] = "made"
    request: Request
    seed: int
    frame: int = Field(0, ge=0)
    model: ModelRecord
    parent: str | None
    before: State | None
    borrowed: tuple[str, ...] = ()
    """Other variants that the tool took content from."""
    window: Box
    """No pixel changed outside these pixels of the stored evidence."""
    variants: tuple[VariantRecord, ...] = Field(min_length=1)
    misfit: Misfit | None = None
    figures: dict[str, float] = Field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    showing: Showing | None = None


class Tested(Frozen):
    """A test or a measurement, on the frame or slice of ``parent``."""

    kind: Literal["tested"] = "tested"
    request: Request
    seed: int
    parent: str
    blind: bool
    """Whether no candidate had been named, imprinted or previewed, in this test or before it."""
    finding: Finding


class Tried(Frozen):
    """An attempt that left no variant."""

    kind: Literal["tried"] = "tried"
    outcome: Literal["failed", "cancelled", "previewed"]
    request: Request
    parent: str | None
    message: str = ""
    misfit: Misfit | None = None
    showing: Showing | None = None


class Moved(Frozen):
    kind: Literal["moved"] = "moved"
    how: Literal["undo", "redo", "select"]
    variant: str


class Named(Frozen):
    kind: Literal["named"] = "named"
    variant: str
    name: str


class Noted(Frozen):
    kind: Literal["noted"] = "noted"
    variant: str | None
    text: str


class Exported(Frozen):
    kind: Literal["exported"] = "exported"
    what: Literal["variant", "evidence", "figure", "map"]
    variant: str | None
    name: str
    sha256: Digest


class Signed(Frozen):
    kind: Literal["signed"] = "signed"
    role: Literal["examiner", "reviewer"]
    public_key: Digest
    signature: str = Field(pattern="^[0-9a-f]{128}$")


Event = Opened | Made | Tested | Tried | Moved | Named | Noted | Exported | Signed


def _in_utc(time: datetime) -> datetime:
    if time.utcoffset() != timedelta(0):
        raise ValueError("it must be in UTC")
    return time


class Record(Frozen):
    number: int
    previous: Digest | None
    time: Annotated[datetime, AfterValidator(_in_utc)]
    who: str
    software: dict[str, str]
    event: Annotated[Event, Field(discriminator="kind")]

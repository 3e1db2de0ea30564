"""The evidence as a session describes it."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from explorable_audit.frozen import Frozen

Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]

MAX_EVIDENCE_PIXELS = 170_000_000
MAX_VARIANT_SAMPLES = 2_500_000_000
MAX_FRAMES = 2000
MAX_STACK_PIXELS = 500_000_000
"""Over all the tracked frames of a session."""


class Levels(Frozen):
    """The values that a sample can take."""

    limits: tuple[int, int] | None
    """The lowest and highest value. Floating-point evidence has none."""
    step: float = Field(1, gt=0)
    """One grey level. For floating-point evidence it is about 1/65536 of the values' span."""

    @model_validator(mode="after")
    def _is_whole_or_float(self) -> Self:
        if self.limits and (self.step != 1 or self.limits[0] >= self.limits[1]):
            raise ValueError("whole-number samples have a step of 1 between rising limits")
        return self

    @staticmethod
    def float_step(low: float, high: float) -> float:
        """The step for floats from ``low`` to ``high``: fine, yet far above float32's error."""
        return max(high - low, max(abs(low), abs(high)) / 8) / 65536 or 1 / 65536


class Display(Frozen):
    """How stored values are shown. None of this affects consistency."""

    window: tuple[float, float]
    """The stored values shown as black and as white."""
    inverted: bool = False
    slope: float = 1
    intercept: float = 0
    unit: str = ""
    """The unit of ``slope * stored + intercept``, such as HU."""
    spacing_mm: tuple[float, float] | None = None
    """Between rows, then between columns."""
    pixel_aspect: float = Field(1, gt=0)
    """A pixel's width over its height: 0.5 in a field of an interlaced clip."""


class Frame(Frozen):
    """One frame or slice."""

    number: int = Field(ge=0)
    pixels: Digest
    span: tuple[float, float]
    """The stored values that models and tools take for 0 and 1."""
    display: Display
    origin: tuple[int, int]
    """x and y of the crop's corner in the oriented frame. In a clip, the crop follows its subject."""
    warp: Annotated[tuple[float, ...], Field(min_length=9, max_length=9)] | None = None
    """The homography, row by row, from x, y, 1 in the first frame's stored pixels to this one's.
    The corner of the stored pixels is 0, 0. Slices and the first frame have none."""
    file_sha256: Digest | None = None
    """Its own file, where the evidence is a folder."""
    facts: dict[str, JsonValue] = Field(default_factory=dict)
    """What the source says of it: its time and picture type, or its technical DICOM attributes."""


class LeftOut(Frozen):
    """A frame that was asked for, and is not in the session."""

    number: int = Field(ge=0)
    reason: str


class EvidenceRecord(Frozen):
    name: str
    """The file's name. A DICOM file's is withheld, since it often names the patient."""
    sha256: Digest
    size: int
    format: str
    decoder: str
    lossy: bool
    modality: str | None = None
    notes: tuple[str, ...] = ()
    """What was done to the file's samples to obtain the pixels, such as turning them."""
    warnings: tuple[str, ...] = ()
    """What a user should know before relying on the evidence or passing it on."""
    full_shape: tuple[int, int]
    """Height and width of the oriented frame, before any crop."""
    levels: Levels
    axis: Literal["frames", "slices"]
    """Frames show one scene, and variants stand on the first. Each slice has its own variants."""
    frames: tuple[Frame, ...] = Field(min_length=1, max_length=MAX_FRAMES)
    left_out: tuple[LeftOut, ...] = ()

    @property
    def origin(self) -> tuple[int, int]:
        """The corner of the crop, which users' coordinates refer to."""
        return self.frames[0].origin

    @property
    def grounds(self) -> range:
        """The places in ``frames`` that variants stand on."""
        return range(len(self.frames) if self.axis == "slices" else 1)

"""Evidence once it is decoded."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from pydantic import JsonValue

from explorable.coordinates import covering, rectangle
from explorable_audit.arrays import Blobs, Pixels, TiledArray
from explorable_audit.box import Box
from explorable_audit.errors import InputError
from explorable_audit.evidence import MAX_EVIDENCE_PIXELS, Display, Frame, Levels

Crop = str | Sequence[float] | None
"""X, Y, W, H in the upright frame."""


def colour_channels(channels: int) -> int:
    """Grey or RGB: what is left without alpha."""
    return 3 if channels >= 3 else 1


@dataclass
class Evidence:
    """One frame in its stored values, upright, with what is known about it."""

    pixels: Pixels
    """(height, width, channels): grey, grey and alpha, RGB, or RGBA."""
    format: str
    decoder: str
    bits: int | None = None
    """How many bits of each sample are in use, where that is not all."""
    lossy: bool = False
    modality: str | None = None
    display: dict[str, object] = field(default_factory=dict)
    """The fields of `Display` that the file gives."""
    notes: list[str] = field(default_factory=list)
    frame: int = 0
    name: str = ""
    sha256: str = ""
    size: int = 0
    full_shape: tuple[int, int] = (0, 0)
    origin: tuple[int, int] = (0, 0)
    warp: tuple[float, ...] | None = None
    file_sha256: str | None = None
    facts: dict[str, JsonValue] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    count: int = 1
    """How many pages its picture file has."""

    @property
    def pixel_aspect(self) -> float:
        aspect = self.display.get("pixel_aspect")
        return aspect if isinstance(aspect, float) else 1.0

    @property
    def colour(self) -> Pixels:
        return self.pixels[..., : colour_channels(self.pixels.shape[2])]

    @property
    def levels(self) -> Levels:
        return levels_of([self])

    @property
    def span(self) -> tuple[float, float]:
        """The values taken for black and white: 0 and 255 in a photograph, else the extremes."""
        if self.pixels.dtype == np.uint8 and not self.modality:
            return 0, self.levels.limits[1] if self.levels.limits else 255
        low, high = self.colour.min().item(), self.colour.max().item()
        return low, high if high > low else low + 255 * self.levels.step

    def record(self, blobs: Blobs) -> Frame:
        span = self.span
        return Frame(
            number=self.frame,
            pixels=TiledArray.of(self.pixels).seal(blobs),
            span=span,
            display=Display.model_validate({"window": span} | self.display),
            origin=self.origin,
            warp=self.warp,
            file_sha256=self.file_sha256,
            facts=self.facts,
        )


def checked(evidence: Evidence) -> Evidence:
    """``evidence`` with a channel axis, if it is an image that a session can hold."""
    evidence.pixels = pixels = np.atleast_3d(evidence.pixels)
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size:
        raise InputError(f"shape {pixels.shape} is not a grey or colour image")
    if pixels.dtype.kind not in "uif" or (pixels.dtype.kind != "f" and pixels.itemsize > 4):
        raise InputError(f"its samples are of type {pixels.dtype}")
    return evidence


def crop_box(evidence: Evidence, crop: Crop) -> Box:
    whole = Box.of(evidence.pixels.shape)
    return whole if crop is None else covering(rectangle(crop), whole, "the crop")


def cut(evidence: Evidence, box: Box) -> Evidence:
    """A copy of ``box`` of a whole frame."""
    whole = evidence.pixels
    dtype = np.float32 if whole.dtype == np.float16 else whole.dtype.newbyteorder("=")
    pixels = np.array(whole[box.slices], dtype, order="C")
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        y, x, _ = np.argwhere(~np.isfinite(pixels))[0]
        raise InputError(
            f"the pixel at x={x + box.left}, y={y + box.top} is not a finite number; "
            "crop it out or replace it"
        )
    return replace(
        evidence, pixels=pixels, full_shape=Box.of(whole.shape).shape, origin=(box.left, box.top)
    )


def levels_of(frames: Sequence[Evidence]) -> Levels:
    first = frames[0]
    container = None if first.pixels.dtype.kind == "f" else np.iinfo(first.pixels.dtype)
    if container and (first.bits or container.bits) == container.bits:
        return Levels(limits=(container.min, container.max))
    low = min(frame.pixels.min().item() for frame in frames)
    high = max(frame.pixels.max().item() for frame in frames)
    if not container:
        return Levels(limits=None, step=Levels.float_step(low, high))
    unused = container.bits - (first.bits or container.bits)
    limits = container.min >> unused, container.max >> unused
    fits = limits[0] <= low and high <= limits[1]
    return Levels(limits=limits if fits else (container.min, container.max))


def require_size(height: int, width: int) -> None:
    """Refuse an image from its header, before memory is taken."""
    if height * width > MAX_EVIDENCE_PIXELS:
        raise InputError(
            f"it has {width}x{height} pixels, over the limit of {MAX_EVIDENCE_PIXELS:,}"
        )


def choose_frame(frame: int | None, count: int) -> int:
    if frame is None and count > 1:
        raise InputError(f"it has {count} frames; choose one with --frames (0 to {count - 1})")
    if frame is not None and not 0 <= frame < count:
        raise InputError(f"frame {frame} is not among its frames, 0 to {count - 1}")
    return frame or 0


def in_depth_of(pixels: Pixels, dtype: np.dtype) -> Pixels:
    """Another program's enlargement in the evidence's values."""
    if pixels.dtype == np.uint8 != dtype:
        raise InputError(
            f"the enlargement has 8 bits and the evidence is {dtype}, so how their values "
            "correspond is unknown; save it in the evidence's own type"
        )
    return pixels / np.float32(257) if pixels.dtype == np.uint16 and dtype == np.uint8 else pixels

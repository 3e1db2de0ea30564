"""A camera as a session stores it."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from explorable_audit.frozen import Frozen

MAX_TAPS = 255
MAX_KSPACE_SIDE = 1024
"""In evidence pixels. Every sample of k-space depends on every pixel, so there are no tiles."""
_SINC_LOBES = 8
Taps = Annotated[tuple[float, ...], Field(min_length=1, max_length=MAX_TAPS)]
Offset = Annotated[int, Field(ge=-MAX_TAPS, le=MAX_TAPS)]


class CameraRecord(Frozen):
    """How a sharp image ``x`` becomes the evidence ``y``.

    Kind ``kernel``: ``y[i, j] = sum(k[a, b] * x[scale*i + offset[0] + a, scale*j + offset[1] + b])``,
    where an index outside ``x`` is mirrored about the edge (``-1`` reads ``0``).

    Kind ``kspace``: along each axis, ``x`` keeps the frequencies below half a cycle for each
    evidence pixel, and half of that frequency itself. ``y`` is the result at the centres of the
    evidence pixels. Beyond its edges ``x`` repeats, or is mirrored, as ``boundary`` says.
    """

    kind: Literal["kernel", "kspace"] = "kernel"
    name: str
    basis: str = "The examiner declared this; it was not measured from the device."
    """How the camera was arrived at. It is an assumption in every case."""
    remarks: tuple[str, ...] = ()
    """What the evidence suggests about its own making: noise, compression, earlier enlargement."""
    scale: int = Field(ge=2, le=8)
    offset: tuple[Offset, Offset]
    boundary: Literal["symmetric", "periodic"] = "symmetric"
    axis_taps: tuple[Taps, Taps] | None = None
    """A separable ``k``, as its vertical and horizontal factors."""
    taps: Annotated[tuple[Taps, ...], Field(min_length=1, max_length=MAX_TAPS)] | None = None
    """Any other ``k``, row by row."""

    @model_validator(mode="after")
    def _is_of_its_kind(self) -> Self:
        if not self.local:
            if self.axis_taps or self.taps or any(self.offset):
                raise ValueError("a k-space camera has no taps and no offset")
            return self
        if (self.axis_taps is None) == (self.taps is None):
            raise ValueError("a camera has either axis_taps or taps")
        if self.taps and len({len(row) for row in self.taps}) > 1:
            raise ValueError("the kernel's rows differ in length")
        if self.boundary != "symmetric":
            raise ValueError("a kernel's borders are mirrored")
        return self

    @property
    def local(self) -> bool:
        """Whether an evidence pixel depends only on the pixels near it."""
        return self.kind == "kernel"

    @property
    def kernel(self) -> NDArray[np.float64]:
        """``k`` as a 2-D array. For k-space it is the middle of the sinc, fit only for a picture."""
        if not self.local:
            half = _SINC_LOBES * self.scale
            sinc = np.sinc(np.arange(-half, half + 1) / self.scale) / self.scale
            return np.outer(sinc, sinc)
        return np.outer(*self.axis_taps) if self.axis_taps else np.array(self.taps)

    @property
    def reach(self) -> int:
        """How many evidence pixels beyond its own an evidence pixel reads, on any side."""
        if not self.local:
            return MAX_KSPACE_SIDE
        overhang = max(
            max(-offset, offset + length - self.scale, 0)
            for offset, length in zip(self.offset, self.lengths, strict=True)
        )
        return -(-overhang // self.scale)

    @property
    def halo(self) -> int:
        """`reach`, or for k-space the margin that serves work which need not be exact."""
        return self.reach if self.local else _SINC_LOBES

    @property
    def on_window(self) -> Self:
        """The camera for a part of the image, whose opposite edges do not meet."""
        return self if self.local else self.model_copy(update={"boundary": "symmetric"})

    @property
    def description(self) -> str:
        """One sentence, for a report."""
        borders = "mirrored borders" if self.boundary == "symmetric" else "borders that wrap around"
        if self.local:
            rows, columns = self.lengths
            return (
                f"{self.name}, {columns}x{rows} taps, reducing {self.scale} times, with {borders}."
            )
        return (
            f"{self.name}: the central 1/{self.scale} of k-space along each axis is kept, without "
            f"a filter, with {borders}. The image is taken as real: its phase is not modelled."
        )

    @property
    def lengths(self) -> tuple[int, int]:
        """The rows and columns of ``k``, for a camera that has one."""
        if self.axis_taps:
            return len(self.axis_taps[0]), len(self.axis_taps[1])
        assert self.taps
        return len(self.taps), len(self.taps[0])

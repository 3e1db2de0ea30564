"""A camera as a session stores it."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from explorable_audit.frozen import Frozen

MAX_TAPS = 255
Taps = Annotated[tuple[float, ...], Field(min_length=1, max_length=MAX_TAPS)]
Offset = Annotated[int, Field(ge=-MAX_TAPS, le=MAX_TAPS)]


class CameraRecord(Frozen):
    """How a sharp image ``x`` becomes the evidence ``y``.

    ``y[i, j] = sum(k[a, b] * x[scale*i + offset[0] + a, scale*j + offset[1] + b])``, where an
    index outside ``x`` is mirrored about the edge (``-1`` reads ``0``).
    """

    kind: Literal["kernel"] = "kernel"
    name: str
    basis: str = "The examiner declared this; it was not measured from the device."
    """How the camera was arrived at. It is an assumption in every case."""
    remarks: tuple[str, ...] = ()
    """What the evidence suggests about its own making: noise, compression, earlier enlargement."""
    scale: int = Field(ge=2, le=8)
    offset: tuple[Offset, Offset]
    boundary: Literal["symmetric"] = "symmetric"
    axis_taps: tuple[Taps, Taps] | None = None
    """A separable ``k``, as its vertical and horizontal factors."""
    taps: Annotated[tuple[Taps, ...], Field(min_length=1, max_length=MAX_TAPS)] | None = None
    """Any other ``k``, row by row."""

    @model_validator(mode="after")
    def _has_one_kernel(self) -> Self:
        if (self.axis_taps is None) == (self.taps is None):
            raise ValueError("a camera has either axis_taps or taps")
        if self.taps and len({len(row) for row in self.taps}) > 1:
            raise ValueError("the kernel's rows differ in length")
        return self

    @property
    def kernel(self) -> NDArray[np.float64]:
        """``k`` as a 2-D array."""
        return np.outer(*self.axis_taps) if self.axis_taps else np.array(self.taps)

    @property
    def reach(self) -> int:
        """How many evidence pixels beyond its own an evidence pixel reads, on any side."""
        overhang = max(
            max(-offset, offset + length - self.scale, 0)
            for offset, length in zip(self.offset, self.kernel.shape, strict=True)
        )
        return -(-overhang // self.scale)

"""An image that a tool is given: a mask, a source, or a map."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import core_schema

from explorable.evidence import read_evidence
from explorable.evidence.decoded import colour_channels
from explorable_audit.arrays import Blobs, TiledArray
from explorable_audit.errors import InputError


class Picture:
    """A private copy of a file's or an array's pixels, which a record names by content.

    As a field it takes a path or an array. In a record it is ``{"root": digest}``, which is read
    back through the session given as the validation context.
    """

    def __init__(self, source: Any) -> None:
        is_file = isinstance(source, str | os.PathLike)
        pixels = read_evidence(source).pixels if is_file else np.asarray(source)
        if pixels.ndim == 2:
            pixels = pixels[..., None]
        if (
            pixels.ndim != 3
            or pixels.shape[2] > 4
            or not pixels.size
            or pixels.dtype.kind not in "buif"
        ):
            raise InputError(
                "a picture is a file, or an array (height, width) with up to 4 channels"
            )
        if pixels.dtype == bool:
            pixels = pixels * np.uint8(255)
        self.pixels = pixels.astype(np.float32 if pixels.itemsize > 4 else pixels.dtype)
        if not np.isfinite(self.pixels).all():
            raise InputError("a picture holds a value that is not a finite number")
        self.pixels.flags.writeable = False
        self.blobs: Blobs = {}
        self.root = TiledArray.of(self.pixels).seal(self.blobs)

    @property
    def colour(self) -> NDArray[Any]:
        return self.pixels[..., : colour_channels(self.pixels.shape[2])]

    @property
    def opacity(self) -> NDArray[np.float32]:
        """Alpha from 0 to 1, (height, width)."""
        if self.pixels.shape[2] % 2:
            return np.ones(self.pixels.shape[:2], np.float32)
        full = 1 if self.pixels.dtype.kind == "f" else np.iinfo(self.pixels.dtype.name).max
        opacity: NDArray[np.float32] = (self.pixels[..., -1] / np.float32(full)).clip(0, 1)
        return opacity.astype(np.float32)

    def unit(self) -> NDArray[np.float32]:
        """Colours from 0 to 1. Unless 8-bit, or floats already in that range, they are stretched."""
        values = self.colour.astype(np.float32)
        low, high = float(values.min()), float(values.max())
        if self.pixels.dtype == np.uint8:
            low, high = 0, 255
        elif self.pixels.dtype.kind == "f" and low >= 0 and high <= 1:
            low, high = 0, 1
        return (values - np.float32(low)) / np.float32(high - low or 1)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Picture) and other.root == self.root

    def __hash__(self) -> int:
        return hash(self.root)

    def __repr__(self) -> str:
        return f"Picture({self.pixels.shape}, {self.root[:12]})"

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        def accept(value: Any, info: core_schema.ValidationInfo) -> Picture:
            if isinstance(value, dict) and info.context:
                value = info.context.array(value["root"]).read()
            return value if isinstance(value, cls) else cls(value)

        return core_schema.with_info_plain_validator_function(
            accept,
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda picture: {"root": picture.root}, when_used="json"
            ),
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: Any) -> dict[str, str]:
        return {"type": "string", "format": "path"}

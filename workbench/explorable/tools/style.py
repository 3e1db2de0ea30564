import math
from dataclasses import replace
from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor
from torch.nn import functional as F

from explorable.engine.scene import Controls, Scene
from explorable.picture import Picture
from explorable.tools.base import Tool
from explorable.tools.local import sample
from explorable.tools.selection import frame_box
from explorable_audit.box import Box
from explorable_audit.errors import InputError


class Style(Tool):
    """Set FxSR's style T in the region: from 0, most faithful, to 1, most like a photograph.

    With a DS model, T picks among four kinds of texture instead. No pixel outside the region moves.
    """

    purpose = "Texture"
    needs_learning = True
    confined = True

    value: float = Field(1, ge=0, le=1)
    """T; with a gradient or map, T at its far or white end."""
    start_value: float = Field(0, ge=0, le=1)
    """T at the near or black end of a gradient or map."""
    gradient: float | None = Field(None, ge=-360, le=360)
    """Run T across the region in this direction, in degrees clockwise from the x axis."""
    map: Picture | None = None
    """A painted or depth map of the whole evidence, at any size."""

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if self.gradient is not None and self.map:
            raise ValueError("give a gradient or a map, not both")
        return self

    def start(self, scene: Scene) -> Controls:
        x, y = (F.avg_pool1d(p.view(1, -1), scene.scale)[0] for p in scene.positions)
        share = torch.ones_like(scene.controls.style)
        if self.map:
            share = self._mapped(scene, self.map, x, y[:, None])
        elif self.gradient is not None:
            share = self._ramp(scene, math.radians(self.gradient), x, y[:, None])
        wanted = self.start_value + (self.value - self.start_value) * share
        style = scene.controls.style
        return replace(scene.controls, style=style + (wanted - style) * scene.region.cells)

    def _ramp(self, scene: Scene, angle: float, x: Tensor, y: Tensor) -> Tensor:
        box, (left, top) = scene.region.box, scene.ground.record.origin
        (height, width), cos, sin = box.shape, math.cos(angle), math.sin(angle)
        along = cos * (x - left - box.left - width / 2) + sin * (y - top - box.top - height / 2)
        return (0.5 + along / (abs(cos) * width + abs(sin) * height)).clamp(0, 1)

    def _mapped(self, scene: Scene, picture: Picture, x: Tensor, y: Tensor) -> Tensor:
        rows, columns = picture.pixels.shape[:2]
        crop, whole = frame_box(scene.ground), Box.of(scene.ground.record.full_shape)
        for area in (whole, crop) if (rows, columns) == whole.shape else (crop, whole):
            height, width = area.shape
            if abs(math.log(columns * height / (rows * width))) < 0.02 + 1 / min(rows, columns):
                values = torch.from_numpy(picture.unit().mean(2))[None, None].to(x.device)
                return sample(
                    values, (x - area.left) * columns / width, (y - area.top) * rows / height
                )
        raise InputError(
            f"the map is {columns}x{rows} pixels, which is not the shape of the evidence, "
            f"{crop.shape[1]}x{crop.shape[0]}"
        )

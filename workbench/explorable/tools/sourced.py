"""Tools that take content from another image, or from elsewhere in this one."""

from typing import Any

import torch
from pydantic import model_validator
from torch import Tensor

from explorable.coordinates import Rectangle, covering, rectangle
from explorable.engine.scene import Scene
from explorable.picture import Picture
from explorable.tools.base import Tool
from explorable.tools.local import with_channels
from explorable.tools.selection import stored_box
from explorable_audit.box import Box
from explorable_audit.errors import InputError

_MAX_SOURCE = 4096**2


class Sourced(Tool):
    purpose = "Bring in content"

    source: Picture | None = None
    """An image to take content from. If its type is the evidence's, so are its units."""
    source_region: Rectangle | None = None
    """X,Y,W,H to take content from: in the source's pixels, or else in this image's."""

    @model_validator(mode="before")
    @classmethod
    def _cut_out(cls, values: Any) -> Any:
        """The rest of the source may show a name or another person, and stays out of the session."""
        if values.get("source") is None or values.get("source_region") is None:
            return values
        source = values["source"]
        pixels = (source if isinstance(source, Picture) else Picture(source)).pixels
        box = covering(
            rectangle(values["source_region"]), Box.of(pixels.shape), "the source region"
        )
        return values | {"source": pixels[box.slices], "source_region": None}

    def content(self, scene: Scene) -> Tensor:
        """The source in the working range, (1, channels, H, W)."""
        if self.source:
            ground = scene.ground
            if self.source.pixels.dtype == ground.evidence.dtype:
                image = ground.to_unit(ground.in_levels(self.source.colour))[None]
            else:
                values = torch.from_numpy(self.source.unit())
                image = values.permute(2, 0, 1)[None].to(scene.current)
            return with_channels(image, scene.current.shape[1])
        if not self.source_region:
            raise InputError(f"{self.name()} needs a source or a source_region")
        box = stored_box(scene.ground, self.source_region, "the source region")
        if box.finer(scene.scale).area > _MAX_SOURCE:
            raise InputError(
                f"a source region is at most {4096 // scene.scale} evidence pixels square"
            )
        return scene.elsewhere(box)

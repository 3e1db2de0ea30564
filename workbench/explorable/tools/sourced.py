"""Tools that take content from another image, or from elsewhere in this one."""

import torch
from torch import Tensor

from explorable.coordinates import Rectangle, covering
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
    """An image to take content from."""
    source_region: Rectangle | None = None
    """X,Y,W,H to take content from: in the source's pixels, or else in this image's."""

    def source_box(self) -> Box:
        assert self.source
        whole = Box.of(self.source.pixels.shape)
        return (
            covering(self.source_region, whole, "the source region")
            if self.source_region
            else whole
        )

    def content(self, scene: Scene) -> Tensor:
        """The source in the working range, (1, channels, H, W)."""
        if self.source:
            values = self.source.unit()[self.source_box().slices]
            image = torch.from_numpy(values).permute(2, 0, 1)[None].to(scene.current)
            return with_channels(image, scene.current.shape[1])
        if not self.source_region:
            raise InputError(f"{self.name()} needs a source or a source_region")
        box = stored_box(scene.ground, self.source_region, "the source region")
        if box.finer(scene.scale).area > _MAX_SOURCE:
            raise InputError(
                f"a source region is at most {4096 // scene.scale} evidence pixels square"
            )
        return scene.elsewhere(box)

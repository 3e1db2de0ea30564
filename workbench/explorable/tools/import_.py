from dataclasses import replace

from explorable.engine.scene import Controls, Scene
from explorable.evidence.decoded import in_depth_of
from explorable.picture import Picture
from explorable.tools.base import Tool
from explorable.tools.local import with_channels
from explorable_audit.errors import InputError


class Import(Tool):
    """Take another upscaler's output as a variant, and make it consistent."""

    purpose = "Bring in content"

    source: Picture
    """The enlarged image, at the size of a variant and in the evidence's values."""

    def start(self, scene: Scene) -> Controls:
        ground = scene.ground
        (height, width), pixels = ground.box.finer(scene.scale).shape, self.source.colour
        if pixels.shape[:2] != (height, width):
            raise InputError(
                f"the image is {pixels.shape[1]}x{pixels.shape[0]} pixels, "
                f"and this session's variants are {width}x{height}"
            )
        part = in_depth_of(pixels[scene.window.finer(scene.scale).slices], ground.evidence.dtype)
        image = with_channels(ground.to_unit(ground.in_levels(part))[None], ground.colours)
        scene.bring_in(image.expand_as(scene.current))
        return replace(scene.controls, pixels=scene.paste(image))

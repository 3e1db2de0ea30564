"""Maps that say what to believe. Each is float32, in stored values, the size of its subject."""

from collections.abc import Sequence

import numpy as np

from explorable.engine.generators import CONTEXT
from explorable.engine.ground import Ground
from explorable_audit.arrays import Pixels, TiledArray


def unmeasured(ground: Ground, image: TiledArray) -> Pixels:
    """The part of ``image`` that the camera cannot see, and so the evidence does not vouch for."""
    out, scale = np.empty(image.shape, np.float32), ground.scale
    for tile in ground.box.parts(256) if ground.camera.local else [ground.box]:
        window = tile.grown(max(CONTEXT, 4 * ground.camera.reach), ground.box)
        part = ground.operator(window).null(ground.in_levels(image.read(window.finer(scale))))
        core = part[:, *tile.finer(scale).within(window.finer(scale))] * ground.levels.step
        out[tile.finer(scale).slices] = core.permute(1, 2, 0).cpu().numpy()
    return out


def spread(images: Sequence[TiledArray]) -> Pixels:
    """The standard deviation of each sample across ``images``."""
    out = np.empty(images[0].shape, np.float32)
    for tile in images[0].box.parts(512):
        out[tile.slices] = np.std([image.read(tile) for image in images], axis=0, ddof=1)
    return out

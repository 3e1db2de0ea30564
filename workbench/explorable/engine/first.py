"""A first variant, made tile by tile so that memory does not grow with the image."""

from collections.abc import Generator as Steps
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch.nn import functional as F

from explorable.engine.draft import Draft
from explorable.engine.generators import CONTEXT, Generator
from explorable.engine.ground import Ground
from explorable.engine.outcome import Outcome, Progress
from explorable_audit.box import Box

if TYPE_CHECKING:
    from explorable.engine.fusing import Fusing

_TILE = 1280
"""The longest side of a tile in output pixels at x4. Other scales take tiles of similar cost."""


def first_variant(
    ground: Ground, generator: Generator, fusing: "Fusing | None" = None
) -> Steps[Progress, None, Outcome]:
    draft, scale = Draft(ground.blank_pixels(), *ground.blank_controls()), ground.scale
    side = min(_TILE // max(scale, 4), fusing.side if fusing else _TILE)
    tiles = list(ground.box.parts(side)) if ground.camera.local else [ground.box]
    for done, tile in enumerate(tiles):
        yield Progress(done / len(tiles))
        window = tile.grown(max(CONTEXT, 2 * ground.camera.reach), ground.box)
        image = generator.first(window)[0]
        if fusing:
            for fraction in fusing.fuse(image, window):
                yield Progress((done + fraction) / len(tiles))
        image = ground.from_unit(image)
        if ground.evidence.shape[2] > ground.colours:
            alpha = ground.in_levels(ground.evidence.read(window)[..., -1:])
            image = torch.cat([image, F.interpolate(alpha[None], None, scale, "bicubic")[0]])
        settled, _ = ground.settle(image, ground.constraints(window))
        if fusing:
            fusing.compare(ground.to_unit(settled[: ground.colours]), tile)
        core = settled[:, *tile.finer(scale).within(window.finer(scale))]
        draft.pixels.write(tile.finer(scale), ground.to_stored(core))
    for tile in tiles:
        _mend_seams(ground, draft, tile)
    outcome = Outcome([draft], ground.box)
    if fusing:
        fusing.report(outcome)
    return outcome


def _mend_seams(ground: Ground, draft: Draft, tile: Box) -> None:
    """Two tiles agree to a fraction of a level where they meet, but may round differently."""
    top, left, bottom, right = tile
    seams = [Box(top, left, top, right)] * bool(top) + [Box(top, left, bottom, left)] * bool(left)
    for seam in seams:
        strip = seam.grown(ground.camera.reach, ground.box)
        if not strip.area:
            continue
        errors = np.abs(ground.checker.errors(draft.pixels, strip))
        failing = errors > ground.checker.tolerance + 0.49
        for part in strip.parts(64):
            if failing[part.within(strip)].any():
                draft.add(ground, part, torch.zeros((), device=ground.device))

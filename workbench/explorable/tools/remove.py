from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from explorable.engine.ground import Ground
from explorable.engine.scene import Controls, Scene
from explorable.tools import selection
from explorable.tools.base import Tool
from explorable.tools.shapes import Round, stored_point
from explorable_audit.errors import InputError

_SPREAD = 1.0
"""How far beyond its edge a finding shows in the evidence, in evidence pixels."""
_FEATHER = 1.0
_FILLED = 64
"""The surroundings are continued on a grid of at most this many pixels a side."""


class Remove(Round, Tool):
    """Take a finding out, as far as the evidence allows.

    Its surroundings are continued across it. Whatever the evidence measured then comes back, as a
    blur, so a finding that is really there stays in sight and leaves a large misfit.
    """

    purpose = "Lesions"
    local = False

    def selection(self, ground: Ground) -> selection.Selection:
        self.require_size(ground)
        stored_point(ground, self.at)
        (x, y), (height, width) = self.at, (r + _FEATHER for r in self._radii(ground))
        own = selection.rectangle(ground, (x - width, y - height, 2 * width, 2 * height))
        return own & super().selection(ground)

    def start(self, scene: Scene) -> Controls:
        x, y = scene.positions
        beyond = self._beyond(scene.ground, x, y)
        coverage = (1 - beyond / _FEATHER).clamp(0, 1)[None, None]
        content = self.filled(scene, self._surroundings(scene, beyond))
        scene.bring_in(content, coverage)
        target = scene.paste(content.clamp(*scene.limits), coverage)
        # A fitted gain would excuse any contrast, so the miss without one is recorded too.
        missed = scene.ground.operator(scene.window).forward(target) - scene.evidence
        covered = F.avg_pool2d(coverage * scene.region.mask, scene.scale)
        squares = (missed.square() * covered).mean() / covered.mean().clamp(min=1e-12)
        scene.figures["misfit without gain"] = float(squares) ** 0.5 / scene.ground.grey_level
        return replace(scene.controls, pixels=target)

    def filled(self, scene: Scene, surroundings: Tensor) -> Tensor:
        """What takes the finding's place."""
        return surroundings

    @property
    def reach_mm(self) -> float:
        return self.diameter_mm / 2

    def _radii(self, ground: Ground) -> list[float]:
        return [self.reach_mm / pitch + _SPREAD for pitch in self.spacing(ground)]

    def _beyond(self, ground: Ground, x: Tensor, y: Tensor) -> Tensor:
        """About how many evidence pixels outside the finding's blur each position lies."""
        height, width = self._radii(ground)
        distance = torch.hypot((x - self.at[0]) / width, (y - self.at[1]) / height)
        return (distance - 1) * min(height, width)

    def _surroundings(self, scene: Scene, beyond: Tensor) -> Tensor:
        from skimage.restoration import inpaint_biharmonic

        size = [min(side, _FILLED) for side in scene.window.shape]
        hole = (F.interpolate(beyond[None, None], size, mode="area")[0, 0] < 0).cpu().numpy()
        if hole.all():
            raise InputError(
                f"{self.diameter_mm:g} mm covers the image, and leaves no surroundings"
            )
        evidence = F.interpolate(scene.evidence, size, mode="area")[0].double().cpu().numpy()
        filled = torch.from_numpy(inpaint_biharmonic(evidence, hole, channel_axis=0))
        return F.interpolate(filled[None].to(scene.current), beyond.shape, mode="bicubic")

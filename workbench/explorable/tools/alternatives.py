import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from explorable.engine.scene import Controls, Objective, Scene
from explorable.tools.base import Tool
from explorable.tools.local import local_mean


class Alternatives(Tool):
    """Make several variants that differ from one another as much as plausible detail can.

    Their distance is maximised, while each keeps to the amount of detail that the evidence's own
    local contrast suggests. A learned model moves only its knobs, so its textures stay its own.
    """

    purpose = "Compare"
    local = False
    steps = 6

    count: int = Field(4, ge=2, le=16)
    """How many variants to make."""
    near: bool = False
    """Stay close to the current variant."""

    @property
    def outputs(self) -> int:
        return self.count

    def coarse(self, scene: Scene) -> bool:
        return scene.learned

    def start(self, scene: Scene) -> Controls:
        z, style, cells = scene.controls.z, scene.controls.style, scene.region.cells
        if scene.learned:
            knobs = F.normalize(scene.noise(self.count, 3, 1, 1), dim=1)
            z = z + F.interpolate(knobs * cells * self._reach, None, scene.scale)
            style = style + (1 - style) * cells * self._reach
        else:
            grain = local_mean(scene.noise(self.count, 1, *z.shape[2:]), 2) * 2
            z = (
                z
                + grain
                * F.interpolate(self._allowance(scene), None, scene.scale)
                * scene.region.mask
            )
        return Controls(z, style.expand(self.count, -1, -1, -1))

    def objective(self, scene: Scene) -> Objective:
        allowance = self._allowance(scene)
        typical = scene.region.mean(allowance)
        first, second = torch.triu_indices(self.count, self.count, 1)

        def objective(images: Tensor) -> Tensor:
            change = images - scene.current
            grey = change.mean(1, keepdim=True)
            distance = scene.region.mean((grey[first] - grey[second]).abs())
            power = F.avg_pool2d(change.square().mean(1, keepdim=True), scene.scale)
            excess = F.relu((local_mean(power, 3) + 1e-12).sqrt() - allowance)
            return F.relu(2 * typical - distance) + 2 * scene.region.mean(excess)

        return objective

    @property
    def _reach(self) -> float:
        return 0.4 if self.near else 1.0

    def _allowance(self, scene: Scene) -> Tensor:
        """Unmeasured detail is about as strong as the finest detail that was measured."""
        contrast = (scene.evidence - local_mean(scene.evidence, 3)).square().mean(1, keepdim=True)
        return self._reach * local_mean(contrast, 3).sqrt()

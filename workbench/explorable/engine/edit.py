"""One tool applied to one variant: solve in a window, then settle there."""

from collections.abc import Callable, Iterator
from collections.abc import Generator as Steps
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from explorable.engine.draft import Draft
from explorable.engine.generators import Generator
from explorable.engine.ground import Ground
from explorable.engine.outcome import Outcome, Preview, Progress
from explorable.engine.scene import Region, Scene
from explorable.tools.base import Tool
from explorable.tools.optimiser import optimise
from explorable_audit.errors import InputError
from explorable_audit.records import Misfit

_MARGIN = 3
_TILE = 1024
"""Tools that work pixel by pixel take larger regions in tiles of this many output pixels a side."""
MAX_REGION = 2048**2
"""The most output pixels, over all alternatives, for a tool that needs its region whole."""
NO_ROOM = (
    "The evidence leaves this tool almost no room here: little of what was asked could change."
)


class Edit:
    def __init__(
        self,
        ground: Ground,
        generator: Generator,
        tool: Tool,
        parent: Callable[[], Draft],
        others: Callable[[str], Draft],
        seed: int,
    ) -> None:
        self._ground, self._generator, self._tool, self._others = ground, generator, tool, others
        self._seed = seed
        if tool.needs_learning and not generator.learned:
            raise InputError(
                f"{tool.name()} steers a learned model, and this variant's model is none"
            )
        self._selection = tool.selection(ground)
        box, scale = self._selection.box, ground.scale
        if not tool.local and box.area * scale**2 * tool.outputs > MAX_REGION:
            side = int((MAX_REGION / tool.outputs) ** 0.5 / scale)
            raise InputError(f"{tool.name()} takes a region of up to {side}x{side} evidence pixels")
        self._tiles = list(box.parts(_TILE // scale)) if tool.local else [box]
        self._drafts = [parent() for _ in range(tool.outputs)]

    def run(self) -> Steps[Progress, None, Outcome]:
        ground, tool = self._ground, self._tool
        outcome, misfits = Outcome(self._drafts, self._selection.box), []
        kept = 1.0
        change = area = before = after = 0.0
        for done, scene in self._scenes():
            controls, objective = tool.start(scene), tool.objective(scene)
            solver = optimise(scene, controls, objective, tool.steps, coarse=tool.coarse(scene))
            for fraction, controls, images in solver:  # noqa: B007
                progress = (done + fraction) / len(self._tiles)
                yield Progress(progress, partial(self._preview, scene, images), scene.misfit)
            movable = scene.region.mask[0] > 0 if tool.confined else None
            for index, draft in enumerate(self._drafts):
                draft.set_controls(ground, scene.window, controls.z[index], controls.style[index])
                moved, share = draft.add(
                    ground, scene.window, images[index] - scene.current[0], movable
                )
                outcome.window, kept = outcome.window | moved, min(kept, share)
            fine = scene.window.finer(ground.scale)
            result = torch.cat([ground.read(draft.pixels, fine) for draft in self._drafts])
            weight = float(scene.region.mask.sum())
            area += weight
            change += weight * float(scene.region.mean((result - scene.current).square()))
            if objective:
                before += weight * float(objective(scene.current.expand_as(result)))
                after += weight * float(objective(result))
            outcome.figures |= scene.figures
            misfits += [scene.misfit] if scene.misfit else []
        outcome.misfit = _pooled(misfits)
        outcome.figures["change in levels"] = (change / area) ** 0.5 / ground.grey_level
        if before > 0:
            outcome.figures["share of the request met"] = max(1 - after / before, 0)
        if outcome.figures["change in levels"] < 0.3 or (before > 0 and after > 0.97 * before):
            outcome.remarks.append(NO_ROOM)
        if kept < 1:
            outcome.remarks.append(
                f"The edit was weakened to {kept:.0%} to keep it consistent and in range."
            )
        outcome.figures = {name: round(value, 3) for name, value in outcome.figures.items()}
        return outcome

    def preview(self) -> Preview:
        """The edit as it would start: the knobs set, or the content pasted and projected."""
        if len(self._tiles) > 1:
            side = _TILE // self._ground.scale
            raise InputError(f"a preview takes a region of up to {side}x{side} evidence pixels")
        _, scene = next(self._scenes())
        return self._preview(scene, self._tool.sketch(scene))

    def _scenes(self) -> Iterator[tuple[int, Scene]]:
        ground, empty = self._ground, True
        for done, tile in enumerate(self._tiles):
            window = tile.grown(max(_MARGIN, self._generator.halo), ground.box)
            fine, inner = window.finer(ground.scale), tile.finer(ground.scale)
            mask = torch.zeros(1, 1, *fine.shape, device=ground.device)
            mask[0, 0, *inner.within(fine)] = torch.from_numpy(self._selection.mask(inner))
            if mask.any():
                empty, draft = False, self._drafts[0]
                region = Region(mask, F.avg_pool2d(mask, ground.scale), self._selection.box)
                yield (
                    done,
                    Scene(ground, self._generator, draft, window, region, self._others, self._seed),
                )
        if empty:
            raise InputError("the region selects no pixel of the image")

    def _preview(self, scene: Scene, images: Tensor) -> Preview:
        levels = self._ground.from_unit(images[0].clamp(*scene.limits))
        stored = self._ground.to_stored(levels.round_() if self._ground.levels.limits else levels)
        return Preview(scene.window, stored, scene.misfit)


def _pooled(misfits: list[Misfit]) -> Misfit | None:
    if len(misfits) < 2:
        return next(iter(misfits), None)
    pixels = sum(misfit.pixels for misfit in misfits)
    figures = {
        name: round((sum(getattr(m, name) ** 2 * m.pixels for m in misfits) / pixels) ** 0.5, 3)
        for name in ("content", "blank", "noise")
    }
    return Misfit(**figures, pixels=pixels)

"""A variant while it is being made."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from explorable.camera.confine import confine
from explorable.engine.ground import Ground
from explorable_audit.arrays import Blobs, TiledArray
from explorable_audit.box import Box
from explorable_audit.records import State
from explorable_audit.store import Store


@dataclass
class Draft:
    pixels: TiledArray
    z: TiledArray
    style: TiledArray

    @classmethod
    def of(cls, store: Store, state: State) -> "Draft":
        return cls(store.array(state.pixels), store.array(state.z), store.array(state.style))

    def seal(self, blobs: Blobs) -> State:
        return State(
            pixels=self.pixels.seal(blobs), z=self.z.seal(blobs), style=self.style.seal(blobs)
        )

    def controls(self, ground: Ground, box: Box) -> tuple[Tensor, Tensor]:
        """z and the style map in ``box``, each (1, channels, height, width)."""
        z, style = (
            torch.from_numpy(values).permute(2, 0, 1)[None].to(ground.device).float().contiguous()
            for values in (self.z.read(box.finer(ground.scale)), self.style.read(box))
        )
        return z, style

    def set_controls(self, ground: Ground, box: Box, z: Tensor, style: Tensor) -> None:
        self.z.write(box.finer(ground.scale), z.half().permute(1, 2, 0).cpu().numpy())
        self.style.write(box, style.half().permute(1, 2, 0).cpu().numpy())

    def add(
        self, ground: Ground, box: Box, change: Tensor, movable: Tensor | None = None
    ) -> tuple[Box, float]:
        """Add ``change`` (colours, H, W, in the working range) in ``box``, and settle the result.

        Pixels near ``box`` may move too, unless ``movable`` marks those in it that may. A change
        that cannot be settled is scaled down, since no change at all is always consistent.
        Returns the box in which pixels moved, and the share of the change that was kept.
        """
        scale = ground.scale
        free = box if movable is not None else box.grown(ground.slack, ground.box)
        window = free.grown(2 * ground.camera.reach, ground.box)
        start = ground.in_levels(self.pixels.read(window.finer(scale)))
        constraints, kept = ground.constraints(window).around(free.relative_to(window), start)
        start, fine = start[:, *kept.finer(scale).slices], kept.finer(scale)
        place, inner = (b.relative_to(window).finer(scale).within(fine) for b in (box, free))
        if movable is not None:
            for bound in (constraints.low, constraints.high):
                bound[:, *place] = bound[:, *place].where(movable, start[:, *place])
        step = torch.zeros_like(start)
        step[: ground.colours, *place] = change / ground.grey_level
        # Otherwise what the window's edge leaves over is a few levels, which settling absorbs.
        if movable is not None or ground.grey_level < 1 / 256 or not ground.camera.local:
            unfrozen = constraints.low[:1] < constraints.high[:1]
            step = confine(
                step, unfrozen, constraints.operator, 0.1 if ground.camera.local else 0.02
            )
        failing = constraints.failing(start)
        for share in (1, 0.7, 0.35) if change.any() else (1,):
            settled, still_failing = ground.settle(start + share * step, constraints, start=start)
            if still_failing <= failing:
                self._write(ground, free.finer(scale), settled[:, *inner], start[:, *inner])
                return free, share
        return free, 0

    def _write(self, ground: Ground, box: Box, image: Tensor, start: Tensor) -> None:
        # Floats do not survive the trip through grey levels bit for bit, so keep those that stayed.
        stored, moved = self.pixels.read(box), (image != start).permute(1, 2, 0).cpu().numpy()
        np.copyto(stored, ground.to_stored(image), where=moved)
        self.pixels.write(box, stored)

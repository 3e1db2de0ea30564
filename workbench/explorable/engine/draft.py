"""A variant while it is being made."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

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
        self, ground: Ground, box: Box, change: Tensor | None, movable: Tensor | None = None
    ) -> Box:
        """Add ``change`` (colours, H, W, in the working range) in ``box``, and settle the result.

        Only pixels in the returned box move, and within ``box`` alone if ``movable`` marks which.
        A change that cannot be settled is scaled down: no change at all is always consistent.
        """
        scale, reach = ground.scale, ground.camera.reach
        free = box if movable is not None else box.grown(ground.slack, ground.box)
        window = free.grown(2 * reach, ground.box)
        fine = window.finer(scale)
        start = ground.in_levels(self.pixels.read(fine))
        constraints, _ = ground.constraints(window).around(free.relative_to(window), start)
        place = box.finer(scale).within(fine)
        if movable is not None:
            for bound in (constraints.low, constraints.high):
                bound[:, *place] = bound[:, *place].where(movable, start[:, *place])
        failing = constraints.failing(start)
        for share in (1, 0.7, 0.35):
            wanted = start.clone()
            if change is not None:
                wanted[: ground.colours, *place] += change * (share / ground.grey_level)
            settled, still_failing = ground.settle(wanted, constraints, start=start)
            if still_failing <= failing:
                inner = free.finer(scale).within(fine)
                self._write(ground, free.finer(scale), settled[:, *inner], start[:, *inner])
            if still_failing <= failing or change is None:
                break
        return free

    def _write(self, ground: Ground, box: Box, image: Tensor, start: Tensor) -> None:
        # Floats do not survive the trip through grey levels bit for bit, so keep those that stayed.
        stored, moved = self.pixels.read(box), (image != start).permute(1, 2, 0).cpu().numpy()
        np.copyto(stored, ground.to_stored(image), where=moved)
        self.pixels.write(box, stored)

"""The engine's front door: a session's stored state in, drafts out."""

from collections.abc import Generator as Steps
from contextlib import AbstractContextManager
from functools import lru_cache

import torch

from explorable.engine.draft import Draft
from explorable.engine.edit import Edit
from explorable.engine.first import first_variant
from explorable.engine.generators import Classical, Generator, Learned, has_bfloat16
from explorable.engine.ground import Ground, find_device
from explorable.engine.outcome import Outcome, Preview, Progress, relay
from explorable.software import SOFTWARE
from explorable.tools.base import Tool
from explorable_audit.arrays import Blobs
from explorable_audit.errors import InputError
from explorable_audit.history import Variant
from explorable_audit.records import ModelRecord
from explorable_audit.store import Store
from explorable_models import weightfile
from explorable_models.networks import Network


class Engine:
    """Sessions commit what this proposes; a replay compares it with what was committed."""

    def __init__(self, store: Store, device: str) -> None:
        self._store, self._device = store, find_device(device)
        # Freeing one large block makes glibc keep smaller ones, not fault them in at every step.
        torch.empty(30 << 20, dtype=torch.uint8)
        self._networks: dict[str, Network] = {}
        self._on_frame = lru_cache(maxsize=8)(self._new_generator)
        self.ground = lru_cache(maxsize=8)(lambda frame: Ground(store, frame, self._device))

    @property
    def software(self) -> dict[str, str]:
        """What, besides the record, decides the last bit of a result."""
        cpu = f"cpu, {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads"
        cpu += ", bfloat16" * has_bfloat16()
        return SOFTWARE | {
            "torch": torch.__version__,
            "device": cpu if self._device.type == "cpu" else str(self._device),
        }

    def first(self, frame: int, model: ModelRecord, blobs: Blobs) -> Steps[Progress, None, Outcome]:
        ground, generator = self.ground(frame), self._generator(frame, model, blobs)
        fusing = None
        if len(ground.record.frames) > len(ground.record.grounds):
            from explorable.engine.fusing import Fusing

            fusing = Fusing(ground, generator, self._store)
        return relay(first_variant(ground, generator, fusing), within=_full_precision)

    def edit(self, tool: Tool, parent: Variant, seed: int) -> Steps[Progress, None, Outcome]:
        borrowed: list[str] = []
        steps = self._edit(tool, parent, seed, borrowed).run()
        outcome = yield from relay(steps, within=_full_precision)
        outcome.borrowed = list(dict.fromkeys(borrowed))
        return outcome

    def preview(self, tool: Tool, parent: Variant, seed: int) -> Preview:
        with _full_precision():
            return self._edit(tool, parent, seed, []).preview()

    def _edit(self, tool: Tool, parent: Variant, seed: int, borrowed: list[str]) -> Edit:
        store, frame = self._store, parent.step.frame

        def other(reference: str) -> Draft:
            variant = store.history.variant(reference)
            if variant.step.frame != frame:
                raise InputError(f"{variant.id} is of another slice; take a variant of this one")
            borrowed.append(variant.id)
            return Draft.of(store, variant.state)

        generator = self._generator(frame, parent.step.model, {})
        return Edit(
            self.ground(frame), generator, tool, lambda: Draft.of(store, parent.state), other, seed
        )

    def _generator(self, frame: int, model: ModelRecord, blobs: Blobs) -> Generator:
        if model.weights and model.weights not in self._networks:
            digest = bytes.fromhex(model.weights)
            data = blobs.get(digest) or self._store.blob(digest)
            try:
                network = weightfile.load(data)
            except Exception as error:
                raise InputError(
                    f"the model {model.name} is not a weight file made by explorable train"
                ) from error
            self._networks[model.weights] = network.to(self._device)
        return self._on_frame(frame, model.weights)

    def _new_generator(self, frame: int, weights: str | None) -> Generator:
        ground = self.ground(frame)
        if weights is None:
            return Classical(ground, ground.tolerance)
        coarse = has_bfloat16() and ground.evidence.dtype.itemsize == 1
        return Learned(ground, self._networks[weights], ground.tolerance, bfloat16=coarse)


def _full_precision() -> AbstractContextManager[None]:
    """CUDA convolutions default to TF32, whose errors exceed a grey level at 16 bits."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)

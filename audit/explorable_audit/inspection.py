"""Checks of everything that a session stores, against its log."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import isclose, prod

import numpy as np

from explorable_audit.arrays import BLANK, TiledArray
from explorable_audit.box import Box
from explorable_audit.consistency import Checker
from explorable_audit.errors import DamagedError
from explorable_audit.evidence import MAX_EVIDENCE_PIXELS, MAX_VARIANT_SAMPLES, Levels
from explorable_audit.history import Variant
from explorable_audit.records import Consistency, Made, Tested, Tried
from explorable_audit.store import Store


def checker_for(store: Store, frame: int = 0) -> Checker:
    opened = store.history.opened
    return Checker(store.evidence(frame), opened.camera, opened.evidence.levels, opened.tolerance)


class Inspection:
    """Reads each blob once, and recomputes each variant's consistency where it changed."""

    def __init__(self, store: Store) -> None:
        self.problems: list[str] = []
        self.consistency: dict[str, Consistency] = {}
        """The checker's own figures, for the variants that could be read."""
        self._store, self._opened = store, store.history.opened
        self._reached: set[bytes] = set()
        self._extremes: list[float] = []
        self._sound: set[tuple[object, ...]] = set()
        for number in range(len(self._opened.evidence.frames)):
            with self._about("the evidence" + (f", frame {number}" if number else "")):
                self._evidence(number)
        if self.problems:
            return
        for record in store.history.records:
            if isinstance(record.event, Made | Tested | Tried):
                self._inputs(record.event, record.number)
        for variant in store.history.variants.values():
            self._variant(variant)
        if not self.problems and (strays := store.digests - self._reached):
            self.problems.append(
                f"the blob {min(strays).hex()[:12]} and {len(strays) - 1} more belong to no "
                "record: data was added, or records were cut from the log"
            )

    @contextmanager
    def _about(self, what: str) -> Iterator[None]:
        try:
            yield
        except DamagedError as error:
            self.problems.append(f"{what}: {error}")

    def _evidence(self, number: int) -> None:
        evidence = self._opened.evidence
        array = self._array(evidence.frames[number].pixels, levels=evidence.levels)
        first = self._store.evidence()
        if (array.shape, array.dtype) != (first.shape, first.dtype):
            raise DamagedError("its shape or type is not the first frame's")
        if (evidence.levels.limits is None) != (array.dtype.kind == "f"):
            raise DamagedError("its type does not agree with its levels")
        if prod(array.shape) * self._opened.camera.scale**2 > MAX_VARIANT_SAMPLES:
            raise DamagedError("it declares an oversized shape")
        if array.dtype.kind == "f":
            values = array.read()
            self._extremes += [float(values.min()), float(values.max())]
        if self._extremes and number == len(evidence.frames) - 1:
            # A coarser step would be a tolerance that no report mentions.
            finest = Levels.float_step(min(self._extremes), max(self._extremes))
            if evidence.levels.step > 1.001 * finest:
                raise DamagedError("its grey level is coarser than its values call for")

    def _inputs(self, event: Made | Tested | Tried, number: int) -> None:
        for root in event.request.pictures:
            with self._about(f"a mask or source of record {number}"):
                self._array(root)
        for illustration in event.finding.illustrations if isinstance(event, Tested) else ():
            for panel in illustration.panels:
                with self._about(f"a picture of record {number}"):
                    array = self._array(panel.pixels)
                    if array.dtype != np.uint8 or array.shape[2] not in (1, 3):
                        raise DamagedError("it is not 8-bit grey or RGB")
        if isinstance(event, Made) and event.model.weights:
            digest = bytes.fromhex(event.model.weights)
            if digest not in self._reached:
                self._reached.add(digest)
                with self._about(f"the weights of model {event.model.name}"):
                    self._store.blob(digest)

    def _variant(self, variant: Variant) -> None:
        checker, step = checker_for(self._store, variant.step.frame), variant.step
        height, width, channels = checker.evidence.shape
        fine = (height * checker.camera.scale, width * checker.camera.scale)
        with self._about(f"z of {variant.title}"):
            self._array(variant.state.z, (*fine, 3))
        with self._about(f"the style map of {variant.title}"):
            self._array(variant.state.style, (height, width, 1))
        with self._about(f"the pixels of {variant.title}"):
            image = self._array(variant.state.pixels, (*fine, channels), checker.levels)
            if image.dtype.kind != checker.evidence.dtype.kind:
                raise DamagedError("their type is not the evidence's")
            if step.before and step.parent in self.consistency:
                parent = self._store.array(step.before.pixels)
                _require_local(image, parent, step.window.finer(checker.camera.scale))
                found = checker.after_edit(image, parent, self.consistency[step.parent])
            else:
                found = checker.whole(image)
            self.consistency[variant.id] = found
            claimed = variant.consistency
            same_worst = isclose(found.worst, claimed.worst, rel_tol=1e-6, abs_tol=1e-4)
            if not same_worst or found != claimed.model_copy(update={"worst": found.worst}):
                raise DamagedError(
                    f"record {variant.record} says '{claimed}' (worst error {claimed.worst:.3f}), "
                    f"but they are '{found}' (worst error {found.worst:.3f})"
                )

    def _array(
        self, root: str, shape: tuple[int, ...] | None = None, levels: Levels | None = None
    ) -> TiledArray:
        array = self._store.array(root)
        self._reached.add(bytes.fromhex(root))
        if shape and array.shape != shape:
            raise DamagedError(f"the shape is {array.shape} where it must be {shape}")
        if not shape and array.box.area > MAX_EVIDENCE_PIXELS:
            raise DamagedError("it declares an oversized shape")
        limits = levels.limits if levels else None
        kind = (array.dtype.str, array.shape, limits)
        for row, row_digest in enumerate(array.rows):
            last = row == len(array.rows) - 1
            if row_digest == BLANK or (row_digest, last, kind) in self._sound:
                continue
            for column, digest in enumerate(array.tile_digests(row)):
                box = array.tile_box(row, column)
                if digest != BLANK and (digest, box.shape, kind) not in self._sound:
                    _require_values(array, row, column, limits)
                    self._sound.add((digest, box.shape, kind))
                    self._reached.add(digest)
            self._sound.add((row_digest, last, kind))
            self._reached.add(row_digest)
        return array


def _require_values(
    array: TiledArray, row: int, column: int, limits: tuple[int, int] | None
) -> None:
    box = array.tile_box(row, column)
    try:
        tile = array.tile(row, column)
        if not np.isfinite(tile).all() or (
            limits and (tile.min() < limits[0] or tile.max() > limits[1])
        ):
            raise DamagedError("a value is out of range")
    except DamagedError as error:
        raise DamagedError(f"{error}, in the tile at x={box.left}, y={box.top}") from None


def _require_local(image: TiledArray, parent: TiledArray, window: Box) -> None:
    changed = image.difference(parent)
    for part in changed.parts(2048) if changed else ():
        differs, allowed = image.read(part) != parent.read(part), window & part
        if allowed.area:
            differs[allowed.within(part)] = False
        if differs.any():
            raise DamagedError("they differ from the parent's outside the recorded window")

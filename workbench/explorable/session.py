"""The session: the only writer. Validate, solve, project, check independently, commit."""

import getpass
from collections.abc import Generator as Steps
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from functools import cached_property
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from explorable import exports
from explorable.camera.choosing import assess, is_free
from explorable.camera.kernels import Camera
from explorable.committing import Step, attempt, commit
from explorable.engine.outcome import OnProgress, Preview, Progress, finish
from explorable.evidence import read_stack
from explorable.evidence.stack import Frames, Stack
from explorable.models import default_model, model_record
from explorable.software import SOFTWARE
from explorable_audit import records, signing
from explorable_audit.arrays import MAX_SIDE, Blobs, Pixels
from explorable_audit.errors import InputError
from explorable_audit.evidence import MAX_VARIANT_SAMPLES
from explorable_audit.files import StrPath, require_new
from explorable_audit.history import History, Result, Variant
from explorable_audit.inspection import checker_for
from explorable_audit.records import (
    Request,
    Showing,
    Tested,
    Tried,
)
from explorable_audit.store import Store
from explorable_audit.verification import Verification, verify_store
from explorable_audit.writer import Writer

if TYPE_CHECKING:
    from explorable.engine.core import Engine
    from explorable.tools import Tool
    from explorable.verdicts import Question

Reference = str | Variant | None
"""A variant, its id or its name. None is the current variant."""


class Session:
    """One piece of evidence, its camera, a tree of variants, and the log of everything tried.

    Use `create` or `open`, in a ``with`` block. Each step is on disk when its call returns.
    """

    def __init__(self, store: Store, device: str) -> None:
        self.store, self._device = store, device
        self._last_preview: tuple[Request, str] | None = None

    @classmethod
    def create(
        cls,
        evidence: StrPath,
        path: StrPath,
        *,
        scale: int = 4,
        kernel: StrPath | Camera | None = None,
        model: StrPath | None = None,
        frames: Frames = None,
        series: str | int | None = None,
        fields: bool | None = None,
        crop: str | Sequence[float] | None = None,
        tolerance: int = 0,
        alias: str | None = None,
        case_id: str = "",
        examiner: str | None = None,
        question: str = "",
        device: str = "cpu",
        progress: OnProgress = None,
    ) -> Self:
        """Start a session, with the most faithful variant as its first.

        Parameters
        ----------
        kernel
            A camera's name such as ``box`` or ``estimate``, a kernel file, or a `Camera` with its
            own scale. By default it follows from the evidence.
        model
            A shipped model, a weight file, or ``none``. By default it follows from the evidence.
        frames
            Which frames or slices, from 0: ``12`` or ``"10-20"``. Frames of a clip are tracked and
            fused on the first of them. Each slice gets a first variant of its own.
        series
            Which series of a DICOM folder.
        fields
            Whether to take each field of a clip as a frame. By default the clip's own flag decides.
        crop
            X, Y, W, H. Coordinates given later still count from the corner of the whole frame.
        tolerance
            Grey levels by which a variant may miss noisy evidence. Every output then says so.
        alias
            What the record calls the evidence, in place of its file's name.
        """
        require_new(Path(path))
        if tolerance not in range(65536):
            raise InputError(f"the tolerance is a whole number of grey levels, not {tolerance}")
        source = read_stack(
            evidence,
            frames=frames,
            crop=crop,
            series=series,
            fields=fields,
            progress=lambda fraction: progress and progress(Progress(fraction)),
        )
        _require_room(source, kernel.scale if isinstance(kernel, Camera) else scale)
        source.frames[0].name = alias or source.frames[0].name
        others = source.frames[1:] if source.axis == "slices" else ()
        blobs, failed = Blobs(), list[str]()
        described, who = source.record(blobs), examiner or getpass.getuser()
        while True:
            camera = assess(
                kernel, scale, source.frames[0], tolerance=tolerance, others=others, failed=failed
            ).camera
            opened = records.Opened(
                case_id=case_id,
                examiner=who,
                question=question,
                evidence=described,
                camera=camera,
                tolerance=tolerance,
            )
            with ExitStack() as unless_kept:
                session = cls(Writer(path, who, new=True), device)
                unless_kept.callback(session.close)
                session._append(opened, blobs)
                session.restart(model, progress=progress)
                if all(v.consistency.holds for v in session.variants) or not is_free(
                    kernel, camera
                ):
                    session._writer.fold()
                    unless_kept.pop_all()
                    return session
                # Nobody asked for this camera, and the next one's basis says why it was given up.
                session._writer.abandon()
                failed.append(camera.name)

    @classmethod
    def open(
        cls, path: StrPath, *, who: str | None = None, device: str = "cpu", read_only: bool = False
    ) -> Self:
        """Open a session. ``who`` goes into new records, and is by default the login name."""
        return cls(Store(path) if read_only else Writer(path, who or getpass.getuser()), device)

    @property
    def history(self) -> History:
        return self.store.history

    @property
    def variants(self) -> list[Variant]:
        return list(self.history.variants.values())

    def variant(self, reference: Reference = None) -> Variant:
        return self.history.variant(reference)

    def pixels(self, variant: Reference = None) -> Pixels:
        """A copy of a variant, (height, width, channels), in the evidence's stored values."""
        return self.store.array(self.variant(variant).state.pixels).read()

    def evidence(self, variant: Reference = None) -> Pixels:
        """The frame or slice that ``variant`` stands on."""
        return self.store.evidence(self.variant(variant).step.frame).read()

    def on_slice(self, number: int) -> Variant:
        """The variant that was last current on a slice, numbered as in its source."""
        return self.history.on_slice(number)

    @property
    def results(self) -> list[Result]:
        """The tests and measurements so far."""
        return list(self.history.results.values())

    def map(self, kind: exports.MapKind, variant: Reference = None) -> Pixels:
        """What to believe of a variant, as float32 in stored values.

        ``unmeasured`` is the content that the evidence did not measure. ``spread`` is the standard
        deviation across the alternatives that the variant is one of, or else across all on its slice.
        ``residual`` is the variant through the camera, minus the evidence.
        """
        chosen = self.variant(variant)
        image = self.store.array(chosen.state.pixels)
        if kind == "residual":
            checker = checker_for(self.store, chosen.step.frame)
            errors, whole = np.empty(checker.evidence.shape, np.float32), checker.evidence.box
            for part in whole.parts(1024):
                errors[part.slices] = checker.errors(image, part) * checker.levels.step
            return errors
        from explorable.engine import maps

        if kind == "unmeasured":
            return maps.unmeasured(self._engine.ground(chosen.step.frame), image)
        beside = [other for other in self.variants if other.step.frame == chosen.step.frame]
        group = chosen.step.variants if len(chosen.step.variants) > 1 else beside
        if kind != "spread" or len(group) < 2:
            raise InputError("the maps are unmeasured, residual and, given two variants, spread")
        return maps.spread([self.store.array(member.state.pixels) for member in group])

    def apply(
        self,
        tool: "Tool",
        *,
        parent: Reference = None,
        name: str | None = None,
        seed: int | None = None,
        progress: OnProgress = None,
    ) -> Variant:
        """Make a variant from ``parent``. Of several alternatives, the last is returned."""
        return finish(self.steps(tool, parent=parent, name=name, seed=seed), progress)

    def steps(
        self,
        tool: "Tool",
        *,
        parent: Reference = None,
        name: str | None = None,
        seed: int | None = None,
    ) -> Steps[Progress, None, Variant]:
        """`apply` as a generator. Closing it early cancels the edit, and records that."""
        return self._edit(tool, self.variant(parent), name, self._seed(seed))

    def test(
        self,
        question: "Question",
        *,
        parent: Reference = None,
        seed: int | None = None,
        progress: OnProgress = None,
    ) -> Result:
        """Put a question to the evidence, and leave variants of ``parent`` for its leading answers."""
        return finish(self.testing(question, parent=parent, seed=seed), progress)

    def testing(
        self, question: "Question", *, parent: Reference = None, seed: int | None = None
    ) -> Steps[Progress, None, Result]:
        """`test` as a generator. Closing it early cancels the test, and records that."""
        from explorable.verdicts.base import Inquiry

        base, request = self.variant(parent), question.request()
        # Asking again must not give a more welcome answer; reports show a seed that was changed.
        inquiry = Inquiry(self.store, self._engine, base, self._seed(seed or 0), question.blobs)
        with attempt(self._writer, request, base, question.blobs):
            answer = yield from question.answer(inquiry)
            tested = Tested(
                request=request,
                seed=inquiry.seed,
                parent=base.id,
                blind=self.history.blind and not request.prompted,
                finding=answer.finding,
            )
        self._writer.append(tested, self._engine.software, inquiry.blobs)
        result = self.results[-1]
        for candidate, tool in answer.variants.items():
            showing = Showing(test=result.record, candidate=candidate)
            # The verdict stands without its picture, and the failure is on record.
            with suppress(InputError):
                for _ in self._edit(tool, base, None, inquiry.seed, showing):
                    yield Progress(1)
        return result

    def _edit(
        self,
        tool: "Tool",
        base: Variant,
        name: str | None,
        seed: int,
        showing: Showing | None = None,
    ) -> Steps[Progress, None, Variant]:
        work = self._engine.edit(tool, base, seed)
        step = Step(tool.request(), base.step.model, base.step.frame, base, seed, showing)
        return commit(self._writer, self._engine.software, work, step, tool.blobs, tool.names(name))

    def restart(
        self, model: StrPath | None = None, *, name: str | None = None, progress: OnProgress = None
    ) -> Variant:
        """Add a first variant made by ``model``. Edits use the model of the variant they start from."""
        evidence, blobs = self.store.evidence(), Blobs()
        model = model or default_model(
            self.history.opened, 8 * evidence.dtype.itemsize, evidence.shape[2]
        )
        record = model_record(model, blobs)
        grounds = self.history.opened.evidence.grounds
        shown = self.variant().step.frame if self.variants else 0
        for done, frame in enumerate(grounds):
            number = self.history.opened.evidence.frames[frame].number
            names = [name and f"{name} {number}" if len(grounds) > 1 else name]
            step = Step(Request(tool="first"), record, frame)
            work = commit(
                self._writer,
                self._engine.software,
                self._engine.first(frame, record, blobs),
                step,
                dict(blobs),
                names,
            )
            with closing(work):
                for update in work:
                    if progress:
                        progress(Progress((done + update.fraction) / len(grounds)))
        return (
            self.select(self.variants[shown - len(grounds)]) if len(grounds) > 1 else self.variant()
        )

    def preview(self, tool: "Tool", *, parent: Reference = None) -> Preview:
        """A quick look at an edit. Outside content that is looked at goes on record."""
        base, writer = self.variant(parent), self._writer
        preview, request = self._engine.preview(tool, base, self._seed(None)), tool.request()
        if preview.misfit and (request, base.id) != self._last_preview:
            tried = Tried(
                outcome="previewed", request=request, parent=base.id, misfit=preview.misfit
            )
            writer.append(tried, SOFTWARE, tool.blobs)
            self._last_preview = request, base.id
        return preview

    def undo(self) -> Variant:
        """Go back to the current variant's parent. The variant itself stays in the session."""
        if (parent := self.variant().step.parent) is None:
            raise InputError(f"there is nothing to undo: {self.variant().id} is a first variant")
        return self._move("undo", parent)

    def redo(self) -> Variant:
        if not self.history.undone:
            raise InputError("there is nothing to redo")
        return self._move("redo", self.history.undone[-1])

    def select(self, variant: str | Variant) -> Variant:
        """Make ``variant`` the current one, which edits and exports start from."""
        return self._move("select", variant)

    def rename(self, variant: Reference, name: str) -> Variant:
        chosen = self.variant(variant)
        self.history.require_free(name, chosen)
        self._append(records.Named(variant=chosen.id, name=name))
        return chosen

    def note(self, text: str, variant: Reference = None) -> None:
        """Record a remark, on ``variant`` if one is given and otherwise on the case."""
        self._append(
            records.Noted(variant=self.variant(variant).id if variant else None, text=text)
        )

    def export(
        self,
        path: StrPath,
        variant: Reference = None,
        *,
        what: exports.Subject = "variant",
        all_slices: bool = False,
        file_with: StrPath | None = None,
    ) -> Path:
        """Write a variant, the ``evidence``, a captioned ``figure``, or one of the maps.

        Parameters
        ----------
        all_slices
            Write a DICOM series into the new folder ``path``, with each slice's latest variant.
        file_with
            The source DICOM file or folder. The export then carries its patient and study.
        """
        chosen, source = self.variant(variant), Path(file_with) if file_with else None
        exports.export(self, Path(path), chosen, what, self._append, all_slices, source)
        return Path(path)

    def sign(
        self, key: StrPath, *, role: signing.Role = "examiner", passphrase: str | None = None
    ) -> str:
        """Sign everything so far, if it is intact, and return the key's fingerprint."""
        private, writer = signing.read_private_key(key, passphrase), self._writer
        if problems := self.verify().problems:
            raise InputError(f"a damaged session cannot be signed: {problems[0]}")
        time = datetime.now(UTC)
        signed = signing.sign(private, role, self.history.head, writer.who, time, SOFTWARE)
        writer.append(signed, SOFTWARE, time=time)
        return signing.fingerprint(signed.public_key)

    def verify(self) -> Verification:
        return verify_store(self.store)

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @cached_property
    def _engine(self) -> "Engine":
        from explorable.engine.core import Engine

        return Engine(self.store, self._device)

    @property
    def _writer(self) -> Writer:
        if not isinstance(self.store, Writer) or self.store.closed:
            raise InputError(f"{self.store.path} is closed, or was opened read-only")
        return self.store

    def _seed(self, seed: int | None) -> int:
        if seed is not None and seed not in range(2**53):
            raise InputError(f"the seed is a whole number from 0 up to 2**53, not {seed}")
        return len(self.history.variants) if seed is None else seed

    def _append(self, event: records.Event, blobs: Blobs | None = None) -> None:
        self._writer.append(event, SOFTWARE, blobs)

    def _move(self, how: Literal["undo", "redo", "select"], variant: Reference) -> Variant:
        self._append(records.Moved(how=how, variant=self.variant(variant).id))
        return self.variant()


def _require_room(source: Stack, scale: int) -> None:
    shape, count = (
        source.frames[0].pixels.shape,
        len(source.frames) if source.axis == "slices" else 1,
    )
    if count * prod(shape) * scale**2 > MAX_VARIANT_SAMPLES or max(shape[:2]) * scale > MAX_SIDE:
        slices, fewer = (f"{count} slices of ", ", fewer --frames") if count > 1 else ("", "")
        raise InputError(
            f"{slices}{shape[1]}x{shape[0]} pixels at x{scale} is over the limit of "
            f"{MAX_VARIANT_SAMPLES:,} samples or {MAX_SIDE:,} pixels a side in the first variants; "
            f"use --crop{fewer} or a smaller scale"
        )

"""What the panels do, without the panels. One thread uses it at a time."""

import getpass
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from explorable import InputError, Session
from explorable.engine.outcome import OnProgress, Preview
from explorable.exports import MapKind
from explorable_audit.evidence import Display
from explorable_audit.history import History, Variant
from explorable_audit.store import Store
from explorable_audit.verification import Verification
from explorable_audit.wording import made_by, visible
from explorable_audit.writer import Writer
from explorable_napari import recent
from explorable_napari.sheets import Comparison, Sheet, placed, sheet_of
from explorable_napari.snapshot import Describer, Outcome, Snapshot, caption_of, evidence_caption

if TYPE_CHECKING:
    from explorable.tools import Tool
    from explorable.verdicts import Question

_WHOLE_COMPARISON = 2048**2
"""Larger variants are compared only around the places where they differ."""
_COMPARISON_MARGIN = 32
_MAP_CAPTIONS = {
    "unmeasured": "What the evidence did not measure in the hypothesis {}",
    "spread": "Spread across {} and the other hypotheses",
    "residual": "The hypothesis {} through the camera, minus the evidence",
}


class Controller:
    """Holds at most one session, and knows which of its variants and frames is looked at."""

    def __init__(self) -> None:
        self._held: tuple[Session, Describer] | None = None
        self._viewed: str | None = None
        self._frame = 0
        self.device = "cpu"
        """Where sessions that are opened from now on do their computing."""

    @property
    def session(self) -> Session:
        return self._require()[0]

    @property
    def read_only(self) -> bool:
        return not isinstance(self.session.store, Writer)

    @property
    def variant(self) -> Variant:
        """The variant on screen, which edits, tests and exports start from."""
        return self.session.variant(self._viewed)

    def create(self, evidence: Path, path: Path, *, device: str = "cpu", **options: Any) -> None:
        """Start a session, with the options of `Session.create`. On failure, the old one stays."""
        self._hold(Session.create(evidence, path, device=device, **options), new=True)
        self.device = device

    def open(self, path: Path, *, who: str | None = None, read_only: bool | None = None) -> str:
        """Open a session, and say what was unusual about that.

        By default one that ends in a signature, or that cannot be written to, is only read.
        """
        with Store(path) as store:
            signed = store.history.records[-1].event.kind == "signed" and not store.unfolded
        if self._held and self.session.store.path.resolve() == path.resolve():
            self.close()
        words = ""
        if read_only is None and (signed or not os.access(path, os.W_OK)):
            read_only, words = True, f"The session is {'signed' if signed else 'write-protected'}."
        try:
            session = Session.open(path, who=who, device=self.device, read_only=bool(read_only))
        except InputError as error:
            session, words = Session.open(path, read_only=True), f"{error}."
        self._hold(session, new=False)
        if self.read_only:
            return f"Opened read-only. {words}".strip()
        if steps := session.store.unfolded:
            self.fold()
            return f"Recovered {steps} step{'s' * (steps > 1)} from a sitting that was cut short."
        return ""

    def close(self) -> None:
        held, self._held = self._held, None
        if held:
            held[0].close()

    def act_as(self, who: str) -> None:
        """Whose name goes into the records from here on. Blank is the login name."""
        if isinstance(store := self.session.store, Writer):
            store.who = who or getpass.getuser()

    def fold(self) -> None:
        """Make the session one file, as closing does."""
        if isinstance(store := self.session.store, Writer) and store.unfolded:
            store.fold()

    def snapshot(self) -> Snapshot | None:
        if not self._held:
            return None
        place = self._frame or self.variant.step.frame
        return self._held[1].snapshot(self.variant, place, read_only=self.read_only)

    def writable(self) -> Session:
        if self.read_only:
            raise InputError("the session is read-only; press Allow changes on the Case tab")
        return self.session

    def apply(
        self,
        tool: "Tool",
        progress: OnProgress = None,
        *,
        parent: str | None = None,
        name: str | None = None,
        seed: int | None = None,
    ) -> Variant:
        made = self.writable().apply(
            tool, parent=parent or self.variant, name=name, seed=seed, progress=progress
        )
        self._follow()
        return made

    def preview(self, tool: "Tool") -> tuple[Sheet, str]:
        """A quick look at an edit, and its misfit in words if it has one."""
        preview = self.writable().preview(tool, parent=self.variant)
        return self.sheet_for(preview), str(preview.misfit or "")

    def sheet_for(self, preview: Preview) -> Sheet:
        store, opened = self.session.store, self.session.history.opened
        caption = caption_of(opened, f"preview on {self.variant.id}")
        whole = sheet_of(
            store, self.variant.step.frame, preview.pixels, opened.camera.scale, caption
        )
        return placed(whole, preview.window)

    def test(self, question: "Question", progress: OnProgress = None) -> Outcome:
        parent = self.variant
        # One candidate must not be drawn on top of another that was only being looked at.
        while parent.step.showing:
            parent = self.session.variant(parent.step.parent)
        result = self.writable().test(question, parent=parent, progress=progress)
        return self.outcome(result.record)

    def outcome(self, record: int) -> Outcome:
        result, store = self.session.history.results[record], self.session.store
        roots = (panel.pixels for row in result.finding.illustrations for panel in row.panels)
        return Outcome(
            result,
            {candidate: variant.id for candidate, variant in result.variants.items()},
            {root: store.array(root).read() for root in roots},
        )

    def restart(self, model: str | None, progress: OnProgress = None) -> Variant:
        self.select(self.variant.id)
        made = self.writable().restart(model, progress=progress)
        self._follow()
        return made

    def select(self, id: str) -> None:
        if self.read_only:
            self._viewed, self._frame = self.session.variant(id).id, 0
            return
        if self.session.variant(id) is not self.session.variant():
            self.session.select(id)
        self._follow()

    def undo(self) -> None:
        self.writable()
        self.select(self.variant.id)
        self.session.undo()

    def redo(self) -> None:
        self.writable().redo()
        self._follow()

    def look_at(self, place: int) -> None:
        """Show another of the session's frames or slices. Looking leaves no record."""
        evidence = self.session.history.opened.evidence
        if evidence.axis == "slices":
            self._viewed = self.session.on_slice(evidence.frames[place].number).id
        else:
            self._frame = place

    def map(self, kind: MapKind) -> Sheet:
        """The size of a map's largest channel, in the evidence's unit."""
        session, variant = self.session, self.variant
        opened, values = session.history.opened, session.map(kind, variant)
        display = opened.evidence.frames[variant.step.frame].display
        sizes = np.abs(values, out=values).max(2, keepdims=True)
        full = max(float(sizes.max()), opened.evidence.levels.step)
        caption = (
            f"{_MAP_CAPTIONS[kind].format(variant.id)}\n"
            f"Black is 0 and the brightest is {full * abs(display.slope):.3g} "
            f"{display.unit or 'levels'}"
        )
        scale = 1 if kind == "residual" else opened.camera.scale
        own = {"window": (0, full), "inverted": False, "intercept": 0, "slope": abs(display.slope)}
        sheet = sheet_of(session.store, variant.step.frame, sizes, scale, caption)
        return replace(sheet, display=Display.model_validate(dict(display) | own))

    def comparison(self, ids: Sequence[str]) -> Comparison:
        """The evidence and the same part of each variant, to be shown side by side."""
        store, scale = self.session.store, self.session.history.opened.camera.scale
        variants = [self.session.variant(id) for id in ids]
        images, frame = [store.array(v.state.pixels) for v in variants], variants[0].step.frame
        evidence = store.evidence(frame)
        window, changed = evidence.box, [d for i in images if (d := i.difference(images[0]))]
        if changed and images[0].box.area > _WHOLE_COMPARISON:
            window = reduce(or_, changed).coarser(scale).grown(_COMPARISON_MARGIN, window)
        history = self.session.history
        caption = evidence_caption(history.opened, frame)
        sheets = [sheet_of(store, frame, evidence.read(window), caption=caption)]
        for variant, image in zip(variants, images, strict=True):
            pixels = image.read(window.finer(scale))
            sheets.append(sheet_of(store, frame, pixels, scale, _short_caption(history, variant)))
        edits = [variant.step.window for variant in variants if variant.step.parent]
        focus, opened = reduce(or_, edits or [window]), history.opened
        x, y = opened.evidence.origin
        return Comparison(
            [placed(sheet, window) for sheet in sheets],
            (x + focus.left, y + focus.top, *focus.shape[::-1]),
            "Hypotheses, not recordings" + ". Not for diagnosis" * bool(opened.evidence.modality),
        )

    def trust(self, verification: Verification) -> None:
        """Let the badge use the figures of a verification of this session."""
        self._require()[1].checked |= verification.variants

    def _follow(self) -> None:
        self._viewed, self._frame = None, 0

    def _hold(self, session: Session, *, new: bool) -> None:
        try:
            self.close()
        finally:
            self._held = session, Describer(session.store, new=new)
            self._follow()
            recent.remember(session.store.path)

    def _require(self) -> tuple[Session, Describer]:
        if self._held is None:
            raise InputError("no session is open; start or open one on the Case tab")
        return self._held


def _short_caption(history: History, variant: Variant) -> str:
    step = variant.step
    what = step.showing.candidate if step.showing else variant.name or made_by(step)
    misfits = ", ".join(
        f"{source.misfit.content:.1f}" + f" in {source.id}" * (source is not variant)
        for source in history.brought_in(variant)[::-1]
        if source.misfit
    )
    lines = [f"Hypothesis {variant.id}: {visible(what, one_line=True)}"]
    return "\n".join(lines + [f"misfit {misfits}"] * bool(misfits))

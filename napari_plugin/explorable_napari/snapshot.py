"""A session as the panels show it. The worker takes these, so the main thread reads no session."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from explorable_audit.arrays import Pixels
from explorable_audit.history import Result, Variant
from explorable_audit.inspection import checker_for
from explorable_audit.records import Consistency, Opened, Record
from explorable_audit.store import Store
from explorable_audit.wording import (
    HYPOTHESIS,
    REMEDY,
    describe,
    made_by,
    misfits,
    title_of,
    visible,
)
from explorable_napari.sheets import Mirror, Sheet, thumbnail
from explorable_napari.wording import in_panel_words

Tone = Literal["plain", "good", "caution", "bad"]
_RECHECK_PIXELS = 4096**2
"""A larger variant from an earlier sitting takes too long to check each time it is looked at."""


@dataclass(frozen=True)
class Badge:
    """The independent checker's figures for a variant, and the misfit of what it contains."""

    tone: Tone
    text: str
    details: str
    """Kept apart, since a good colour must not seem to vouch for what was brought in."""


@dataclass(frozen=True, eq=False)
class Row:
    """A variant in the tree."""

    id: str
    name: str
    title: str
    parent: str | None
    record: int
    made: str
    misfit: str
    notes: tuple[str, ...]
    thumbnail: Pixels


@dataclass(frozen=True)
class Outcome:
    """A test or a measurement, with its pictures read."""

    result: Result
    variants: dict[str, str]
    """The id of the variant that shows each leading candidate."""
    pictures: dict[str, Pixels]


@dataclass(frozen=True, eq=False)
class Snapshot:
    path: Path
    opened: Opened
    read_only: bool
    blind: bool
    variant: Row
    model: str
    place: int
    """Which of the session's frames or slices is shown."""
    evidence: Sheet
    hypothesis: Sheet
    badge: Badge
    rows: tuple[Row, ...]
    """The variants of this frame or slice."""
    results: tuple[tuple[int, str], ...]
    """The record and the title of each test."""
    log: tuple[tuple[str, str], ...]
    """For each record: what happened, then when and by whom."""
    can_redo: bool


def caption_of(opened: Opened, subject: str) -> str:
    warning = "\nNot for diagnosis" if opened.evidence.modality else ""
    return f"{HYPOTHESIS}: {visible(subject, one_line=True)}{warning}"


class Describer:
    """Takes one session's snapshots, and keeps what does not change between them."""

    def __init__(self, store: Store, *, new: bool) -> None:
        self._store, self._evidence = store, Mirror(store, 1)
        self._hypothesis = Mirror(store, store.history.opened.camera.scale)
        self._thumbnails: dict[str, Pixels] = {}
        self._log: list[tuple[str, str]] = []
        self._inherited = 0 if new else len(store.history.records)
        self.checked: dict[str, Consistency] = {}
        """The checker's figures for variants of earlier sittings, whose records anyone could write."""

    def snapshot(self, variant: Variant, place: int, *, read_only: bool) -> Snapshot:
        store, history, frame = self._store, self._store.history, variant.step.frame
        opened = history.opened
        self._log += map(_log_line, history.records[len(self._log) :])
        rows = {v.id: self._row(v) for v in history.variants.values() if v.step.frame == frame}
        return Snapshot(
            path=store.path,
            opened=opened,
            read_only=read_only,
            blind=history.blind,
            variant=rows[variant.id],
            model=variant.step.model.name,
            place=place,
            evidence=self._evidence.sheet(
                opened.evidence.frames[place].pixels, place, evidence_caption(opened, place)
            ),
            hypothesis=self._hypothesis.sheet(
                variant.state.pixels, frame, caption_of(opened, variant.title)
            ),
            badge=self._badge(variant),
            rows=tuple(rows.values()),
            results=tuple((n, self._title(result)) for n, result in history.results.items()),
            log=tuple(self._log),
            can_redo=bool(history.undone),
        )

    def _title(self, result: Result) -> str:
        history, title = self._store.history, title_of(result.step)
        if len((evidence := history.opened.evidence).grounds) > 1:
            frame = history.variant(result.step.parent).step.frame
            title += f", slice {evidence.frames[frame].number}"
        return visible(f"Record {result.record}: {title}", one_line=True)

    def _row(self, variant: Variant) -> Row:
        if variant.id not in self._thumbnails:
            self._thumbnails[variant.id] = thumbnail(self._store, variant)
        step = variant.step
        made = made_by(step) if step.parent else f"first, by {step.model.name}"
        return Row(
            id=variant.id,
            name=visible(variant.name or "", one_line=True),
            title=visible(variant.title, one_line=True),
            parent=step.parent,
            record=variant.record,
            made=visible(f'"{step.showing.candidate}"' if step.showing else made, one_line=True),
            misfit=f"misfit {variant.misfit.content:.1f}" if variant.misfit else "",
            notes=tuple(map(visible, variant.notes)),
            thumbnail=self._thumbnails[variant.id],
        )

    def _badge(self, variant: Variant) -> Badge:
        lines = [f"Contains {line}." for line in misfits(self._store.history, variant)]
        lines += variant.step.remarks
        tone: Tone
        if (figures := self._figures(variant)) is None:
            tone = "caution" if variant.consistency.holds else "bad"
            first = f"{variant.id} is on record as {variant.consistency}. Verify checks that."
        else:
            tone, first = "good" if figures.holds else "bad", f"{variant.id} is {figures}."
            lines += [in_panel_words(REMEDY)] * (not figures.holds)
        return Badge(tone, first, visible("\n".join(lines)))

    def _figures(self, variant: Variant) -> Consistency | None:
        """What the checker found in this sitting, if it has looked."""
        if variant.id not in self.checked:
            # An edit is checked where it differs from its parent, so it inherits any doubt.
            if variant.record > self._inherited and variant.step.parent in (None, *self.checked):
                self.checked[variant.id] = variant.consistency
            elif (image := self._store.array(variant.state.pixels)).box.area <= _RECHECK_PIXELS:
                self.checked[variant.id] = checker_for(self._store, variant.step.frame).whole(image)
        return self.checked.get(variant.id)


def _log_line(record: Record) -> tuple[str, str]:
    what = f"{record.number}. {describe(record.event)}"
    when = f"{record.time:%Y-%m-%d %H:%M:%S} UTC, {record.who}"
    return visible(what, one_line=True), visible(when, one_line=True)


def evidence_caption(opened: Opened, place: int) -> str:
    frames = opened.evidence.frames
    if len(frames) == 1:
        return "Evidence"
    caption = f"Evidence, {opened.evidence.axis.removesuffix('s')} {frames[place].number}"
    if opened.evidence.axis == "frames" and place:
        caption += f"\nMarks and variants refer to frame {frames[0].number}"
    return caption

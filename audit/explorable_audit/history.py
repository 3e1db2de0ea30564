"""What a log adds up to: the tree of variants, their names and notes, and the current one."""

import re
from dataclasses import dataclass, field

from explorable_audit.errors import DamagedError, InputError
from explorable_audit.findings import Finding
from explorable_audit.records import (
    Consistency,
    Exported,
    Made,
    Misfit,
    Moved,
    Named,
    Noted,
    Opened,
    Record,
    State,
    Tested,
    Tried,
)


@dataclass(eq=False)
class Variant:
    """One sharp image in a session."""

    id: str
    name: str | None
    state: State
    consistency: Consistency
    step: Made = field(repr=False)
    """The step that made it."""
    record: int
    notes: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.id} ({self.name})" if self.name else self.id

    @property
    def misfit(self) -> Misfit | None:
        return self.step.misfit


@dataclass(eq=False)
class Result:
    """One test or measurement in a session."""

    step: Tested = field(repr=False)
    record: int
    variants: dict[str, Variant] = field(default_factory=dict)
    """The variant that shows each leading candidate."""

    @property
    def finding(self) -> Finding:
        return self.step.finding

    @property
    def blind(self) -> bool:
        return self.step.blind


class History:
    """Takes records in order, and refuses one that contradicts those before it."""

    opened: Opened

    def __init__(self) -> None:
        self.records: list[Record] = []
        self.digests: list[str] = []
        self.variants: dict[str, Variant] = {}
        self.results: dict[int, Result] = {}
        self.blind = True
        """Whether no candidate has been named, imprinted or previewed so far."""
        self.undone: list[Variant] = []
        self._latest: dict[int, Variant] = {}
        # A name keeps its first meaning for good, so that older records still read the same.
        self._names: dict[str, Variant] = {}
        self._current: Variant | None = None

    @property
    def head(self) -> str:
        """The digest of the last record, which vouches for everything before it."""
        return self.digests[-1]

    def variant(self, reference: str | Variant | None = None) -> Variant:
        """The variant with this id or name; by default the current one."""
        if isinstance(reference, Variant):
            reference = reference.id
        if reference is None:
            found = self._current
        else:
            found = self.variants.get(reference) or self._names.get(reference)
        if found is None:
            known = ", ".join(variant.title for variant in list(self.variants.values())[-12:])
            raise InputError(f"there is no variant {reference!r}; the latest are: {known}")
        return found

    def on_slice(self, number: int) -> Variant:
        """The variant that was last current on the slice with this number in its source."""
        frames = self.opened.evidence.frames
        for place, variant in self._latest.items():
            if frames[place].number == number:
                return variant
        known = sorted(frames[place].number for place in self._latest)
        span = f"{known[0]} to {known[-1]}" if len(known) > 1 else f"only {known[0]}"
        raise InputError(f"slice {number} has no variant; this session has variants on {span}")

    def series(self, chosen: Variant) -> list[Variant]:
        """``chosen`` on its own slice and every other slice's latest variant, in the source's order."""
        frames, shown = self.opened.evidence.frames, self._latest | {chosen.step.frame: chosen}
        return [shown[place] for place in sorted(shown, key=lambda place: frames[place].number)]

    def lineage(self, variant: Variant) -> list[Variant]:
        """``variant`` and those that it descends or borrows from, oldest first."""
        seen, waiting = {variant.id: variant}, [variant]
        while waiting:
            step = waiting.pop().step
            for source in (step.parent, *step.borrowed):
                if source and source not in seen:
                    seen[source] = self.variants[source]
                    waiting.append(seen[source])
        return sorted(seen.values(), key=lambda v: v.record)

    def brought_in(self, variant: Variant) -> list[Variant]:
        """The part of its lineage that brought outside content in."""
        return [source for source in self.lineage(variant) if source.misfit]

    def require_free(self, name: str, owner: Variant | None = None) -> None:
        if not name.strip() or re.search(r"^v\d+$|[\ud800-\udfff]", name):
            raise InputError(f"{name!r} cannot be a name: it is blank, malformed, or like an id")
        if self._names.get(name, owner) is not owner:
            raise InputError(f"{name!r} already names {self._names[name].id}; choose another name")

    def add(self, digest: str, record: Record) -> None:
        try:
            self._apply(record)
        except InputError as error:
            raise DamagedError(f"record {record.number} contradicts the log: {error}") from None
        self.records.append(record)
        self.digests.append(digest)

    def _apply(self, record: Record) -> None:
        event = record.event
        if isinstance(event, Opened) != (not self.records):
            raise InputError("the first record, and no other, opens the evidence")
        match event:
            case Opened():
                self.opened = event
            case Made():
                self._make(event, record.number)
            case Tested():
                self.variant(event.parent)
                if event.blind != (self.blind and not event.request.prompted):
                    raise InputError("it misstates whether a candidate had been named")
                self.results[record.number] = Result(event, record.number)
            case Moved(how=how, variant=target):
                left, self._current = self.variant(), self.variant(target)
                self.undone = {"undo": [*self.undone, left], "redo": self.undone[:-1]}.get(how, [])
            case Named(variant=target, name=name):
                self._name(self.variant(target), name)
            case Noted(variant=str(target), text=text):
                self.variant(target).notes.append(text)
            case Exported(variant=str(target)) | Tried(parent=str(target)):
                self.variant(target)
        if isinstance(event, Tested):
            self.blind = event.blind
        elif isinstance(event, Made | Tried) and not event.showing:
            self.blind &= not (event.request.prompted or event.misfit)
        if self._current:
            self._latest[self._current.step.frame] = self._current

    def _make(self, step: Made, number: int) -> None:
        if any(s is not None and s not in self.variants for s in (step.parent, *step.borrowed)):
            raise InputError("it builds on a variant that does not exist")
        parent = self.variants[step.parent] if step.parent else None
        if step.before != (parent and parent.state) or (parent and parent.step.frame != step.frame):
            raise InputError("its starting point is not its parent")
        if any(self.variants[source].step.frame != step.frame for source in step.borrowed):
            raise InputError("it borrows from another slice")
        if step.frame not in self.opened.evidence.grounds:
            raise InputError("it names a frame that variants cannot stand on")
        if step.showing and step.showing.test not in self.results:
            raise InputError("it shows a candidate of a test that does not exist")
        for made in step.variants:
            if made.id != f"v{len(self.variants) + 1}":
                raise InputError(f"variant {made.id} is out of sequence")
            variant = Variant(made.id, None, made.state, made.consistency, step, number)
            self.variants[made.id] = variant
            if made.name is not None:
                self._name(variant, made.name)
            if step.showing:
                self.results[step.showing.test].variants[step.showing.candidate] = variant
            else:
                # Later edits and exports must not build on a candidate that nobody chose.
                self._current, self.undone = variant, []

    def _name(self, variant: Variant, name: str) -> None:
        self.require_free(name, variant)
        self._names[name], variant.name = variant, name

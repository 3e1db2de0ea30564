"""Doing a session's steps again, and comparing the results with what it stores."""

import re
from collections.abc import Callable, Mapping

import numpy as np
from pydantic import computed_field

from explorable.camera.naming import misnamed
from explorable.declaration import Declared, read_back
from explorable.engine.core import Engine
from explorable.engine.outcome import Outcome, finish
from explorable.tools import TOOLS
from explorable.verdicts import QUESTIONS
from explorable.verdicts.base import Inquiry
from explorable_audit.arrays import TiledArray
from explorable_audit.errors import InputError
from explorable_audit.files import StrPath
from explorable_audit.findings import Finding
from explorable_audit.frozen import Frozen
from explorable_audit.records import Made, Record, Request, Tested
from explorable_audit.store import Store
from explorable_audit.wording import made_by, title_of

TOLERANCE = 0.004
"""The RMS difference allowed over a step's window, as a share of the working range: one level in
an 8-bit photograph. It applies only where the processor, threads or versions differ."""
_DRIFT = 0.2
"""The share by which a test's numbers may differ there, and the amount by which small ones may."""


class Repeated(Frozen):
    """One variant or test, made again."""

    variant: str
    """Its id, or for a test the number of its record."""
    tool: str
    same_conditions: bool
    identical: bool = False
    differing: int = 0
    largest: float = 0
    rms: float = 0
    """Both in grey levels, over the step's window."""
    share: float = 0
    """The RMS as a share of the working range, which is what the tolerance bounds."""
    problem: str | None = None

    def __str__(self) -> str:
        figures = (
            f"{self.differing:,} samples differ, by up to {self.largest:.3g}, RMS {self.rms:.2g}"
        )
        outcome = "identical" if self.identical else f"{figures}; within the tolerance"
        if not self.identical and self.variant.startswith("record"):
            outcome = "the same verdicts, with figures that differ slightly"
        if self.problem:
            outcome = f"FAILED: {self.problem}" + (f" ({figures})" if self.differing else "")
        return f"{self.variant} {self.tool}: {outcome}"


class Replay(Frozen):
    steps: tuple[Repeated, ...]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return not any(step.problem for step in self.steps)


def replay(
    path: StrPath, *, device: str = "cpu", progress: Callable[[float], object] | None = None
) -> Replay:
    """Recompute every variant and test, without writing anything.

    The first is made from the evidence and each later one from its stored parent, so a difference
    shows in the step that caused it and no other.
    """
    with Store(path) as store:
        engine, steps = Engine(store, device), list[Repeated]()
        for record in store.history.records:
            if isinstance(record.event, Made):
                steps += _repeat(store, engine, record, record.event)
            elif isinstance(record.event, Tested):
                steps.append(_retest(store, engine, record, record.event))
            if progress:
                progress(record.number / len(store.history.records))
    return Replay(steps=tuple(steps))


def _same_conditions(engine: Engine, record: Record) -> bool:
    return all(record.software.get(name) == value for name, value in engine.software.items())


def _declared(known: Mapping[str, type[Declared]], request: Request, store: Store) -> Declared:
    declaration = read_back(known, request.tool, request.parameters, store)
    if declaration.prompted != request.prompted:
        raise InputError("its record misstates whether it names a candidate")
    return declaration


def _retest(store: Store, engine: Engine, record: Record, step: Tested) -> Repeated:
    same, identical = _same_conditions(engine, record), False
    try:
        inquiry = Inquiry(store, engine, store.history.variant(step.parent), step.seed)
        found = finish(_declared(QUESTIONS, step.request, store).answer(inquiry)).finding
        identical = found == step.finding
        problem = None if identical else _disagreement(found, step.finding, same)
    except InputError as error:
        problem = str(error)
    return Repeated(
        variant=f"record {record.number}",
        tool=title_of(step),
        same_conditions=same,
        identical=identical,
        problem=problem,
    )


def _disagreement(found: Finding, claimed: Finding, same: bool) -> str | None:
    (words, numbers), (claimed_words, claimed_numbers) = _gist(found), _gist(claimed)
    if words != claimed_words or not np.allclose(numbers, claimed_numbers, _DRIFT, _DRIFT):
        return f"its finding differs; it now answers: {found.answer}"
    if same:
        return "its finding differs although the software and processor settings are the same"
    return None


def _gist(finding: Finding) -> tuple[list[object], list[float]]:
    """What must be equal on any machine, and the numbers that may drift."""
    rivals = (*finding.candidates, *finding.ranking[:1])
    pieces = re.split(r"(?<!\w)([-+]?\d+(?:,\d{3})*(?:\.\d+)?)(?!\w)", finding.answer)
    words = [
        pieces[::2],
        finding.error_rate,
        finding.level,
        finding.inconclusive,
        [*finding.figures],
    ]
    numbers = [float(piece.replace(",", "")) for piece in pieces[1::2]]
    numbers += [*finding.figures.values(), *(rival.log10_ratio or 0 for rival in rivals)]
    return [*words, *((rival.text, rival.verdict) for rival in rivals)], numbers


def _repeat(store: Store, engine: Engine, record: Record, step: Made) -> list[Repeated]:
    same = _same_conditions(engine, record)
    common = {"tool": made_by(step), "same_conditions": same}
    try:
        outcome = _recompute(store, engine, step)
    except InputError as error:
        return [Repeated(variant=v.id, problem=str(error), **common) for v in step.variants]
    ground, results = engine.ground(step.frame), []
    misstated = _misstated(store, step, outcome, same)
    for made, draft in zip(step.variants, outcome.drafts, strict=True):
        identical = draft.seal({}) == made.state
        differing, largest, squares = _compare(draft.pixels, store.array(made.state.pixels))
        samples = outcome.window.finer(ground.scale).area * draft.pixels.shape[2]
        rms, problem = (squares / samples) ** 0.5 / ground.levels.step, None
        if misstated:
            problem = misstated
        elif not identical and same:
            problem = "it differs although the software and processor settings are the same"
        elif rms * ground.grey_level > TOLERANCE:
            problem = "it differs by more than the tolerance"
        results.append(
            Repeated(
                variant=made.id,
                identical=identical,
                differing=differing,
                largest=largest / ground.levels.step,
                rms=rms,
                share=rms * ground.grey_level,
                problem=problem,
                **common,
            )
        )
    return results


def _misstated(store: Store, step: Made, outcome: Outcome, same: bool) -> str | None:
    """What the record says of a step, beyond its arrays, that repeating it does not bear out."""
    opened, slack = store.history.opened, 0 if same else 0.1
    if wrong := misnamed(opened.camera, opened.evidence.frames[0].display.spacing_mm):
        return wrong
    found, claimed = (
        list(dict(m).values()) if m else [-1] * 4 for m in (outcome.misfit, step.misfit)
    )
    if not np.allclose(found, claimed, rtol=slack, atol=slack):
        return (
            f"it gives {outcome.misfit or 'no misfit'}, and the record says {step.misfit or 'none'}"
        )
    words = (outcome.figures, tuple(outcome.remarks)) == (step.figures, step.remarks)
    if tuple(outcome.borrowed) != step.borrowed or (same and not words):
        return "its figures, remarks or borrowed variants are not those recorded"
    return None


def _recompute(store: Store, engine: Engine, step: Made) -> Outcome:
    if step.parent is None:
        outcome = finish(engine.first(step.frame, step.model, {}))
    else:
        tool = _declared(TOOLS, step.request, store)
        outcome = finish(engine.edit(tool, store.history.variant(step.parent), step.seed))
    if len(outcome.drafts) != len(step.variants):
        raise InputError("the tool makes another number of variants")
    return outcome


def _compare(again: TiledArray, stored: TiledArray) -> tuple[int, float, float]:
    differing, largest, squares = 0, 0.0, 0.0
    changed = again.difference(stored)
    for part in changed.parts(1024) if changed else ():
        gap = again.read(part).astype(np.float64) - stored.read(part)
        differing += int(np.count_nonzero(gap))
        largest, squares = max(largest, float(np.abs(gap).max())), squares + float((gap**2).sum())
    return differing, largest, squares

"""Page one, for a reader who is not an image analyst."""

from collections import defaultdict
from contextlib import suppress

import numpy as np

from explorable.report.model import Figure, Row, Section
from explorable.report.pictures import overview
from explorable_audit.box import Box
from explorable_audit.history import History, Result
from explorable_audit.records import Made, Tried
from explorable_audit.store import Store
from explorable_audit.wording import frames_of, summarise, title_of

_LISTED = 5
_ANSWERED = 3


def summary(store: Store) -> Section:
    history = store.history
    opened, (height, width, _) = history.opened, store.evidence().shape
    evidence = opened.evidence
    part = "" if (height, width) == evidence.full_shape else "a part of "
    frames = f" ({frames_of(evidence)})" if len(evidence.frames) > 1 else ""
    lossy = " The file was compressed with loss." if evidence.lossy else ""
    limits = (
        "Every sharp picture in this report is a hypothesis made by software, and none is a "
        "recording. Many different sharp pictures give the same evidence, so the fact that one "
        "does is no sign that it is true. All results assume that the camera blurred the scene "
        f"as assumed here ({opened.camera.name})."
    )
    if evidence.modality:
        limits += " The pictures are for research, and not for diagnosis."
    return Section(
        title="Summary",
        rows=(
            Row(
                label="The question",
                text=opened.question
                or "None was recorded. The session explores what the evidence allows.",
            ),
            Row(
                label="The evidence",
                text=f"{width} by {height} pixels, {part}{evidence.name}{frames}.{lossy}",
            ),
            Row(
                label="The answer", text=_tested(history) if history.results else _untested(history)
            ),
            Row(label="Its error rate", text=_error_rate(history)),
            Row(label="Its limits", text=limits),
        ),
        figures=(Figure(title="", panels=(overview(store),)),),
    )


def _tested(history: History) -> str:
    results = list(history.results.values())
    lines = [
        f"Entry {result.record}, {title_of(result.step)}: {result.finding.answer}"
        for result in results[-_ANSWERED:]
    ]
    if len(results) > _ANSWERED:
        lines.insert(
            0,
            f"{len(results)} tests were run. The last {_ANSWERED} are given here, and all follow.",
        )
    said, mixed = defaultdict[tuple[str, int], list[tuple[Box, str]]](list), dict[str, None]()
    for result in results:
        frame, place = history.variant(result.step.parent).step.frame, _place(result)
        for rival in result.finding.candidates:
            earlier = said[rival.text, frame]
            if any(verdict != rival.verdict and (box & place).area for box, verdict in earlier):
                mixed[rival.text] = None
            earlier.append((place, rival.verdict))
    if mixed:
        named = ", ".join(list(mixed)[:_LISTED])
        lines.append(f"The tests gave different verdicts on: {named}. Read what each one asked.")
    return "\n".join(lines)


def _place(result: Result) -> Box:
    """Roughly where a test looked. Its parameters come from the record, and may be anything."""
    given = result.step.request.parameters
    with suppress(TypeError, ValueError, OverflowError):
        points = np.array(given.get("box") or given.get("quad") or given.get("at"), float).reshape(
            -1, 2
        )
        points = points.cumsum(0) if given.get("box") else points
        (left, top), (right, bottom) = points.min(0) - 1, points.max(0) + 2
        return Box(int(top), int(left), int(bottom), int(right))
    return Box(0, 0, 1, 1)


def _error_rate(history: History) -> str:
    results = list(history.results.values())
    if not results:
        return (
            "None can be given, because no calibrated test was run. "
            "Nothing here identifies or excludes anything."
        )
    rates = list(dict.fromkeys(result.finding.error_rate for result in results[-_ANSWERED:]))
    if len(rates) > 1:
        rates = [f"Entry {results[-1].record}: {results[-1].finding.error_rate} The others follow."]
    several = "Each rate is for one test: among several, an error is likelier."
    return " ".join(rates + [several] * (len(results) > 1))


def _untested(history: History) -> str:
    variants, tolerance = history.variants.values(), history.opened.tolerance
    fitting = sum(variant.consistency.holds for variant in variants)
    how = f"to within {tolerance} grey levels, a declared tolerance" if tolerance else "exactly"
    words = (
        f"Inconclusive. Sharp pictures made: {len(variants)}, of which {fitting} give the "
        f"evidence back {how}, when blurred and reduced as the camera is assumed to have done."
    )
    tried = [
        f"{summarise(event.request)[:60]} (entry {record.number}): {event.misfit.content:.1f}"
        + ("" if event.misfit.meaningful else ", from too few pixels to count")
        for record in history.records
        if isinstance(event := record.event, Made | Tried) and event.misfit
    ]
    if tried:
        listed = "; ".join(tried[:_LISTED])
        more = f"; and {len(tried) - _LISTED} more in the history" if len(tried) > _LISTED else ""
        words += (
            " Content from outside the evidence was tried. Before it was made to fit, it missed "
            f"the evidence by these amounts, in grey levels: {listed}{more}. "
            "Lower is closer, but only among contents tried with the same tool in the same place."
        )
    return words

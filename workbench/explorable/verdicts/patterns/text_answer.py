"""The test of a text, from a session to a finding."""

from collections.abc import Generator as Steps
from collections.abc import Sequence
from math import log
from typing import TYPE_CHECKING

import numpy as np

from explorable.engine.outcome import Progress
from explorable.verdicts.base import Answer, Inquiry
from explorable.verdicts.patterns import pictures
from explorable.verdicts.patterns import pose as P
from explorable.verdicts.patterns.discrepancy import NOISE
from explorable.verdicts.patterns.pattern import Pattern
from explorable.verdicts.patterns.placed import corner_figures, pooling_remarks
from explorable.verdicts.patterns.reading import Reading
from explorable.verdicts.patterns.search import Search
from explorable.verdicts.patterns.views import observe, views_in
from explorable_audit.findings import Candidate, Finding

if TYPE_CHECKING:
    from explorable.verdicts.patterns.text import Text

_RANKED = 20
_SHOWN = 3
"""How many of the leading strings get pictures and a variant, and how many of the named ones."""
_SPELT_OUT = 5


def answer(question: "Text", inquiry: Inquiry) -> Steps[Progress, None, Answer]:
    opened, pattern = inquiry.store.history.opened, Pattern.parse(question.pattern)
    levels, named = opened.evidence.levels, list(filter(pattern.fits, question.candidates))
    views = views_in(inquiry.store, inquiry.parent.step.frame, question.corners)
    observed = observe(views, question.corners, opened.camera, levels.limits)
    yield Progress(0.1)
    search = Search(observed, pattern, question.lettering, inquiry.seed)
    yield Progress(0.5)
    search.include(named)
    reading = Reading(search, question.level, inquiry.seed)
    yield Progress(0.7)
    rivals, fitter = reading.rivals, search.fitter
    others = [] if reading.doubt else list(reading.alternatives())
    ranking = rivals.leading(_RANKED)
    shown = dict.fromkeys([*ranking[:_SHOWN], *sorted(named, key=rivals.cost)[:_SHOWN]])
    fits = {text: reading.best_fit(text) for text in shown}
    compared = {text: pictures.compare(fitter, fit) for text, fit in fits.items()}
    yield Progress(0.9)

    def judged(text: str) -> Candidate:
        if not pattern.fits(text):
            return Candidate(text=text, verdict="inconclusive")
        verdict, rival = reading.verdict(text), next((r for r in ranking if r != text), None)
        return Candidate(
            text=text,
            verdict=verdict,
            rival=rival,
            log10_ratio=rival and round((rivals.cost(rival) - rivals.cost(text)) / log(10), 2),
            misfit=round(compared[text].misfit / levels.step, 2) if text in compared else None,
            robust=all(reading.verdict(text, other) == verdict for other in others)
            if others
            else None,
        )

    costs = rivals.by_position()
    possible = [
        "".join(
            slot[n]
            for n in np.argsort(own, kind="stable")
            if reading.doubt or own[n] <= reading.threshold
        )
        for slot, own in zip(pattern.slots, costs, strict=True)
    ]
    heat = pictures.heat_map(pattern.slots, costs, reading.threshold, possible)
    candidates, best = tuple(map(judged, question.candidates)), reading.fits[0]
    unit, block = fitter.discrepancy.unit / levels.step, fitter.patch.observed.block
    finding = Finding(
        answer=_in_words(reading, ranking[0], candidates),
        error_rate=_error_rate(question.level),
        level=question.level,
        inconclusive=reading.doubt and reading.doubt.kind,
        ranking=tuple(map(judged, ranking)),
        candidates=candidates,
        possible=tuple(possible),
        figures={
            "strings searched": pattern.size,
            "strings not excluded": pattern.size if reading.doubt else reading.left,
            "log10 ratio that excludes": round(-reading.threshold / log(10), 2),
            "frames": len(views),
            "noise": round(float(np.sqrt(best.variances[NOISE] * best.scale) * unit), 2),
            "contrast": round(float(best.pose[P.CONTRAST] * unit), 1),
            "further blur": round(
                float(np.sqrt(max(*best.pose[[P.BLUR_X, P.BLUR_Y]], 0)) * block), 2
            ),
            **corner_figures(pictures.outline(fitter, best)),
        },
        remarks=(
            *_remarks(question, reading, candidates),
            *pooling_remarks(fitter.patch.observed, len(views)),
        ),
        illustrations=(
            inquiry.illustration("Characters by position", {"Fit": heat}, pictures.HEAT_CAPTION),
            *(
                inquiry.illustration(
                    f"{text}: {reading.verdict(text)}", each.panels, pictures.FIT_CAPTION
                )
                for text, each in compared.items()
            ),
        ),
    )
    # Where nothing can be read, a sharp picture of a guess would only mislead.
    edits = {} if reading.doubt else fits
    scale = opened.camera.scale
    return Answer(
        finding, {text: pictures.imprint_of(fitter, fit, scale) for text, fit in edits.items()}
    )


def _in_words(reading: Reading, leader: str, candidates: Sequence[Candidate]) -> str:
    if reading.doubt:
        return f"Inconclusive, {reading.doubt.kind}: {reading.doubt.reason}. No text is excluded."
    size = reading.search.pattern.size
    count = f"{reading.left:,}" if reading.exact else f"about {float(f'{reading.left:.2g}'):,.0f}"
    sentences = [
        f"Of the {size:,} texts that fit the pattern, {count} {'is' if reading.left == 1 else 'are'} "
        f"not excluded. {leader} fits best."
    ]
    for verdict in ("not excluded", "excluded", "inconclusive"):
        if texts := [each.text for each in candidates if each.verdict == verdict]:
            subject = (
                ", ".join(texts)
                if len(texts) <= _SPELT_OUT
                else f"{len(texts):,} of the named texts"
            )
            sentences.append(f"{subject} {'is' if len(texts) == 1 else 'are'} {verdict}.")
    return " ".join([*sentences, "A text that is not excluded has not been identified."])


def _error_rate(level: float) -> str:
    return (
        f"The test is set to exclude the true text in at most {level * 100:g}% of cases, provided "
        "that it fits the pattern. The threshold comes from simulations of this case, with an "
        "allowance for real plates that was checked on photographs at the 1% level."
    )


def _remarks(question: "Text", reading: Reading, candidates: Sequence[Candidate]) -> list[str]:
    typeface, remarks = question.lettering, []
    if odd := [each.text for each in candidates if not reading.search.pattern.fits(each.text)]:
        remarks.append(
            f"Not tested, because they do not fit the pattern {question.pattern}: "
            f"{', '.join(odd[:20])}{' and more' * (len(odd) > 20)}."
        )
    if not typeface.photographs:
        remarks.append(
            "The characters came from fonts. A typeface learned from photographs of the same kind "
            "of plate excludes more."
        )
    elif unseen := set(reading.search.pattern.alphabet) & set(typeface.unseen):
        remarks.append(
            f"The typeface has no exemplar of {', '.join(sorted(unseen))}; fonts stood in."
        )
    if not reading.doubt:
        frail = [each.text for each in candidates if each.robust is False]
        tried = "the declared blur alone, more blur, half the noise and twice the noise"
        if frail:
            remarks.append(
                f"The verdict on {', '.join(frail[:20])} changes under at least one of: {tried}."
            )
        elif any(each.robust for each in candidates):
            remarks.append(f"The verdicts on the named texts stand under {tried}.")
    return remarks

"""The test of a text, from a session to a finding."""

from collections.abc import Generator as Steps
from collections.abc import Sequence
from math import log

import numpy as np

from explorable.engine.outcome import Progress
from explorable.verdicts.base import Answer, Inquiry
from explorable.verdicts.patterns import pictures, words
from explorable.verdicts.patterns.pattern import Pattern
from explorable.verdicts.patterns.reading import Reading
from explorable.verdicts.patterns.search import Search
from explorable.verdicts.patterns.text import Text
from explorable.verdicts.patterns.views import observe, views_in
from explorable_audit.findings import Candidate, Finding

_RANKED = 20
_SURVEYED = 24
"""Of a longer list, only so many of the best are given starts of their own."""
_SHOWN = 3
"""How many of the leading strings get pictures and a variant, and how many of the named ones."""


def answer(question: Text, inquiry: Inquiry) -> Steps[Progress, None, Answer]:
    opened, pattern = inquiry.store.history.opened, Pattern.parse(question.pattern)
    levels, named = opened.evidence.levels, list(filter(pattern.fits, question.candidates))
    views = views_in(inquiry.store, inquiry.parent.step.frame, question.corners)
    observed = observe(views, question.corners, opened.camera, levels.limits)
    yield Progress(0.1)
    search = Search(observed, pattern, question.lettering, inquiry.seed)
    yield Progress(0.5)
    if len(named) > _SURVEYED:
        named.sort(key=Reading(search, question.level, inquiry.seed).rivals.cost)
    search.include(named[:_SURVEYED])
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
    candidates = tuple(map(judged, question.candidates))
    finding = Finding(
        answer=_in_words(reading, ranking[0], candidates),
        error_rate=words.error_rate(
            question.level, "text", "fits the pattern", "photographs of plates"
        ),
        level=question.level,
        inconclusive=reading.doubt and reading.doubt.kind,
        ranking=tuple(map(judged, ranking)),
        candidates=candidates,
        possible=tuple(possible),
        figures={
            "strings searched": pattern.size,
            "strings not excluded": pattern.size if reading.doubt else reading.left,
            **words.figures(fitter, reading.fits[0], reading.threshold, len(views), levels.step),
        },
        remarks=(
            *_remarks(question, pattern),
            *words.robustness(candidates),
            *words.pooling(fitter.patch.observed, len(views)),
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
        return f"{reading.doubt} No text is excluded."
    count = f"{reading.left:,}" if reading.exact else f"about {float(f'{reading.left:.2g}'):,.0f}"
    sentences = [
        f"Of the {reading.search.pattern.size:,} texts that fit the pattern, {count} "
        f"{'is' if reading.left == 1 else 'are'} not excluded. {leader} fits best.",
        words.verdicts(candidates, "named texts"),
        "A text that is not excluded has not been identified.",
    ]
    return " ".join(filter(None, sentences))


def _remarks(question: Text, pattern: Pattern) -> list[str]:
    typeface, remarks = question.lettering, []
    if odd := [text for text in question.candidates if not pattern.fits(text)]:
        remarks.append(
            f"Not tested, for not fitting the pattern {question.pattern}: {words.listed(odd)}."
        )
    if not typeface.photographs:
        remarks.append(
            "The characters came from fonts. A typeface learned from photographs of the same kind "
            "of plate excludes more."
        )
    elif unseen := sorted(set(pattern.alphabet) & set(typeface.unseen)):
        remarks.append(f"The typeface has no exemplar of {', '.join(unseen)}; fonts stood in.")
    return remarks

"""The test of pictures, from a session to a finding."""

from collections.abc import Generator as Steps
from math import log

import numpy as np

from explorable.engine.outcome import Progress
from explorable.verdicts.base import Answer, Inquiry
from explorable.verdicts.patterns import pictures, words
from explorable.verdicts.patterns.image import NOTHING_THERE, Image
from explorable.verdicts.patterns.matching import NOTHING, Matching, Motif, telling_colours
from explorable.verdicts.patterns.views import observe, views_in
from explorable_audit.findings import Candidate, Finding, Verdict

_SHOWN = 4
_PASTED_SIDE = 256


def answer(question: Image, inquiry: Inquiry) -> Steps[Progress, None, Answer]:
    opened, frame = inquiry.store.history.opened, inquiry.parent.step.frame
    levels, (black, white) = opened.evidence.levels, opened.evidence.frames[frame].span
    views = views_in(inquiry.store, frame, question.corners)
    weights = telling_colours(views[0].pixels)
    observed = observe(views, question.corners, opened.camera, levels.limits, weights)
    motifs = [*(Motif.of(picture, weights) for picture in question.candidates), NOTHING]
    names, least = [*question.names, NOTHING_THERE], question.faintest * abs(white - black)
    yield Progress(0.1)
    matching = Matching(observed, motifs, least, question.level, inquiry.seed)
    yield Progress(0.7)
    costs, doubt, limit = matching.costs, matching.doubt, matching.threshold
    others = [] if doubt else matching.alternatives()
    order = np.argsort(costs, kind="stable").tolist()
    compared = list(map(pictures.compare, matching.fitters, matching.fits))

    def judged(place: int) -> Candidate:
        rival, beyond = order[place == order[0]], costs[place] > limit
        verdict: Verdict = "excluded" if beyond else "not excluded"
        return Candidate(
            text=names[place],
            verdict="inconclusive" if doubt else verdict,
            rival=names[rival],
            log10_ratio=round(float(costs[rival] - costs[place]) / log(10), 2),
            misfit=round(compared[place].misfit / levels.step, 2),
            robust=all((other[place] > limit) == beyond for other in others) if others else None,
        )

    candidates, best = tuple(map(judged, range(len(names)))), order[0]
    verdicts = words.verdicts(candidates, "rivals")
    finding = Finding(
        answer=f"{doubt} No rival is excluded."
        if doubt
        else f'"{names[best]}" fits best. {verdicts} A picture that is not excluded has not been '
        "identified: only these rivals were compared.",
        error_rate=words.error_rate(
            question.level, "picture", "is among the rivals", "drawn symbols only"
        ),
        level=question.level,
        inconclusive=doubt and doubt.kind,
        ranking=tuple(candidates[place] for place in order),
        candidates=candidates,
        figures={
            "rivals not excluded": sum(each.verdict != "excluded" for each in candidates),
            **words.figures(
                matching.fitters[best], matching.fits[best], limit, len(views), levels.step
            ),
        },
        remarks=(
            f"A picture was allowed any contrast from {least / levels.step:.3g} grey levels, light "
            "on dark or dark on light. A fainter one counts as nothing there.",
            "Only brightness was compared."
            if weights is None
            else "The region varies in colour more than in brightness, so that colour was compared.",
            *words.robustness(candidates),
            *words.pooling(matching.fitters[best].patch.observed, len(views)),
        ),
        illustrations=tuple(
            inquiry.illustration(
                f"{names[place]}: {candidates[place].verdict}",
                compared[place].panels,
                pictures.FIT_CAPTION,
            )
            for place in order[:_SHOWN]
        ),
    )
    edits = {
        names[place]: pictures.imprint_of(
            matching.fitters[place],
            matching.fits[place],
            opened.camera.scale,
            motifs[place].glyphs(_PASTED_SIDE),
        )
        for place in order[:_SHOWN]
        if not doubt and motifs[place].ink.any()
    }
    return Answer(finding, edits)

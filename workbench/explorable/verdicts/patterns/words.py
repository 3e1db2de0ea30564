"""What the findings on a text and on pictures say alike."""

from collections.abc import Sequence
from math import log

import numpy as np

from explorable.verdicts.patterns import pose as P
from explorable.verdicts.patterns.discrepancy import GRAIN, NOISE
from explorable.verdicts.patterns.fitting import Fit, Fitter
from explorable.verdicts.patterns.observed import Observed
from explorable.verdicts.patterns.pictures import outline
from explorable.verdicts.patterns.reading import OTHER_ASSUMPTIONS
from explorable_audit.findings import Candidate

_SPELT_OUT = 6


def listed(texts: Sequence[str]) -> str:
    more = len(texts) - _SPELT_OUT
    return ", ".join(texts[:_SPELT_OUT]) + f" and {more:,} more" * (more > 0)


def verdicts(candidates: Sequence[Candidate], noun: str) -> str:
    sentences = []
    for verdict in ("not excluded", "excluded", "inconclusive"):
        if texts := [each.text for each in candidates if each.verdict == verdict]:
            sentences.append(f"{verdict.capitalize()} of the {noun}: {listed(texts)}.")
    if frail := [each.text for each in candidates if each.robust is False]:
        sentences.append(
            f"The verdict on {listed(frail)} is not firm: it changes under other reasonable "
            "assumptions about blur or noise."
        )
    return " ".join(sentences)


def error_rate(level: float, noun: str, condition: str, checked: str) -> str:
    return (
        f"The test is set to exclude the true {noun} in at most {level * 100:g}% of cases, provided "
        f"that it {condition}. The threshold comes from simulations of this case, with an "
        f"allowance for real surfaces. It was checked at the 1% level on {checked}."
    )


def robustness(candidates: Sequence[Candidate]) -> list[str]:
    if frail := [each.text for each in candidates if each.robust is False]:
        return [f"The verdict on {listed(frail)} changes under one of: {OTHER_ASSUMPTIONS}."]
    if any(each.robust for each in candidates):
        return [f"The verdicts on the named rivals stand under each of: {OTHER_ASSUMPTIONS}."]
    return []


def pooling(observed: Observed, frames: int) -> list[str]:
    remarks = []
    if frames > 1:
        remarks.append(
            f"{frames} frames were pooled. The noise was measured after pooling, so frames that "
            "a codec predicted from each other do not count as independent."
        )
    if observed.block > 1:
        remarks.append(
            f"Evidence and prediction were both averaged over blocks {observed.block:g} pixels wide."
        )
    return remarks


def figures(
    fitter: Fitter, fit: Fit, threshold: float, frames: int, step: float
) -> dict[str, float]:
    """What was fitted, in grey levels and evidence pixels."""
    unit, corners = fitter.discrepancy.unit / step, outline(fitter, fit)
    blur = P.further_blur(fit.pose) * fitter.patch.observed.block
    found = {
        "log10 ratio that excludes": -threshold / log(10),
        "noise": np.sqrt(fit.variances[[NOISE, GRAIN]].sum() * fit.scale) * unit,
    }
    if fitter.glyphs.cells.any():
        found |= {"contrast": fit.pose[P.CONTRAST] * unit, "further blur": blur}
        box = *corners.min(0), *np.ptp(corners, axis=0)
        found |= zip(("x", "y", "width", "height"), box, strict=True)
    return {"frames": frames} | {name: round(float(value), 2) for name, value in found.items()}

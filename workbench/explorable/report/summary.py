"""Page one, for a reader who is not an image analyst."""

from explorable.report.model import Figure, Row, Section
from explorable.report.pictures import overview
from explorable_audit.history import History
from explorable_audit.records import Made, Tried
from explorable_audit.store import Store
from explorable_audit.wording import summarise

_LISTED = 5


def summary(store: Store) -> Section:
    history = store.history
    opened, (height, width, _) = history.opened, store.evidence().shape
    evidence = opened.evidence
    part = "" if (height, width) == evidence.full_shape else "a part of "
    lossy = " The file was compressed with loss." if evidence.lossy else ""
    limits = (
        "Every sharp picture in this report is a hypothesis made by software, and none is a "
        "recording. Many different sharp pictures give the same evidence, so the fact that one "
        "does is no sign that it is true. All results assume that the camera blurred the scene "
        f"as declared here ({opened.camera.name})."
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
                text=f"{width} by {height} pixels, {part}{evidence.name}.{lossy}",
            ),
            Row(label="The answer", text=_answer(history)),
            Row(
                label="Its error rate",
                text="None can be given, because no calibrated test was run. "
                "Nothing here identifies or excludes anything.",
            ),
            Row(label="Its limits", text=limits),
        ),
        figures=(Figure(title="", panels=(overview(store),)),),
    )


def _answer(history: History) -> str:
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

"""The sections on tests and measurements."""

from collections.abc import Iterator, Sequence

from explorable.report.model import Figure, Row, Section, Table
from explorable.report.pictures import panel
from explorable_audit.findings import Candidate, Illustration
from explorable_audit.history import Result
from explorable_audit.store import Store
from explorable_audit.wording import number, parameters_of, title_of, weight_of

_RANKED = 10
_PICTURED = 12
"""The latest tests, whose pictures are printed."""


def result_sections(store: Store) -> list[Section]:
    results = list(store.history.results.values())
    return [_section(store, result, result in results[-_PICTURED:]) for result in results]


def _section(store: Store, result: Result, pictured: bool) -> Section:
    finding, history = result.finding, store.history
    evidence, frame = history.opened.evidence, history.variant(result.step.parent).step.frame
    place = f"On slice {evidence.frames[frame].number}: " * (len(evidence.grounds) > 1)
    seed = f"; with the seed changed to {result.step.seed}" * bool(result.step.seed)
    rows = {
        "Asked": place + parameters_of(result.step.request) + seed,
        "Blind": (
            "Yes. No candidate had been given to a test or a tool in this session. That does not "
            "cover the question, the notes, or what the examiner knew otherwise."
            if result.blind
            else "No. A candidate was named, imprinted or previewed, in this test or before it."
        )
        * bool(finding.ranking or finding.candidates),
        "Named": "\n".join(
            f"{rival.text}: {rival.verdict}; {weight_of(rival)}".rstrip("; ")
            for rival in finding.candidates
        ),
        "Still possible": "\n".join(
            f"Position {n}: {characters}" for n, characters in enumerate(finding.possible, 1)
        ),
        "Figures": "; ".join(f"{name} {number(v)}" for name, v in finding.figures.items()),
        **{
            name[:1].upper() + name[1:]: "; ".join(f"{x:g}: {y:.3g}" for x, y in points)
            for name, points in finding.curves.items()
        },
        "Error rate": finding.error_rate,
        "Remarks": "\n".join(finding.remarks),
    }

    def ranked(rank: int, rival: Candidate) -> tuple[str, ...]:
        shown = result.variants.get(rival.text)
        weight = "; ".join(
            filter(None, [weight_of(rival), f"shown in {shown.id}" if shown else ""])
        )
        return str(rank), rival.text, rival.verdict, weight

    ranking = tuple(ranked(n, rival) for n, rival in enumerate(finding.ranking[:_RANKED], 1))
    ratios = (
        "A likelihood ratio says how much likelier the evidence is under one candidate than under "
        "the best of its rivals, on the test's own model. It is not the probability that the "
        'candidate is true, and "not excluded" does not identify.'
    )
    return Section(
        title=f"Entry {result.record}: {title_of(result.step)}",
        paragraphs=(finding.answer, ratios) if ranking else (finding.answer,),
        rows=tuple(Row(label=label, text=text) for label, text in rows.items() if text),
        table=Table(columns=("Rank", "Candidate", "Verdict", "Weight"), rows=ranking)
        if ranking
        else None,
        figures=tuple(_figures(store, finding.illustrations)) if pictured else (),
    )


def _figures(store: Store, illustrations: Sequence[Illustration]) -> Iterator[Figure]:
    """A caption that several share stands under the first of them."""
    said = {""}
    for each in illustrations:
        panels = tuple(panel(p.label, store.array(p.pixels).read()) for p in each.panels)
        caption = () if each.caption in said else (each.caption,)
        said.add(each.caption)
        yield Figure(title=each.title, panels=panels, columns=len(panels), caption=caption)

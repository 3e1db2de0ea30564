"""The sentences that terminals, panels, exports and reports share."""

import json
import re

from explorable_audit.evidence import EvidenceRecord
from explorable_audit.findings import Candidate
from explorable_audit.history import History, Result, Variant
from explorable_audit.records import (
    Event,
    Exported,
    Made,
    Moved,
    Named,
    Noted,
    Opened,
    Request,
    Signed,
    Tested,
    Tried,
)

HYPOTHESIS = "Hypothesis, not a recording"
REMEDY = (
    "No image within the range of values was found that gives this evidence through this camera. "
    "The kernel is probably wider than the real one: start a session with a narrower --kernel "
    "(box always fits), or declare a --tolerance."
)
# Controls, and the marks that reverse the direction in which the following text is shown.
_HIDDEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def visible(text: str, *, one_line: bool = False) -> str:
    """``text`` with its control characters written out, so that they cannot act."""
    text = _HIDDEN.sub(lambda match: escaped(match[0]), text)
    return text.replace("\n", "\\n") if one_line else text


def escaped(character: str) -> str:
    return f"<U+{ord(character):04X}>"


def summarise(request: Request) -> str:
    text = request.parameters.get("text")
    return f'{request.tool} "{text}"' if text else request.tool


def parameters_of(request: Request) -> str:
    """Those that have a value, with pictures and long lists cut short."""
    given = request.parameters.items()
    return ", ".join(f"{name} {_brief(value)}" for name, value in given if value not in (None, []))


def _brief(value: object) -> str:
    if isinstance(value, dict) and "root" not in value:
        return "(whole in the JSON report)"
    text = re.sub(
        r'{"root": "(\w{12})\w{52}"}', r"picture \1", json.dumps(value, ensure_ascii=False)
    )
    return text if len(text) < 240 else text[:200] + " ... (whole in the JSON report)"


def frames_of(evidence: EvidenceRecord) -> str:
    numbers = [frame.number for frame in evidence.frames]
    if len(numbers) == 1:
        return f"{evidence.axis[:-1]} {numbers[0]}"
    reference = f", fused on frame {numbers[0]}" * (evidence.axis == "frames")
    return f"{len(numbers)} {evidence.axis} from {min(numbers)} to {max(numbers)}{reference}"


def made_by(step: Made) -> str:
    if step.showing:
        return f'test {step.showing.test}, showing "{step.showing.candidate}"'
    return summarise(step.request)


def title_of(test: Tested) -> str:
    if test.request.tool == "measure":
        return "measurement"
    return f"{'blind ' * test.blind}{test.request.tool} test"


def describe(event: Event) -> str:
    """What happened, in a few words."""
    match event:
        case Opened(evidence=evidence, camera=camera):
            return f"opened {evidence.name} at x{camera.scale} with the camera {camera.name}"
        case Made():
            ids = ", ".join(variant.id for variant in event.variants)
            if event.parent is None:
                return f"made {ids}, a first variant by the model {event.model.name}"
            made = f"made {ids} from {event.parent} by {made_by(event)}"
            return f"{made}; {event.misfit}" if event.misfit else made
        case Tested():
            return f"{title_of(event)}: {event.finding.answer}"
        case Tried():
            detail = f"; {event.message or event.misfit}" if event.message or event.misfit else ""
            return f"{summarise(event.request)} {event.outcome}{detail}"
        case Moved():
            return f"{event.how}: went to {event.variant}"
        case Named():
            return f'named {event.variant} "{event.name}"'
        case Noted():
            return f"note{f' on {event.variant}' if event.variant else ''}: {event.text}"
        case Exported():
            subject = {"variant": "{}", "evidence": "the evidence"}.get(
                event.what, f"a {event.what} of {{}}"
            )
            return f"exported {subject.format(event.variant)} as {event.name}"
        case Signed():
            return f"signed as {event.role}"


def weight_of(candidate: Candidate) -> str:
    """Its likelihood ratio, its misfit, and whether the verdict is robust."""
    words = []
    if (power := candidate.log10_ratio) is not None:
        ratio = f"{10**power:.2g}" if abs(power) < 2 else f"1e{power:.0f}"
        words.append(f"likelihood ratio {ratio} against {candidate.rival}")
    if candidate.misfit is not None:
        words.append(f"its prediction misses by {candidate.misfit:.3g} levels")
    if candidate.robust is not None:
        words.append(f"{'holds' if candidate.robust else 'CHANGES'} under other assumptions")
    return "; ".join(words)


def result_lines(result: Result) -> list[str]:
    finding = result.finding
    lines = [f"Record {result.record}, {title_of(result.step)}", finding.answer]
    for heading, rivals in (("Named", finding.candidates), ("Ranking", finding.ranking[:10])):
        lines += [f"{heading}:"] * bool(rivals)
        for rival in rivals:
            shown = f" [{result.variants[rival.text].id}]" if rival.text in result.variants else ""
            lines.append(f"  {rival.text}{shown}: {rival.verdict}; {weight_of(rival)}".rstrip("; "))
    lines += [f"Position {n}: {possible}" for n, possible in enumerate(finding.possible, 1)]
    lines += [f"{name}: {number(value)}" for name, value in finding.figures.items()]
    for name, points in finding.curves.items():
        lines.append(f"{name}: " + "; ".join(f"{x:g}: {y:.3g}" for x, y in points))
    return [*lines, *finding.remarks, finding.error_rate]


def number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"


def cautions(opened: Opened) -> list[str]:
    """What was noticed on opening the evidence."""
    left_out = (
        f"Frame {out.number} was left out: {out.reason}." for out in opened.evidence.left_out
    )
    return [*opened.evidence.warnings, *left_out, *opened.camera.remarks]


def misfits(history: History, variant: Variant) -> list[str]:
    """A line for each piece of outside content in ``variant``, with its misfit (rule 2)."""
    return [
        f"{made_by(source.step)} in {source.id}: {source.misfit}"
        for source in history.brought_in(variant)
    ]


def label(history: History, variant: Variant) -> list[str]:
    """What must be said wherever ``variant`` is shown."""
    medical = " Not for diagnosis." if history.opened.evidence.modality else ""
    return [
        f"{HYPOTHESIS}: {variant.title} is one of many sharp images for this evidence.{medical}",
        f"It is {variant.consistency}.",
        *(f"Contains {line}." for line in misfits(history, variant)),
    ]

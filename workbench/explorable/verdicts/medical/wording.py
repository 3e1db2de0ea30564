"""What the medical questions say alike."""

from explorable.engine.ground import Ground
from explorable.tools.shapes import Scaled
from explorable.verdicts.base import Inquiry
from explorable.verdicts.medical.pictures import on_one_scale
from explorable.verdicts.medical.slices import Array, Slice
from explorable_audit.box import Box
from explorable_audit.findings import Illustration

RESEARCH = "This is for research, and not for diagnosis."


def rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def cautions(question: Scaled, ground: Ground) -> list[str]:
    """Where the case departs from what the error rates were measured on, or from its file."""
    remarks, own = [], ground.frame.display.spacing_mm
    if own and question.pixel_mm:
        remarks.append(f"The pixel size given replaces the file's, {own[0]:g} by {own[1]:g} mm.")
    if ground.record.modality != "CT":
        remarks.append(
            "The error rate was measured on CT, and this evidence does not say it is CT."
        )
    if ground.record.lossy:
        remarks.append("The evidence was compressed with loss, which can erase a faint finding.")
    return remarks


def comparison(inquiry: Inquiry, slice: Slice, box: Box, lesion: Array, label: str) -> Illustration:
    """The evidence, a ``lesion`` as the camera would record it, and the difference."""
    evidence, frame = slice.values[box.slices], inquiry.parent.step.frame
    display = inquiry.engine.ground(frame).frame.display
    panels = {"evidence": evidence, label: lesion, "evidence minus lesion": evidence - lesion}
    pictures, width = on_one_scale(panels, display.inverted != (display.slope < 0))
    caption = (
        f"All on one grey scale, {rounded(width):g} {slice.unit} from black to white. "
        "Where the lesion is right, the last picture shows no trace of it."
    )
    return inquiry.illustration(
        "The evidence, and the lesion through the camera", pictures, caption
    )

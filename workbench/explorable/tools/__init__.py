"""The editing tools. docs/tools.md is generated from these declarations."""

from explorable.tools.adopt import Adopt
from explorable.tools.alternatives import Alternatives
from explorable.tools.average import Average
from explorable.tools.base import Tool
from explorable.tools.brightness import Brightness
from explorable.tools.histogram import Histogram
from explorable.tools.import_ import Import
from explorable.tools.imprint import Imprint
from explorable.tools.insert import Insert
from explorable.tools.magnitude import Magnitude
from explorable.tools.patches import Patches
from explorable.tools.periodicity import Periodicity
from explorable.tools.remove import Remove
from explorable.tools.scribble import Scribble
from explorable.tools.shift import Shift
from explorable.tools.smooth import Smooth
from explorable.tools.structure import Structure
from explorable.tools.style import Style
from explorable.tools.variance import Variance

__all__ = [
    "TOOLS",
    "Adopt",
    "Alternatives",
    "Average",
    "Brightness",
    "Histogram",
    "Import",
    "Imprint",
    "Insert",
    "Magnitude",
    "Patches",
    "Periodicity",
    "Remove",
    "Scribble",
    "Shift",
    "Smooth",
    "Structure",
    "Style",
    "Tool",
    "Variance",
]

TOOLS: dict[str, type[Tool]] = {
    tool.name(): tool
    for tool in (
        *(Imprint, Shift, Patches, Histogram, Import),
        *(Structure, Style, Variance, Magnitude, Periodicity),
        *(Scribble, Brightness, Smooth),
        *(Insert, Remove, Average),
        *(Alternatives, Adopt),
    )
}

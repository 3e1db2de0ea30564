"""What a test shows: its heat map, its fits, and the edits that put a candidate in a variant."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from explorable.display import blocks
from explorable.tools.imprint import Imprint
from explorable.tools.selection import bounds
from explorable.verdicts.patterns import pose as P
from explorable.verdicts.patterns.drawing import Glyphs
from explorable.verdicts.patterns.fitting import Fit, Fitter
from explorable.verdicts.patterns.observed import mapped
from explorable.verdicts.patterns.typeface import Array

Shown = NDArray[np.uint8]

_STRIP_WIDTH = 360
_RESIDUAL_GAIN = 2
_CELL = 22
_MARGIN = 0.07
_MAX_SOURCE = 1024
_UNUSED = 225, 232, 240

FIT_CAPTION = (
    "The prediction is the candidate through the camera, with its pose, light and surroundings "
    f"fitted. The residual is evidence minus prediction, at {_RESIDUAL_GAIN} times the contrast: "
    "red is brighter, blue darker. Pale blue-grey pixels were not compared."
)
HEAT_CAPTION = (
    "A row for each position. The darker a cell, the better the best string with that character "
    "there fits. Framed characters are not excluded. Blank cells are outside the pattern."
)


@dataclass(frozen=True)
class Comparison:
    panels: dict[str, Shown]
    misfit: float
    """The root mean square residual under the candidate, in stored values."""


def compare(fitter: Fitter, fit: Fit) -> Comparison:
    """The evidence, the prediction of ``fit``'s single forms, and what is left."""
    prediction, inside = fitter.prediction(fit)
    values, patch = fitter.discrepancy.values, fitter.patch
    residual = values - prediction
    low, high = np.percentile(values[inside >= 0.3 * inside.max()], (1, 99))
    span = max(high - low, 1e-6) * 1.2

    def laid(colours: Array) -> Shown:
        rows, columns = np.divmod(patch.index, patch.observed.values.shape[1])
        page = np.full((np.ptp(rows) + 1, np.ptp(columns) + 1, 3), _UNUSED, np.uint8)
        page[rows - rows.min(), columns - columns.min()] = (colours.clip(0, 1) * 255).round()
        return blocks(page, max(_STRIP_WIDTH // max(page.shape), 1))

    def grey(image: Array) -> Shown:
        return laid((image[:, None] - (low + high) / 2) / span + 0.5)

    signed = 2 * _RESIDUAL_GAIN * residual / span
    tinted = 1 - np.stack([(-signed).clip(0), np.abs(signed), signed.clip(0)], 1)
    misfit = np.sqrt(np.average(residual**2, weights=inside + 1e-9)) * fitter.discrepancy.unit
    panels = {"Evidence": grey(values), "Prediction": grey(prediction), "Residual": laid(tinted)}
    return Comparison(panels, float(misfit))


def heat_map(
    slots: Sequence[str], costs: Sequence[Array], threshold: float, framed: Sequence[str]
) -> Shown:
    alphabet = sorted(set("".join(slots)))
    page = Image.new("RGB", (_CELL * (len(alphabet) + 1) + 1, _CELL * len(slots) + 1), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(14)
    for row, (slot, own) in enumerate(zip(slots, costs, strict=True)):
        pen.text((_CELL / 2, (row + 0.5) * _CELL), str(row + 1), "black", font, "mm")
        for character, cost in zip(slot, own, strict=True):
            x, y = (alphabet.index(character) + 1) * _CELL, row * _CELL
            heat = float(np.exp(-1.5 * cost / threshold))
            colour = tuple(
                round(pale + (deep - pale) * heat)
                for pale, deep in ((244, 8), (246, 60), (248, 130))
            )
            outline = (230, 120, 0) if character in framed[row] else None
            pen.rectangle((x + 1, y + 1, x + _CELL - 1, y + _CELL - 1), colour, outline, 2)
            ink = "white" if heat > 0.5 else "black"
            pen.text((x + _CELL / 2, y + _CELL / 2), character, ink, font, "mm")
    return np.asarray(page)


def outline(fitter: Fitter, fit: Fit, margin: float = 0) -> Array:
    """The corners of the fitted text in the evidence, with a ``margin`` in character heights."""
    u = np.array([-1, 1, 1, -1]) * (0.5 + margin * np.exp(fit.pose[P.HEIGHT]))
    v = np.array([-1, -1, 1, 1]) * (0.5 + margin)
    return mapped(fitter.patch.observed.region.to_image, P.to_region(fit.pose, u, v))


def imprint_of(fitter: Fitter, fit: Fit, scale: int, glyphs: Glyphs | None = None) -> Imprint:
    """The edit that pastes ``fit``'s single forms where they were fitted, or finer ``glyphs``."""
    corners = outline(fitter, fit, _MARGIN)
    x, y, width, height = (round(n, 2) for n in bounds(corners.tolist()))
    zoom = min(2 * scale, _MAX_SOURCE / max(width, height))
    shape = max(round(height * zoom), 1), max(round(width * zoom), 1)
    places = (np.indices(shape)[::-1].reshape(2, -1).T + 0.5) / shape[::-1] * (width, height) + (
        x,
        y,
    )
    region = fitter.patch.observed.region
    u, v = P.to_text(fit.pose[P.WARP], mapped(np.linalg.inv(region.to_image), places))
    drawing, glyphs, ink = fitter.draw(fit.pose), glyphs or fitter.glyphs, np.zeros(len(u))
    for centre, (form,) in zip(drawing.centres, fit.forms, strict=True):
        cell = (glyphs.cells[form] + fit.pose[P.BOLD] * glyphs.outlines[form]).clip(-1, 1)
        at = np.array([v / glyphs.span[0], (u - centre) / (glyphs.span[1] * drawing.width)])
        at = (at + 0.5) * np.array(cell.shape)[:, None] - 0.5
        ink += ndimage.map_coordinates(cell, at, order=1, mode="grid-constant")
    light = np.sign(fit.pose[P.CONTRAST]) * ink
    light = (light - light.min()) / (np.ptp(light) or 1)
    inside = (np.abs(u) < 0.5 + _MARGIN * np.exp(fit.pose[P.HEIGHT])) & (np.abs(v) < 0.5 + _MARGIN)
    source = (np.stack([light, inside], 1).reshape(*shape, 2) * 255).round().astype(np.uint8)
    return Imprint(region=(x, y, width, height), source=source, search=0)

import math
from collections.abc import Generator as Steps
from dataclasses import astuple, replace
from typing import Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch.nn import functional as F

from explorable.coordinates import Points, Rectangle
from explorable.engine.ground import Ground
from explorable.engine.outcome import Progress
from explorable.evidence.dicom.tables import Table
from explorable.picture import Picture
from explorable.tools import Average, Insert, Tool
from explorable.tools.shapes import Millimetres, Place, Scaled, stored_point
from explorable.verdicts.base import Answer, Inquiry, Question
from explorable.verdicts.medical.outlining import outline, sizes_tried
from explorable.verdicts.medical.ranges import LEVEL, Quantity, Range, region_mean, values_of
from explorable.verdicts.medical.slices import Array, Slice
from explorable.verdicts.medical.wording import RESEARCH, cautions, comparison, rounded
from explorable_audit.box import Box
from explorable_audit.errors import InputError
from explorable_audit.findings import Finding

_MAX_REGION = 2048
"""The longest side of a region, in output pixels."""
_MOST_CLIPPED = 0.02
_CLIPPED = (
    "Inconclusive: the evidence is clipped or padded here, so its values are only bounds, and no "
    "range can be given."
)
_UNDECLARED = (
    "No camera was declared, so a scanner's own blur is not undone. It pulls the mean of anything "
    "small towards its surroundings, and the range does not allow for that."
)
_ERROR_RATE = (
    "The range is made to hold the true value nine times in ten. That was checked on CT slices of "
    f"other patients and of a phantom, reduced through a known camera. {RESEARCH}"
)


class Measure(Scaled, Question):
    """Measure a finding's diameter, area or mean value, with the range that the evidence allows.

    Point at a round or oval finding with `at`. For the mean of any region, give the region instead.
    """

    at: Place | None = None
    """X,Y near the middle of a finding, in evidence pixels."""
    quantity: Quantity | None = None
    """By default a finding's diameter (that of the circle of its area), or a region's mean."""
    diameter_mm: Millimetres | None = None
    """Roughly how wide the finding is. Without it, sizes up to 40 mm are tried."""
    region: Rectangle | None = None
    """X,Y,W,H in evidence pixels, in place of a finding."""
    polygon: Points | None = Field(None, min_length=3)
    """The corners X,Y X,Y ... of a region."""
    mask: Picture | None = None
    """An image the size of the evidence or of a variant, black outside the region."""

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if bool(self.at) == bool(self.region or self.polygon or self.mask):
            raise ValueError("give either at, for a finding, or a region, polygon or mask")
        if not self.at and (self.quantity not in (None, "mean") or self.diameter_mm):
            raise ValueError("a region has only a mean; for a finding's size, point at it with at")
        return self

    def answer(self, inquiry: Inquiry) -> Steps[Progress, None, Answer]:
        yield Progress(0)
        ground = inquiry.engine.ground(inquiry.parent.step.frame)
        if self.at:
            return (yield from self._of_finding(inquiry, ground, self.at))
        return self._of_region(ground)

    def _of_finding(
        self, inquiry: Inquiry, ground: Ground, at: tuple[float, ...]
    ) -> Steps[Progress, None, Answer]:
        slice, centre = Slice.around(ground, stored_point(ground, at), self.spacing(ground))
        random = np.random.default_rng(inquiry.seed)
        found = yield from outline(slice, centre, self.diameter_mm, random)
        quantity = self.quantity or "diameter"
        measured, values = values_of(quantity, found)
        unit = {"diameter": "mm", "area": "mm²", "mean": slice.unit}[quantity]
        middle, low, high = (int(np.abs(values - end).argmin()) for end in astuple(measured))
        typical = slice.seen(found.outlines[[middle]], found.box)[0]
        clipped = _is_clipped(slice, found.box, (typical / typical.max()).clip(0))
        conclusive = found.conclusive and not clipped
        words, remarks = f"The finding's {quantity} is {_words(measured, unit)}.", []
        if not found.stands_out:
            words = (
                "Inconclusive: nothing here stands out from the noise and anatomy around it. If "
                f"there is a finding, its {quantity} may be {_words(measured, unit)}. Findings "
                f"up to {sizes_tried(slice, self.diameter_mm)[1]:.3g} mm wide were looked for; a "
                "wider one needs its rough diameter, or a session at a smaller scale."
            )
        elif clipped:
            words = _CLIPPED
        elif not found.unrivalled:
            words = (
                "Inconclusive: more than one outline stands out here; a rough diameter would say "
                f"which is meant. Over all of them, the {quantity} is {_words(measured, unit)}."
            )
        if np.median(found.outlines[:, 2]) < 2 * max(slice.pixel, slice.blur):
            remarks.append(
                "The finding is under two pixels or blur widths across, so a smaller, stronger one "
                "looks much like a larger, fainter one."
            )
        if quantity == "mean" and any(slice.scanner_blurs):
            remarks.append(_UNDECLARED)
        seen = found.contrasts[middle] * typical
        x, y = self._point(ground, slice, np.median(found.outlines, 0))
        finding = Finding(
            answer=words,
            error_rate=_ERROR_RATE,
            level=LEVEL,
            inconclusive=None if conclusive else "too little information",
            figures=({} if clipped else _figures(measured))
            | {"contrast": rounded(float(np.median(found.contrasts))), "x": x, "y": y},
            remarks=(
                "The finding is taken for an even oval on top of the anatomy.",
                *remarks,
                *cautions(self, ground),
            ),
            illustrations=(comparison(inquiry, slice, found.box, seen, "fitted lesion"),),
        )
        ends = {"low": (low, measured.low), "high": (high, measured.high)}
        variants: dict[str, Tool] = {}
        for name, (index, end) in ends.items():
            # The nearest outline is brought the rest of the way, adding up to as much as before.
            zoom = (end / values[index]) ** {"diameter": 1, "area": 0.5, "mean": 0}[quantity]
            oval = found.outlines[index] * [1, 1, zoom, 1, 1, 1]
            variants[name] = self._shown(ground, slice, oval, found.contrasts[index] / zoom**2)
        return Answer(finding, variants if conclusive else {})

    def _of_region(self, ground: Ground) -> Answer:
        tool = Average(region=self.region, polygon=self.polygon, mask=self.mask, value=0)
        chosen = tool.selection(ground)
        if max(chosen.box.shape) * ground.scale > _MAX_REGION:
            raise InputError(
                f"a region is at most {_MAX_REGION // ground.scale} evidence pixels square"
            )
        box = chosen.box.grown(ground.camera.halo + 4, ground.box)
        mask = torch.from_numpy(chosen.mask(box.finer(ground.scale))).double()
        if not mask.any():
            raise InputError("the region selects no pixel of the image")
        slice = Slice.of(ground, box, (1, 1))
        if _is_clipped(slice, slice.box, F.avg_pool2d(mask[None], ground.scale)[0].numpy()):
            unknown = "too little information"
            return Answer(
                Finding(answer=_CLIPPED, error_rate=_ERROR_RATE, level=LEVEL, inconclusive=unknown)
            )
        measured = region_mean(slice, slice.box, mask)
        finding = Finding(
            answer=f"The region's mean is {_words(measured, slice.unit)}.",
            error_rate=_ERROR_RATE,
            level=LEVEL,
            figures=_figures(measured),
            remarks=(
                "The range is for the mean of the sharp image, noise included. Another scan of "
                "the same tissue would differ by its own noise as well.",
                *[_UNDECLARED] * any(slice.scanner_blurs),
                *cautions(self, ground),
            ),
        )
        ends = {"low": measured.low, "high": measured.high}
        if (table := Table.of(ground.frame.facts)) and not table.rescale():
            # `Average` sets a mean of stored values, which moves as the table's local slope says.
            stored = replace(slice, values=table.invert(slice.values))
            offset = region_mean(stored, slice.box, mask).value - table.invert(measured.value)
            ends = {name: float(table.invert(end) + offset) for name, end in ends.items()}
        return Answer(finding, {k: tool.model_copy(update={"value": v}) for k, v in ends.items()})

    def _shown(self, ground: Ground, slice: Slice, outline: Array, contrast: float) -> Insert:
        _, _, diameter, along, diagonal, edge = outline.tolist()
        return Insert(
            at=self._point(ground, slice, outline),
            diameter_mm=rounded(diameter, 4),
            contrast=rounded(contrast, 4),
            aspect=rounded(min(math.exp(math.hypot(along, diagonal)), 4)),
            angle=round(math.degrees(math.atan2(diagonal, along)) / 2),
            edge_mm=rounded(edge, 2),
            pixel_mm=self.pixel_mm,
        )

    @staticmethod
    def _point(ground: Ground, slice: Slice, outline: Array) -> tuple[float, float]:
        """An outline's middle in the user's coordinates."""
        inside = (outline[:2] / slice.spacing[::-1]).clip(0, slice.values.shape[::-1])
        x, y = (inside + slice.corner + ground.record.origin).round(2).tolist()
        return x, y


def _is_clipped(slice: Slice, box: Box, weights: Array) -> bool:
    return bool((weights * slice.unmeasured(box)).sum() > _MOST_CLIPPED * weights.sum())


def _figures(measured: Range) -> dict[str, float]:
    return {name: round(value, _decimals(measured) + 2) for name, value in vars(measured).items()}


def _words(measured: Range, unit: str) -> str:
    value, low, high = (f"{end:.{_decimals(measured)}f}" for end in astuple(measured))
    return f"{value} {unit}, with a {1 - LEVEL:.0%} range of {low} to {high} {unit}"


def _decimals(measured: Range) -> int:
    """Enough for two figures of the range's width."""
    return min(max(1 - math.floor(math.log10(measured.high - measured.low + 1e-12)), 0), 9)

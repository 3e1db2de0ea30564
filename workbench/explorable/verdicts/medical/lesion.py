import math
from collections.abc import Generator as Steps

import numpy as np
from pydantic import field_validator

from explorable.engine.outcome import Progress
from explorable.tools import Insert, Remove
from explorable.tools.selection import Point
from explorable.tools.shapes import MAX_ACROSS, Described, stored_point, stretch
from explorable.verdicts.base import Answer, Inquiry, Question
from explorable.verdicts.medical.detection import FAINTEST, LEVEL, Site, Weighing
from explorable.verdicts.medical.fits import SIZES, tolerance
from explorable.verdicts.medical.pictures import contrast_detail
from explorable.verdicts.medical.slices import Slice
from explorable.verdicts.medical.wording import RESEARCH, cautions, comparison, rounded
from explorable_audit.errors import InputError
from explorable_audit.findings import Candidate, Finding

_CURVE = (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4)
"""The diameters of the contrast-detail curve, as multiples of the one asked about."""
_ERROR_RATE = (
    "With lesions inserted into CT slices of other patients and of a phantom, a true lesion was "
    "excluded in under 1% of trials, and a clean place was taken for a lesion in under 1%. That is "
    "for a place chosen without looking: a spot picked because it stands out is often a vessel "
    f"or a peak of the noise, which one slice cannot tell from a lesion. {RESEARCH}"
)


class Lesion(Described, Question):
    """Test whether a lesion is present or absent at a place, and how faint a one could show there.

    Present means a lesion of about this size and place, with about this contrast or more.
    """

    @field_validator("contrast")
    @classmethod
    def _is_not_zero(cls, contrast: float) -> float:
        if not contrast:
            raise ValueError("a lesion without contrast is no lesion; give a value other than 0")
        return contrast

    def answer(self, inquiry: Inquiry) -> Steps[Progress, None, Answer]:
        ground = inquiry.engine.ground(inquiry.parent.step.frame)
        self.require_size(ground)
        slice, centre = Slice.around(ground, stored_point(ground, self.at), self.spacing(ground))
        site = self._site(slice, centre, self.diameter_mm)
        if not site.clutter.usable:
            raise InputError(
                f"the image leaves too little around a {self.diameter_mm:g} mm lesion to judge it "
                "by; open a larger part of the slice, or check the pixel size"
            )
        weighing, (outline, contrast), box = site.weigh(self.contrast), site.best, site.window.box
        fitted = contrast * slice.seen(outline[None], box, self.shape)[0]
        # What stands out here is not part of the clutter that other sizes have to be seen against.
        cleared = slice.minus(fitted, box) if site.gain > site.bars[0] else slice
        curve = []
        for done, multiple in enumerate(_CURVE):
            yield Progress(done / len(_CURVE))
            diameter = multiple * self.diameter_mm
            if multiple == 1:
                curve.append((diameter, rounded(abs(site.detectable))))
            elif 1 <= diameter / min(slice.spacing) * ground.scale <= MAX_ACROSS:
                other = self._site(cleared, centre, diameter)
                curve += (
                    [(diameter, rounded(abs(other.detectable)))] if other.clutter.usable else []
                )
        asked = self.contrast * slice.seen(site.outlines[:1], box, self.shape)[0]
        plot = contrast_detail(curve, (self.diameter_mm, abs(self.contrast)), slice.unit)
        present, absent = rivals = _rivals(weighing)
        finding = Finding(
            answer=self._words(site, weighing),
            error_rate=_ERROR_RATE,
            level=LEVEL,
            inconclusive=weighing.inconclusive,
            ranking=rivals if weighing.log_ratio > 0 else (absent, present),
            candidates=rivals,
            figures={
                "detectable contrast": rounded(site.detectable),
                "contrast that fits best": rounded(site.contrast),
                "noise and clutter": rounded(site.clutter.noise),
                "similar places compared": len(site.clutter.similar),
            },
            curves={f"detectable contrast in {slice.unit}, by diameter in mm": tuple(curve)},
            remarks=(*self._remarks(site), *cautions(self, ground)),
            illustrations=(
                comparison(inquiry, slice, box, asked, "lesion as described"),
                inquiry.illustration(
                    "The faintest lesion of each size that could show here",
                    {"contrast-detail curve": plot},
                    "A lesion on the curve is found half the time, and at twice that contrast "
                    "about nine times in ten or more.",
                ),
            ),
        )
        place = {name: getattr(self, name) for name in ("at", "diameter_mm", "pixel_mm")}
        shown = Insert(**dict(self))
        return Answer(
            finding,
            {"present": shown, "absent": Remove(**place | {"diameter_mm": 2 * shown.reach_mm})},
        )

    def _site(self, slice: Slice, centre: Point, diameter: float) -> Site:
        oval = stretch(self.aspect, self.angle)
        return Site(slice, centre, diameter, self.contrast, self.shape, oval)

    def _words(self, site: Site, weighing: Weighing) -> str:
        unit = site.slice.unit
        lesion = f"a {self.diameter_mm:g} mm lesion of {self.contrast:+g} {unit}"
        best = f"about {rounded(site.contrast, 2):+g} {unit}"
        if weighing.absent == "excluded":
            words = (
                f"Something is there: absent is excluded, and {lesion} or more is not. At that "
                f"size, {best} fits best. The test does not say what it is."
            )
        elif weighing.present == "excluded":
            words = f"The evidence excludes {lesion} here: one would have shown."
        elif weighing.hidden:
            words = (
                f"Inconclusive: a scanner's own blur could hide {lesion} here. Declare that blur "
                "with --kernel in a new session."
            )
        elif site.clipped(self.contrast):
            words = (
                f"Inconclusive: the evidence is clipped or padded here, which could hide {lesion}."
            )
        elif weighing.inconclusive == "the model does not fit":
            words = f"Inconclusive: something of {best} is there, and it is not {lesion}."
        else:
            words = f"Inconclusive: the evidence can neither show nor exclude {lesion} here."
        return (
            f"{words} The faintest lesion of this size that it could show here, half the time, has "
            f"about {rounded(site.detectable, 2):+g} {unit}."
        )

    def _remarks(self, site: Site) -> list[str]:
        slack = tolerance(site.slice, self.diameter_mm)
        remarks = [
            f"Present covers {min(SIZES) * self.diameter_mm:.3g} to {max(SIZES) * self.diameter_mm:.3g}"
            f" mm, a middle within {slack:.2g} mm of the place given, and contrasts from "
            f"{FAINTEST * self.contrast:+.3g} {site.slice.unit} on, as this slice would show them.",
            "The likelihood ratio is that of the best such lesion, under a simple model of anatomy. "
            "Rely on the verdicts, whose error rates were measured, and not on its size.",
        ]
        if any(site.slice.scanner_blurs):
            remarks.append(
                "No camera was declared. A lesion is excluded only if it would also show through a "
                f"blur {site.slice.scanner_blurs[1]:.2g} mm wide, and through a soft reconstruction "
                "the faintest that shows may be stronger than stated."
            )
        if not len(site.clutter.similar):
            remarks.append(
                "The image has too few other places to estimate the noise spectrum from, so a "
                "stricter bar was used. Open a larger part of the slice."
            )
        return remarks


def _rivals(weighing: Weighing) -> tuple[Candidate, Candidate]:
    ratio = float(np.round(weighing.log_ratio / math.log(10), 2))
    return (
        Candidate(text="present", verdict=weighing.present, rival="absent", log10_ratio=ratio),
        Candidate(text="absent", verdict=weighing.absent, rival="present", log10_ratio=-ratio),
    )

"""Where an export's pixels lie in the patient."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import numpy as np

from explorable.evidence.dicom.allowed import Facts
from explorable.evidence.dicom.facts import SPACINGS
from explorable_audit.camera import CameraRecord


@dataclass(frozen=True)
class Grid:
    """An image's pixels, measured in those of the whole source frame."""

    first: tuple[float, float]
    """x and y of its first pixel's centre, where the source's first centre is 0, 0."""
    scale: int = 1

    @classmethod
    def of_variant(cls, origin: tuple[int, int], camera: CameraRecord) -> Self:
        """An evidence pixel shows the place under the camera's centre of weight."""
        x = y = (camera.scale - 1) / 2
        if camera.kind == "kernel":
            taps = camera.kernel
            y, x = (np.indices(taps.shape) * taps).sum((1, 2)) / taps.sum() + camera.offset
        return cls((origin[0] - x / camera.scale, origin[1] - y / camera.scale), camera.scale)


def geometry(facts: Facts, grid: Grid, pixel_aspect: float) -> dict[str, Any]:
    """The source's spacings and plane, for an image on ``grid``."""
    values: dict[str, Any] = {
        name: [each / grid.scale for each in facts[name]] for name in SPACINGS if name in facts
    }
    if not values and pixel_aspect != 1:
        ratio = Fraction(pixel_aspect).limit_denominator(1000)
        values["PixelAspectRatio"] = [ratio.denominator, ratio.numerator]
    if not facts.keys() >= {"PixelSpacing", "ImagePositionPatient", "ImageOrientationPatient"}:
        return values
    # PS3.3 C.7.6.2.1.1: the spacing is between rows first, and the cosines along a row first.
    directions = np.reshape(facts["ImageOrientationPatient"], (2, 3))
    millimetres = np.multiply(grid.first, facts["PixelSpacing"][::-1])
    return {
        **values,
        "ImagePositionPatient": (millimetres @ directions + facts["ImagePositionPatient"]).tolist(),
        "ImageOrientationPatient": facts["ImageOrientationPatient"],
        "SliceThickness": facts.get("SliceThickness"),
        **{
            name: facts[name] for name in ("SliceLocation", "SpacingBetweenSlices") if name in facts
        },
    }

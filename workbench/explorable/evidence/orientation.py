"""The orientation tag of EXIF and TIFF."""

import numpy as np

from explorable.evidence.decoded import Evidence

_TURNS = {
    2: (0, True, "mirrored left to right"),
    3: (2, False, "turned by 180 degrees"),
    4: (2, True, "mirrored top to bottom"),
    5: (3, True, "transposed"),
    6: (3, False, "turned 90 degrees clockwise"),
    7: (1, True, "transposed about the other diagonal"),
    8: (1, False, "turned 90 degrees anticlockwise"),
}


def upright(evidence: Evidence, orientation: int) -> Evidence:
    if orientation in _TURNS:
        quarters, mirrored, words = _TURNS[orientation]
        turned = np.rot90(evidence.pixels, quarters)
        evidence.pixels = turned[:, ::-1] if mirrored else turned
        if quarters % 2 and evidence.pixel_aspect != 1:
            evidence.display["pixel_aspect"] = 1 / evidence.pixel_aspect
        evidence.notes.append(f"{words}, as orientation tag {orientation} asks")
    return evidence

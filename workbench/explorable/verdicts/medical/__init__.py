"""Questions about medical images, in millimetres and modality units."""

from explorable.verdicts.medical.lesion import Lesion
from explorable.verdicts.medical.measure import Measure

__all__ = ["Lesion", "Measure"]

"""Questions about medical images, in millimetres and modality units."""

from explorable.verdicts.base import Question
from explorable.verdicts.medical.lesion import Lesion
from explorable.verdicts.medical.measure import Measure

QUESTIONS: tuple[type[Question], ...] = (Lesion, Measure)

__all__ = ["QUESTIONS", "Lesion", "Measure"]

"""Questions put to the evidence itself, before any projection. See `Session.test`."""

from explorable.verdicts.base import Question
from explorable.verdicts.medical import Lesion, Measure
from explorable.verdicts.patterns import Image, Text

QUESTIONS: dict[str, type[Question]] = {
    question.name(): question for question in (Text, Image, Lesion, Measure)
}

__all__ = ["QUESTIONS", "Image", "Lesion", "Measure", "Question", "Text"]

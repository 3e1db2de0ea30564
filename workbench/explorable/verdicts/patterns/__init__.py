"""Tests of texts and pictures. docs/patterns.md describes the method."""

from explorable.verdicts.base import Question
from explorable.verdicts.patterns.image import Image
from explorable.verdicts.patterns.text import Text

QUESTIONS: tuple[type[Question], ...] = (Text, Image)

__all__ = ["QUESTIONS", "Image", "Text"]

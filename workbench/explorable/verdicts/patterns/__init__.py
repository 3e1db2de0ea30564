"""Tests of texts and pictures. docs/patterns.md describes the method."""

from explorable.verdicts.patterns.image import Image
from explorable.verdicts.patterns.text import Text

__all__ = ["Image", "Text"]

"""Reading evidence, and writing images."""

from explorable.evidence.decoded import Evidence
from explorable.evidence.reading import open_footage, read_evidence, read_stack
from explorable.evidence.sniffing import is_dicom
from explorable.evidence.source import Footage, Unusable

__all__ = [
    "Evidence",
    "Footage",
    "Unusable",
    "is_dicom",
    "open_footage",
    "read_evidence",
    "read_stack",
]

"""Reading evidence, and writing images."""

from explorable.evidence.decoded import Evidence
from explorable.evidence.reading import read_evidence, read_stack

__all__ = ["Evidence", "read_evidence", "read_stack"]

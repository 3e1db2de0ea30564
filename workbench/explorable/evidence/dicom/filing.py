"""Finding a session's own source files, for an export that joins their study."""

from collections.abc import Sequence
from pathlib import Path

from pydicom import Dataset

from explorable.evidence.dicom.finding import is_dicom
from explorable.evidence.dicom.header import opened, quietly
from explorable.evidence.dicom.series import members
from explorable_audit.errors import InputError
from explorable_audit.evidence import EvidenceRecord, Frame
from explorable_audit.files import reading, sha256_of


def source_headers(
    source: Path, evidence: EvidenceRecord, frames: Sequence[Frame]
) -> list[Dataset]:
    """The header of each frame's file. Only the hash decides, so no other patient can match."""
    digests = [frame.file_sha256 or evidence.sha256 for frame in frames]
    found: dict[str, Dataset] = {}
    with reading(source), quietly():
        alone = source.is_file() and sha256_of(source) in digests
        for file in [source] if alone else members(source) if is_dicom(source) else ():
            if file.is_file() and (digest := sha256_of(file)) in digests:
                with opened(file) as header:
                    found[digest] = header.dataset
            if found.keys() == set(digests):
                break
    for frame, digest in zip(frames, digests, strict=True):
        if digest not in found:
            raise InputError(
                f"{source} does not hold the file that slice {frame.number} was read from; "
                "give the same DICOM file or folder as to `new`, unchanged"
            )
        if not all(found[digest].get(name) for name in ("StudyInstanceUID", "SOPInstanceUID")):
            raise InputError(f"{source} names no study to file with; export without --file-with")
    return [found[digest] for digest in digests]

"""The series in a file, a folder or a DICOMDIR, each in order along its normal."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
from pydicom import uid

from explorable.evidence.dicom.allowed import Facts, vetted
from explorable.evidence.dicom.facts import facts_of, normal, plane_of, spacing_of
from explorable.evidence.dicom.finding import MAX_FILES, files_under, is_dicom
from explorable.evidence.dicom.header import Attributes, Header, opened, quietly
from explorable_audit.errors import InputError
from explorable_audit.files import StrPath, reading, sha256_of

SAME_PLACE_MM = 0.01
MAX_FILE_FRAMES = 200_000
_SAME_DIRECTION = 1e-3
# Images that differ in any of these cannot be slices of one stack.
_STACK = (
    *("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "Rows", "Columns", "SamplesPerPixel"),
    *("BitsAllocated", "BitsStored", "PixelRepresentation", "PhotometricInterpretation"),
)
_IN_TIME = ("TemporalPositionIdentifier", "TemporalPositionIndex", "EchoNumbers", "InstanceNumber")
_IDENTITY = ("PatientName", "PatientID", "StudyDate", "SeriesDescription")


@dataclass(frozen=True)
class Slice:
    file: Path
    frame: int
    position: tuple[float, ...] | None
    depth: float
    """Millimetres along the normal."""
    turn: tuple[float, ...]
    """Orders the slices that share a depth, or have none."""


@dataclass
class Series:
    """One stack of images. A DICOM series with several planes or sizes gives one for each."""

    number: int
    patient: int
    study: int
    """The patient and the study are counted from 1 within the listing."""
    shape: tuple[int, int]
    facts: Facts = field(repr=False)
    identity: dict[str, str] = field(repr=False)
    """The patient, date and description, for the screen only. Never store them."""
    uid: str = field(repr=False)
    slices: list[Slice] = field(default_factory=list, repr=False)
    key: str = ""
    """What ``--series`` takes: its Series Number, with ``.1``, ``.2`` where that is shared."""

    def __len__(self) -> int:
        return len(self.slices)

    @property
    def modality(self) -> str:
        return str(self.facts.get("Modality", "OT"))

    @property
    def spacing_mm(self) -> tuple[float, float] | None:
        return spacing_of(self.facts)

    @property
    def plane(self) -> str | None:
        if not (orientation := self.facts.get("ImageOrientationPatient")):
            return None
        leaning = np.abs(normal(orientation))
        return (
            ("sagittal", "coronal", "axial")[leaning.argmax()] if leaning.max() > 0.8 else "oblique"
        )

    def __str__(self) -> str:
        parts = [
            " ".join(filter(None, (self.modality, self.plane, self.facts.get("BodyPartExamined")))),
            f"{len(self):,} slice{'s' * (len(self) > 1)} of {self.shape[1]}x{self.shape[0]}",
        ]
        if spacing := self.spacing_mm:
            parts.append(f"{spacing[1]:.3g} x {spacing[0]:.3g} mm")
        if thickness := self.facts.get("SliceThickness"):
            parts.append(f"{thickness:.3g} mm thick")
        if "LOCALIZER" in self.facts.get("ImageType", ()):
            parts.append("localizer")
        if self.facts.get("SyntheticData") == "YES":
            parts.append("synthetic")
        return f"{self.key}: {', '.join(parts)}"


@dataclass
class Listing:
    series: list[Series] = field(default_factory=list)
    others: Counter[str] = field(default_factory=Counter)
    """How many objects of each kind hold no image, such as reports and plans."""
    unreadable: dict[Path, str] = field(default_factory=dict, repr=False)
    """The cause for each file that should hold an image. Paths may name the patient."""

    def require_images(self) -> None:
        if not self.series:
            causes = [*self.others, *dict.fromkeys(self.unreadable.values())] or [
                "it has no DICOM files"
            ]
            raise InputError(f"it holds no DICOM image that can be read: {'; '.join(causes[:5])}")

    def choose(self, series: str | int | None = None) -> Series:
        """By key or Series Instance UID. None will do where there is only one."""
        self.require_images()
        asked = str(series).strip()
        found = [each for each in self.series if series is None or asked in (each.key, each.uid)]
        if len(found) == 1:
            return found[0]
        cause = f"it holds {len(found)} series" if found else f"it has no series {asked}"
        shown = found or self.series
        if (patients := len({each.patient for each in found})) > 1:
            cause += f" of {patients} patients"
        more = "; `explorable series` lists the rest" * (len(shown) > 8)
        raise InputError(
            f"{cause}; choose with --series from {'; '.join(map(str, shown[:8]))}{more}"
        )


def list_series(path: StrPath) -> Listing:
    """Read the headers in a file, a folder or a DICOMDIR. No pixels are decoded."""
    path, sorter = Path(path), _Sorter()
    with reading(path):
        if not path.is_dir() and not is_dicom(path):
            raise InputError("it is not a DICOM file or folder")
        files = members(path)
    for file in files:
        try:
            if is_dicom(file):
                with opened(file) as header, quietly():
                    sorter.add(file, header, alone=file == path)
        except Exception as error:  # One damaged file must not hide the rest of a folder.
            if file == path:
                damaged = InputError("its header is cut short or damaged")
                raise error if isinstance(error, InputError | OSError) else damaged from None
            cause = "it is missing" if not file.exists() else "it is damaged"
            sorter.listing.unreadable[file] = str(error) if isinstance(error, InputError) else cause
    return sorter.finish()


def members(path: Path) -> list[Path]:
    """The files that ``path`` stands for."""
    if path.is_dir():
        return _limited(path)
    with opened(path) as header, quietly():
        if header.kind != uid.MediaStorageDirectoryStorage:
            return [path]
        records = header.dataset.get("DirectoryRecordSequence") or []
        names = ["/".join(Attributes(r, 0).values("ReferencedFileID")) for r in records]
    # Discs are often mounted in lower case. Looking names up also keeps them within the folder.
    present = {f.relative_to(path.parent).as_posix().upper(): f for f in _limited(path.parent)}
    return [
        present.get(name.upper(), path / f"missing {place}")
        for place, name in enumerate(dict.fromkeys(filter(None, names)))
    ]


def _limited(folder: Path) -> list[Path]:
    if len(files := list(islice(files_under(folder), MAX_FILES + 1))) > MAX_FILES:
        raise InputError(f"it holds over {MAX_FILES:,} files; name the folder of one study")
    return files


class _Sorter:
    def __init__(self) -> None:
        self.listing = Listing()
        self._stacks: dict[tuple[str, ...], list[Series]] = defaultdict(list)
        self._patients: dict[str, int] = {}
        self._studies: dict[tuple[str, ...], int] = {}
        self._seen: dict[tuple[object, ...], dict[str, Path]] = defaultdict(dict)

    def add(self, file: Path, header: Header, *, alone: bool) -> None:
        if header.other_object and not alone:
            if header.kind != uid.MediaStorageDirectoryStorage:
                self.listing.others[header.other_object] += 1
            return
        header.require_image()
        if header.frames > MAX_FILE_FRAMES:
            raise InputError(f"it has over {MAX_FILE_FRAMES:,} frames")
        if self._is_copy(file, header):
            return
        image = Attributes(header.dataset, 0)
        alike = tuple(image.text(keyword) for keyword in _STACK)
        for frame in range(header.frames):
            attributes = Attributes(header.dataset, frame)
            plane = plane_of(header, attributes)
            spacing = vetted({"PixelSpacing": attributes.values("PixelSpacing")})
            stack = (*alike, *(f"{side:.4g}" for side in spacing.get("PixelSpacing", ())))
            orientation, position = (
                plane.get("ImageOrientationPatient"),
                plane.get("ImagePositionPatient"),
            )
            series = next((s for s in self._stacks[stack] if _parallel(s, orientation)), None)
            if series is None:
                series = self._start(header, attributes, stack)
            depth = (
                float(normal(series.facts["ImageOrientationPatient"]) @ position) if position else 0
            )
            turn = tuple(attributes.number(keyword) for keyword in _IN_TIME)
            series.slices.append(Slice(file, frame, position and tuple(position), depth, turn))

    def finish(self) -> Listing:
        self.listing.series.sort(key=lambda series: (series.patient, series.study, series.number))
        totals, counted = Counter(series.number for series in self.listing.series), Counter[int]()
        for series in self.listing.series:
            counted[series.number] += 1
            series.key = f"{series.number}" + f".{counted[series.number]}" * (
                totals[series.number] > 1
            )
            series.slices = _in_order(series.slices)
        return self.listing

    def _is_copy(self, file: Path, header: Header) -> bool:
        """A UID alone cannot tell, since careless programs give one to many images."""
        alike = self._seen[str(header.dataset.get("SOPInstanceUID")), file.stat().st_size]
        if not alike:
            alike[""] = file
            return False
        if first := alike.pop("", None):
            alike[sha256_of(first)] = first
        return alike.setdefault(sha256_of(file), file) != file

    def _start(self, header: Header, attributes: Attributes, stack: tuple[str, ...]) -> Series:
        series = Series(
            number=int(attributes.number("SeriesNumber")),
            patient=self._patients.setdefault(stack[0], len(self._patients) + 1),
            study=self._studies.setdefault(stack[:2], len(self._studies) + 1),
            shape=(header.dataset.Rows, header.dataset.Columns),
            facts=facts_of(header, attributes),
            identity={keyword: attributes.text(keyword) for keyword in _IDENTITY},
            uid=attributes.text("SeriesInstanceUID"),
        )
        self._stacks[stack].append(series)
        self.listing.series.append(series)
        return series


def _parallel(series: Series, orientation: list[float] | None) -> bool:
    own = series.facts.get("ImageOrientationPatient")
    if not own or not orientation:
        return own == orientation
    return math.dist(own, orientation) < _SAME_DIRECTION


def _in_order(slices: list[Slice]) -> list[Slice]:
    """Along the normal. Where places repeat, as with echoes or phases, one pass after another."""
    steps = np.diff([each.depth for each in slices])
    if len({each.file for each in slices}) == 1 and (steps < -SAME_PLACE_MM).all():
        return slices  # A file that runs against its normal keeps the numbers of its own frames.
    passes: dict[int, list[Slice]] = defaultdict(list)
    for place in _places(sorted(slices, key=lambda each: each.depth)):
        for number, each in enumerate(
            sorted(place, key=lambda each: (each.turn, each.file, each.frame))
        ):
            passes[number].append(each)
    return [each for members in passes.values() for each in members]


def _places(slices: list[Slice]) -> Iterator[list[Slice]]:
    place: list[Slice] = []
    for each in slices:
        if place and each.depth - place[0].depth > SAME_PLACE_MM:
            yield place
            place = []
        place.append(each)
    yield place

"""Evidence that is not in a session yet, so that its frames and its crop can be picked by eye."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from explorable import InputError
from explorable.display import display_of
from explorable.evidence import Evidence, Footage, is_dicom, open_footage, read_stack
from explorable.evidence.source import decoding
from explorable_audit.evidence import Display
from explorable_audit.wording import visible
from explorable_napari.sheets import Sheet

_TRIED = 50
"""How many damaged frames at the start are passed over."""
_HDF5 = b"\x89HDF"


def is_session(path: Path) -> bool:
    if path.suffix.lower() == ".xsr":
        return True
    try:
        with path.open("rb") as file:
            return file.read(len(_HDF5)) == _HDF5
    except OSError:
        return False


@dataclass(frozen=True)
class Look:
    """One frame or slice, and what else there is to choose from."""

    path: Path
    sheet: Sheet
    place: int
    count: int
    noun: str
    summary: str
    warnings: tuple[str, ...]
    series: tuple[tuple[str, str], ...]
    """Words and a key for each series of a DICOM folder."""
    key: str | None
    fields: bool | None
    """Whether a clip's fields are taken as frames. Anything else has none."""


class Source:
    def __init__(self, path: Path, series: str | None = None, fields: bool | None = None) -> None:
        self._path = path
        self._footage: Footage | None = None
        with decoding(path):
            if is_dicom(path):
                from explorable.evidence import dicom

                listing = dicom.list_series(path)
                listing.require_images()
                self._listed = listing.series
                self._series = listing.choose(series) if series else max(listing.series, key=len)
                self.count, self.noun = len(self._series), "slice"
                return
        self._footage = open_footage(path, fields=fields)
        self.count, self.noun = self._footage.count, "field" if self._footage.fields else "frame"

    def evidence(self, place: int) -> Evidence:
        if self._footage:
            return self._footage.frame(place)
        from explorable.evidence import dicom

        with decoding(self._path):
            return dicom.read_slice(self._series, place)

    def first(self) -> Look:
        """The middle slice of a series, or the first frame that can be read."""
        start = 0 if self._footage else self.count // 2
        *early, last = range(start, min(start + _TRIED, self.count))
        for place in early:
            try:
                return self.look(place)
            except InputError:
                continue
        return self.look(last)

    def look(self, place: int) -> Look:
        evidence, many = self.evidence(place), self.count > 1
        time = evidence.facts.get("time")
        when = f", {time:.2f} s" if isinstance(time, float) else ""
        caption = f"Evidence, {self.noun} {place}{when}" if many else "Evidence"
        height, width = evidence.pixels.shape[:2]
        amount = f"{self.count:,} {self.noun}s of " * many
        listed = () if self._footage else self._listed
        several = len({each.patient for each in listed}) > 1
        return Look(
            path=self._path,
            sheet=Sheet(evidence.pixels, display_of(evidence), caption=caption),
            place=place,
            count=self.count,
            noun=self.noun,
            summary=visible(f"{amount}{width}x{height} pixels; {evidence.format}"),
            warnings=tuple(map(visible, evidence.warnings)),
            series=tuple((f"Patient {s.patient}, " * several + str(s), s.key) for s in listed),
            key=None if self._footage else self._series.key,
            fields=self._footage.fields if self._footage and many else None,
        )

    def close(self) -> None:
        if self._footage:
            self._footage.close()


def try_camera(look: Look, options: dict[str, Any]) -> tuple[bool, str]:
    """Whether the camera in a session's options fits the picture on screen, and what it comes to."""
    from explorable.camera.choosing import assess

    picking = {name: options[name] for name in ("crop", "series", "fields")}
    evidence = read_stack(look.path, frames=look.place, **picking).frames[0]
    found = assess(options["kernel"], options["scale"], evidence, tolerance=options["tolerance"])
    lines = [found.camera.description, found.camera.basis, *found.camera.remarks]
    return found.fits, "\n".join(filter(None, lines))


def damaged(before: Look, place: int) -> Look:
    """A blank in the place of a frame that cannot be read, so that no other passes for it."""
    blank = np.zeros(before.sheet.pixels.shape, np.uint8)
    display = Display.model_validate(dict(before.sheet.display) | {"window": (0, 255)})
    caption = f"{before.noun.capitalize()} {place} cannot be read"
    return replace(before, place=place, sheet=Sheet(blank, display, caption=caption))

"""DICOM slices as evidence."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from explorable.display import padding
from explorable.evidence.decoded import Evidence
from explorable.evidence.dicom import pixels as stored
from explorable.evidence.dicom.allowed import Facts
from explorable.evidence.dicom.facts import (
    display_of,
    facts_of,
    may_hold_text,
    normal,
    spacing_of,
)
from explorable.evidence.dicom.header import Attributes, Header, opened, quietly
from explorable.evidence.dicom.series import SAME_PLACE_MM, Listing, Series, list_series
from explorable.evidence.dicom.tables import TABLE, Table
from explorable_audit.arrays import Pixels
from explorable_audit.errors import InputError
from explorable_audit.files import reading, sha256_of

WHOLE_SLICES = 32
WHOLE_PIXELS = WHOLE_SLICES * 512 * 512
"""A series within both limits opens whole. Each slice costs a first variant."""
BURNED_IN = (
    "Text that names the patient may be burned into the pixels, where it cannot be removed. "
    "Look before you share the session, a report or an export, and use --crop to leave it out."
)
_MEASURES = {
    "RescaleSlope": "rescale slope",
    "RescaleIntercept": "rescale intercept",
    TABLE: "modality look-up table",
    "PixelSpacing": "pixel spacing",
    "ImagePositionPatient": "position",
}


def read_slices(
    path: Path, wanted: list[int] | None, series: str | int | None
) -> Iterator[Evidence]:
    """The slices ``wanted``, uncropped. The first speaks for the whole source."""
    listing = list_series(path)
    chosen = listing.choose(series)
    numbers = _numbers(chosen, wanted)
    digests = {file: sha256_of(file) for file in {each.file for each in chosen.slices}}
    for each in _read(chosen, numbers):
        if each.frame == numbers[0]:
            _speak_for_all(each, listing, chosen, numbers, digests)
        if path not in digests:
            each.file_sha256 = digests[chosen.slices[each.frame].file]
        yield each


def _speak_for_all(
    first: Evidence, listing: Listing, series: Series, numbers: list[int], digests: dict[Path, str]
) -> None:
    """The other slices' headers are read here, so that their pixels need not all be held."""
    first.size = sum(file.stat().st_size for file in digests)
    if len(digests) == 1:
        (first.sha256,) = digests.values()
    else:
        listed = "".join(f"{digest}\n" for digest in sorted(digests.values()))
        first.sha256 = hashlib.sha256(listed.encode()).hexdigest()
        first.name = f"a DICOM series of {len(digests):,} files (names withheld)"
    formats, warnings = [first.format], first.warnings
    for header, frames in _files(series, numbers[1:]):
        with quietly():
            formats.append(_format(header))
            for frame in frames.values():
                attributes = Attributes(header.dataset, frame)
                warnings += _about_the_slice(attributes, facts_of(header, attributes))
    first.format = " and ".join(dict.fromkeys(formats))
    first.warnings = [*dict.fromkeys(warnings), *_about_the_stack(listing, series, numbers)]


def read_slice(series: Series, number: int) -> Evidence:
    """One slice to look at. It reads no other file, and carries no hash."""
    (evidence,) = _read(series, _numbers(series, [number]))
    return evidence


def _numbers(series: Series, wanted: list[int] | None) -> list[int]:
    count = len(series)
    too_much = count > WHOLE_SLICES or count * series.shape[0] * series.shape[1] > WHOLE_PIXELS
    if wanted is None and count > 1 and too_much:
        raise InputError(
            f"it has {count:,} frames or slices, too much to open unasked; choose with --frames, "
            f"such as {count // 2} or 0-{count - 1}"
        )
    if beyond := [number for number in wanted or () if not 0 <= number < count]:
        raise InputError(f"frame {beyond[0]} is not among its frames or slices, 0 to {count - 1}")
    return wanted or list(range(count))


def _files(series: Series, numbers: Sequence[int]) -> Iterator[tuple[Header, dict[int, int]]]:
    """Each open file, with its frame for each slice that it holds."""
    for file, group in groupby(numbers, lambda number: series.slices[number].file):
        with reading(file), opened(file) as header:
            yield header, {number: series.slices[number].frame for number in group}


def _read(series: Series, numbers: Sequence[int]) -> Iterator[Evidence]:
    for header, frames in _files(series, numbers):
        decoded = stored.decode(header, list(frames.values()))
        for number, frame in frames.items():
            try:
                with quietly():
                    pixels = np.atleast_3d(next(decoded))
                    evidence = _evidence(header, Attributes(header.dataset, frame), pixels, number)
            except MemoryError:
                raise
            except Exception as error:  # Each codec has errors of its own for a damaged file.
                cause = str(error).strip().rpartition("\n")[2].strip() or type(error).__name__
                if not isinstance(error, InputError):
                    cause = f"its pixels are cut short or damaged ({cause})"
                raise InputError(f"in slice {number}, " * (len(series) > 1) + cause) from error
            yield evidence


def _format(header: Header) -> str:
    return f"DICOM, {stored.syntax_name(header.syntax)}"


def _evidence(header: Header, attributes: Attributes, pixels: Pixels, number: int) -> Evidence:
    facts, colours = facts_of(header, attributes), attributes.text("PhotometricInterpretation")
    evidence = Evidence(
        pixels,
        _format(header),
        stored.decoder_versions(header.syntax),
        lossy=stored.is_lossy(header),
        modality=facts.get("Modality", "OT"),
        frame=number,
        name="a DICOM image (file name withheld)",
        full_shape=(pixels.shape[0], pixels.shape[1]),
        facts=facts,
    )
    if colours != "PALETTE COLOR" and pixels.dtype.kind != "f":
        evidence.bits = min(int(attributes.number("BitsStored")), 8 * pixels.itemsize) or None
    if colours in stored.CONVERTED:
        evidence.notes.append(f"converted from {colours} to RGB")
    if pixels.shape[2] == 1:
        evidence.display = display_of(attributes, facts)
    if spacing := spacing_of(facts):
        evidence.display["spacing_mm"] = spacing
    if sides := spacing or facts.get("PixelAspectRatio"):
        evidence.display["pixel_aspect"] = sides[1] / sides[0]
    padded = padding(pixels, facts)
    if padded.any() and not padded.all():
        low, high = pixels[~padded].min().item(), pixels[~padded].max().item()
        evidence.display.setdefault("window", (low, max(high, low + 1)))
    evidence.warnings = list(_about_the_slice(attributes, facts))
    if padded.any():
        evidence.warnings.append(
            "Part of the frame is padding, which was not measured. Detail at its edge means nothing."
        )
    return evidence


def _about_the_slice(attributes: Attributes, facts: Facts) -> Iterator[str]:
    if may_hold_text(facts):
        yield BURNED_IN
    if facts.get("SyntheticData") == "YES":
        yield "The source is marked as synthetic data. It is not an acquisition."
    if (table := Table.of(facts)) and not table.rescale():
        yield (
            "The source's modality look-up table is curved. Lesions, measurements and DICOM "
            "exports go through it; the display and the other tools use stored values."
        )
    if spacing_of(facts) and facts.get("PixelSpacing") in (None, facts.get("ImagerPixelSpacing")):
        yield "Millimetres are measured on the detector or film, where anatomy is magnified."
    for keyword, words in _MEASURES.items():
        if attributes.values(keyword) and keyword not in facts:
            yield f"The source's {words} is malformed or incomplete, and is not used."


def _about_the_stack(listing: Listing, series: Series, numbers: list[int]) -> Iterator[str]:
    if count := len(listing.unreadable):
        yield f"{count:,} of the source's files could not be read, so slices may be missing."
    slices = [series.slices[number] for number in range(min(numbers), max(numbers) + 1)]
    if len(slices) < 2 or not slices[0].position:
        return
    depths = np.array([each.depth for each in slices])
    gaps = np.diff(np.sort(depths))
    if gaps.min() <= SAME_PLACE_MM:
        yield "Some slices share a position: they are different echoes, phases or acquisitions."
        return
    if gaps.max() > 1.1 * gaps.min():
        yield f"The slices are {gaps.min():.3g} to {gaps.max():.3g} mm apart; some may be missing."
    path = np.subtract(slices[-1].position or 0, slices[0].position)
    across = np.linalg.norm(np.cross(path, normal(series.facts["ImageOrientationPatient"])))
    if (tilt := np.degrees(np.arctan2(across, abs(depths[-1] - depths[0])))) > 0.5:
        yield (
            f"The stack is sheared by {tilt:.1f} degrees, as by a tilted gantry. "
            "Each slice keeps its own position."
        )

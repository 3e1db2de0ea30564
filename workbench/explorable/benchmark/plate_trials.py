"""Real plates made coarse, and what the test of a text says of them."""

import io
import shutil
import subprocess
import tempfile
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from string import digits

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from explorable.camera import Camera
from explorable.session import Session
from explorable.verdicts.patterns.labels import Label, read_labels
from explorable.verdicts.patterns.learning import Sample, learn
from explorable.verdicts.patterns.observed import Observed, corners
from explorable.verdicts.patterns.pattern import Pattern, bare
from explorable.verdicts.patterns.reading import Reading
from explorable.verdicts.patterns.search import Search
from explorable.verdicts.patterns.typeface import STANDARD, Typeface
from explorable.verdicts.patterns.views import observe, view_of, views_in
from explorable_audit.findings import Verdict

LEVEL = 0.01
_FOLDS = 2
_ENLARGED = 200
_LIMITS = 0, 255
_CAMERA = Camera.bicubic(4)
_MISLABELLED = {"FZB9581": "FBZ9581"}
"""The photograph plainly shows the second. It is one of the development plates."""

Rectangle = tuple[float, float, float, float]
Photo = NDArray[np.uint8]


@dataclass(frozen=True)
class Condition:
    """How the evidence is made. The test is always told of a bicubic camera."""

    quality: int = 85
    blur: float = 0
    """The sigma of a Gaussian that takes the place of the bicubic kernel, in evidence pixels."""
    motion: float = 0
    """The length of a streak at a random angle, in evidence pixels."""
    frames: int = 1
    noise: float = 2


@dataclass(frozen=True)
class Trial:
    plate: str
    first: bool
    """Whether the truth was ranked first, before any candidate was named."""
    unnamed: Verdict
    """On the truth, before any candidate was named."""
    truth: Verdict
    near: Verdict | None
    """On a rival that differs in one digit."""
    unrelated: Verdict
    seconds: float


@cache
def plates(data: Path, region: str) -> list[Label]:
    """Those at even places are scored. Constants were chosen on the others alone."""
    labels = (each for each in read_labels(data / "plates/labels.csv") if each.region == region)
    return [replace(each, text=_MISLABELLED.get(each.text, each.text)) for each in labels]


def pattern_of(label: Label) -> Pattern:
    kinds = "".join("9" if character.isdigit() else "A" for character in label.text)
    return Pattern.parse("AAA-9999" if label.region == "br" else kinds)


def typeface_without(data: Path, label: Label) -> Typeface:
    """Learned from three quarters of the region's plates, among which ``label``'s text is not."""
    return _learned(data, label.region, plates(data, label.region).index(label) % (2 * _FOLDS))


@cache
def _learned(data: Path, region: str, fold: int) -> Typeface:
    held = {each.text for each in plates(data, region)[fold :: 2 * _FOLDS]}
    return learn([_sample(each) for each in plates(data, region) if each.text not in held])[0]


@cache
def _sample(label: Label) -> Sample:
    return Sample.find(label.observed(), label.text, pattern_of(label).gaps)


def random_for(label: Label, width: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(label.file.name.encode()), width])


def degraded(
    label: Label, width: int, condition: Condition, random: np.random.Generator
) -> tuple[list[Photo], Rectangle]:
    """Frames in which the plate is ``width`` pixels wide, and its box, off by up to a pixel."""
    source = np.asarray(Image.open(label.file).convert("RGB"), np.float32)
    zoom, clip = width / label.box[2], condition.frames > 1
    size = np.round(np.multiply(source.shape[1::-1], zoom)).astype(int)
    size -= clip * (size % 2)
    if condition.motion:
        angle = random.uniform(0, np.pi)
        streak = np.outer(np.linspace(-0.5, 0.5, 15), (np.sin(angle), np.cos(angle), 0))
        steps = streak * condition.motion / zoom
        source = np.mean([ndimage.shift(source, s, order=1, mode="nearest") for s in steps], 0)
    if condition.blur:
        source = ndimage.gaussian_filter(source, (*[condition.blur / zoom] * 2, 0))
    margin = round(8 / zoom)
    padded = np.pad(source, ((margin, margin), (margin, margin), (0, 0)), "symmetric")
    page = Image.fromarray(padded.round().astype(np.uint8))
    how = Image.Resampling.NEAREST if condition.blur else Image.Resampling.BICUBIC
    drift, frames = random.uniform(-1, 1, 2) * (0.35, 0.2) / zoom, []
    for frame in range(condition.frames):
        corner = margin + frame * drift
        small = page.resize(tuple(size), how, (*corner, *(corner + size / zoom)))
        noisy = np.asarray(small) + random.normal(0, condition.noise, (*size[::-1], 3))
        frames.append(noisy.round().clip(*_LIMITS).astype(np.uint8))
    x, y, w, h = np.multiply(label.box, zoom) + random.uniform(-1, 1, 4)
    return frames if clip else [as_jpeg(frames[0], condition.quality)], (x, y, w, h)


def as_jpeg(pixels: Photo, quality: int) -> Photo:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def observed_in(frames: Sequence[Photo], box: Rectangle) -> Observed:
    """Several frames go through H.264 at CRF 23 and a session, which tracks them."""
    quad = corners(box)
    if len(frames) == 1:
        return observe([view_of(frames[0], quad)], quad, _CAMERA, _LIMITS)
    from explorable.footage.encoding import write_clip

    with tempfile.TemporaryDirectory() as folder:
        clip, path = Path(folder, "clip.mp4"), Path(folder, "case.xsr")
        write_clip(clip, frames, crf=23)
        with Session.create(
            clip, path, scale=2, model="none", frames=f"0-{len(frames) - 1}"
        ) as case:
            return observe(views_in(case.store, 0, quad), quad, _CAMERA, _LIMITS)


def rivals_to(text: str, pattern: Pattern, random: np.random.Generator) -> tuple[str | None, str]:
    """A text that differs in one digit, if it has one, and a random text of the pattern."""
    near = None
    if places := [place for place, character in enumerate(text) if character in digits]:
        at = random.choice(places)
        near = text[:at] + random.choice(list(digits.replace(text[at], ""))) + text[at + 1 :]
    return near, "".join(random.choice(list(slot)) for slot in pattern.slots)


def trial(label: Label, width: int, condition: Condition, typeface: Typeface) -> Trial:
    random = random_for(label, width)
    observed = observed_in(*degraded(label, width, condition, random))
    return judged(observed, pattern_of(label), typeface, label.text, random)


def judged(
    observed: Observed, pattern: Pattern, typeface: Typeface, text: str, random: np.random.Generator
) -> Trial:
    near, unrelated = rivals_to(text, pattern, random)
    began = time.process_time()
    search = Search(observed, pattern, typeface)
    reading = Reading(search, LEVEL)
    first, unnamed = reading.rivals.leading(1) == [text], reading.verdict(text)
    seconds = time.process_time() - began
    search.include(list(filter(None, (text, near, unrelated))))
    if len(search.fits) > len(reading.fits):
        reading = Reading(search, LEVEL)
    on_near = reading.verdict(near) if near else None
    return Trial(
        text, first, unnamed, reading.verdict(text), on_near, reading.verdict(unrelated), seconds
    )


def tesseract(cases: Sequence[tuple[list[Photo], Rectangle]]) -> list[str] | None:
    """What it reads in each box after bicubic enlargement. None if it is not installed."""
    if not shutil.which("tesseract"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.png") for number in range(len(cases))]
        for file, ((frame, *_), (x, y, width, height)) in zip(files, cases, strict=True):
            size, corners = (
                (_ENLARGED, round(_ENLARGED * height / width)),
                (x, y, x + width, y + height),
            )
            image = Image.fromarray(frame).convert("L")
            image.transform(size, Image.Transform.EXTENT, corners, Image.Resampling.BICUBIC).save(
                file
            )
        Path(folder, "list.txt").write_text("\n".join(map(str, files)))
        command = [
            "tesseract",
            "list.txt",
            "-",
            "--psm",
            "7",
            "-c",
            f"tessedit_char_whitelist={STANDARD}",
        ]
        pages = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, check=True
        ).stdout
    return [bare(page) for page in pages.split("\f")]

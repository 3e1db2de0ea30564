"""Evidence to practise on. It is generated here, or comes with pydicom."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from explorable.typefaces import render_text
from explorable_audit.errors import InputError
from explorable_audit.files import writing
from explorable_napari import recent

PLATE = "KXR 4729"
PLATE_BOX = (64, 58, 32, 8)
"""X, Y, W, H of the plate in the clip's first frame."""
FRAMES = 12
_WIDTH, _HEIGHT, _ZOOM = 160, 96, 8
_DRIFT = 3, 1
"""How far the car moves from frame to frame, in eighths of a pixel."""
_NOISE = 8


def _car() -> Image.Image:
    """Its back, `_ZOOM` times finer than the clip."""
    scene = Image.new("RGB", (_WIDTH * _ZOOM, _HEIGHT * _ZOOM), (92, 95, 100))
    pen = ImageDraw.Draw(scene)

    def block(box: tuple[float, ...], radius: float, colour: tuple[int, int, int]) -> None:
        x, y, width, height = (_ZOOM * n for n in box)
        pen.rounded_rectangle((x, y, x + width, y + height), round(_ZOOM * radius), colour)

    for left in (20, 122):
        block((left, 70, 18, 22), 3, (18, 18, 20))
    block((28, 5, 104, 42), 12, (38, 62, 98))
    block((35, 10, 90, 22), 7, (22, 28, 36))
    block((14, 35, 132, 46), 8, (44, 72, 112))
    block((14, 72, 132, 10), 4, (30, 32, 36))
    block((44, 52, 72, 1), 0, (24, 42, 70))
    for left in (16, 118):
        block((left, 42, 26, 10), 3, (168, 36, 34))
    block(PLATE_BOX, 1, (226, 226, 218))
    x, y, width, height = (_ZOOM * n for n in PLATE_BOX)
    ink = Image.fromarray(render_text(PLATE, "din")).resize(
        (width - 2 * _ZOOM, height - _ZOOM), Image.Resampling.LANCZOS
    )
    scene.paste((24, 24, 30), (x + _ZOOM, y + _ZOOM // 2), ink)
    return scene


def write_plate_clip(path: Path) -> Path:
    """A car that drifts through `FRAMES` noisy frames of H.264."""
    try:
        from explorable.footage.encoding import write_clip
    except ImportError:
        raise InputError("the sample clip needs PyAV: pip install 'explorable[video]'") from None
    car, noise, frames = np.asarray(_car()), np.random.default_rng(0), []
    for number in range(FRAMES):
        moved = Image.fromarray(np.roll(car, np.multiply(_DRIFT, number), (1, 0)))
        small = np.asarray(moved.resize((_WIDTH, _HEIGHT), Image.Resampling.BICUBIC))
        frames.append(noise.normal(small, _NOISE).round().clip(0, 255).astype(np.uint8))
    return write_clip(path, frames)


def clip() -> Path:
    path = recent.folder() / "sample-plate.mp4"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with writing(path) as partial:
            write_plate_clip(partial.with_suffix(".mp4")).replace(partial)
    return path


def ct() -> Path:
    from pydicom.data import get_testdata_file

    return Path(str(get_testdata_file("CT_small.dcm", download=False)))

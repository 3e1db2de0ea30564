"""Evidence to practise on. It is drawn here, or comes with pydicom."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from explorable.camera import Camera
from explorable.typefaces import render_text
from explorable_audit.arrays import Pixels, TiledArray
from explorable_audit.box import Box
from explorable_audit.consistency import downsample
from explorable_audit.errors import InputError

TRUE_TEXT, RIVALS = "KXR 4729", ("KXR 4129", "BDM 8053")
TEXT_REGION, PLATE_BOX = (6, 10, 20, 4.5), (5.25, 9.25, 21.5, 6)
"""X, Y, W, H of the text and of the plate in the still."""
SCALE = 8
CLIP_BOX = (64, 58, 32, 8)
"""The plate in the clip's first frame."""
FRAMES = 12
_WIDTH, _HEIGHT, _ZOOM = 160, 96, 8
_DRIFT = 3, 1
"""How far the car moves from frame to frame, in eighths of a pixel."""
_NOISE = 8


def plate_scene() -> Pixels:
    """The back of a car, 256x176, with `TRUE_TEXT` in `TEXT_REGION`."""
    scene = Image.new("RGB", (512, 352), (44, 72, 112))
    pen = ImageDraw.Draw(scene)
    pen.rectangle((0, 280, 512, 352), (30, 32, 36))
    pen.rectangle((0, 96, 512, 103), (24, 42, 70))
    for left in (-30, 420):
        pen.rounded_rectangle((left, 20, left + 122, 80), 16, (168, 36, 34), (20, 20, 24), 3)
    pen.rounded_rectangle((84, 148, 428, 244), 9, (226, 226, 218), (18, 18, 22), 4)
    x, y, width, height = (round(2 * SCALE * n) for n in TEXT_REGION)
    ink = Image.fromarray(render_text(TRUE_TEXT, "din")).resize(
        (width, height), Image.Resampling.LANCZOS
    )
    scene.paste((24, 24, 30), (x, y), ink)
    return np.asarray(scene.reduce(2))


def plate_evidence() -> Pixels:
    """That scene through a bicubic camera, with noise of 2 levels."""
    scene = plate_scene()
    box = Box.of(scene.shape).coarser(SCALE)
    small = downsample(TiledArray.of(scene), Camera.bicubic(SCALE), box).transpose(1, 2, 0)
    noisy: Pixels = small + np.random.default_rng(0).normal(0, 2, small.shape)
    return noisy.round().clip(0, 255).astype(np.uint8)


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
    block(CLIP_BOX, 1, (226, 226, 218))
    x, y, width, height = (_ZOOM * n for n in CLIP_BOX)
    ink = Image.fromarray(render_text(TRUE_TEXT, "din")).resize(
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


def ct_slice() -> Path:
    from pydicom.data import get_testdata_file

    return Path(str(get_testdata_file("CT_small.dcm", download=False)))


def write_ct_series(folder: Path) -> Path:
    """That slice at three places along its normal, each time with a little more noise."""
    import pydicom

    folder.mkdir()
    dataset, random = pydicom.dcmread(ct_slice()), np.random.default_rng(0)
    pixels, (x, y, z) = dataset.pixel_array, dataset.ImagePositionPatient
    for number in range(3):
        dataset.PixelData = random.normal(pixels, 3).round().astype(pixels.dtype).tobytes()
        dataset.ImagePositionPatient = [x, y, round(z + number * dataset.SliceThickness, 4)]
        dataset.InstanceNumber = number + 1
        dataset.SOPInstanceUID = pydicom.uid.generate_uid(entropy_srcs=[str(number)])
        dataset.save_as(folder / f"{number}.dcm", enforce_file_format=True)
    return folder


def write_samples(folder: Path) -> None:
    """The files that the manual's examples use. The clip needs PyAV."""
    Image.fromarray(plate_evidence()).save(folder / "plate.png")
    (folder / "ct.dcm").write_bytes(ct_slice().read_bytes())
    write_ct_series(folder / "ct-series")
    with suppress(InputError):
        write_plate_clip(folder / "plate.mp4")

"""Simulated footage, whose scene and motion are known."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from explorable.benchmark.bench import reduce
from explorable.camera import Camera
from explorable.evidence.writing import encode_png
from explorable.footage import warps
from explorable.footage.warps import Warp
from explorable_audit.arrays import Pixels
from explorable_audit.box import Box

FRAMES = 12


def drift(random: np.random.Generator, shape: tuple[int, int], tilt: float) -> list[Warp]:
    """Warps from the first frame to each: shifts of up to 2 pixels, and a growing perspective."""
    to_unit = warps.zoom(2 / max(shape)) @ warps.shift(-shape[1] / 2, -shape[0] / 2)
    change = random.uniform(-tilt, tilt, (3, 3)) * [[1, 1, 0], [1, 1, 0], [0.5, 0.5, 0]]
    return [warps.shift(0, 0)] + [
        warps.shift(*random.uniform(-2, 2, 2))
        @ np.linalg.solve(to_unit, (np.eye(3) + change * n / (FRAMES - 1)) @ to_unit)
        for n in range(1, FRAMES)
    ]


def film(
    scene: Pixels, motion: list[Warp], camera: Camera, noise: float, random: np.random.Generator
) -> list[Pixels]:
    """The frames that ``camera`` records as ``scene`` moves. The noise is in brightness."""
    box, fine, frames = Box.of(scene.shape), warps.zoom(camera.scale), []
    for warp in motion:
        back = fine @ np.linalg.inv(fine @ warp)
        x, y = warps.moved(back, warps.centres(box)).reshape(2, *box.shape) - 0.5
        planes = [
            ndimage.map_coordinates(plane, (y, x), float, mode="reflect")
            for plane in scene.transpose(2, 0, 1)
        ]
        small = reduce((np.dstack(planes) * 257).clip(0, 65535).round().astype(np.uint16), camera)
        noisy = small / 257 + random.normal(0, noise, (*small.shape[:2], 1))
        frames.append(noisy.round().clip(0, 255).astype(np.uint8))
    return frames


def saved(frames: list[Pixels], folder: Path, crf: int | None) -> Path:
    """``frames`` in a new folder: as H.264 at ``crf``, or without it as stills."""
    folder.mkdir()
    if crf is not None:
        from explorable.footage.encoding import write_clip

        return write_clip(folder / "clip.mp4", frames, crf=crf)
    for number, frame in enumerate(frames):
        (folder / f"{number}.png").write_bytes(encode_png(frame))
    return folder

"""Does someone else's enlargement agree with the original? No session is needed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from explorable.camera.choosing import declared_camera
from explorable.camera.kernels import SCALES
from explorable.display import blocks, heat
from explorable.evidence import read_evidence
from explorable.evidence.decoded import in_depth_of
from explorable.evidence.writing import SUFFIXES, write_image
from explorable_audit.arrays import Pixels, TiledArray
from explorable_audit.box import Box
from explorable_audit.camera import MAX_KSPACE_SIDE
from explorable_audit.consistency import Checker
from explorable_audit.errors import InputError
from explorable_audit.files import StrPath, writing
from explorable_audit.frozen import Frozen
from explorable_audit.records import Consistency

COMMON_KERNELS = (
    "bicubic",
    "box",
    "bilinear",
    "lanczos",
    *(f"gaussian:0.{n}" for n in range(3, 9)),
)


class Agreement(Frozen):
    kernel: str
    consistency: Consistency
    rms: float
    """In grey levels."""


@dataclass(frozen=True)
class Check:
    scale: int
    kernels: list[Agreement]
    """The closest first."""
    residual: Pixels
    """The enlargement through the closest kernel, minus the evidence, in grey levels."""
    worst_at: tuple[int, int]
    """x and y of the evidence pixel that is furthest off."""

    @property
    def consistent(self) -> bool:
        return self.kernels[0].consistency.holds

    def lines(self) -> list[str]:
        """The verdict, then each kernel that was tried."""
        best, (x, y) = self.kernels[0], self.worst_at
        worst = f"{best.consistency.worst:.1f} levels, at x={x}, y={y} of the evidence"
        return [
            f"At x{self.scale}, the closest kernel is {best.kernel}. "
            f"Under it the image is {best.consistency}.",
            "Agreement does not make its detail true: many other images agree as well."
            if self.consistent
            else f"The largest error is {worst}.",
            *(
                f"  {a.kernel:<13} RMS {a.rms:7.2f}  {a.consistency.differing:>10,} differ"
                for a in self.kernels
            ),
        ]

    def write_map(self, path: StrPath) -> None:
        """Where it disagrees: a picture at its own size as ``.png``, the residual as ``.tif``."""
        kind, pixels = SUFFIXES.get(Path(path).suffix.lower()), self.residual
        if kind not in ("png", "tiff"):
            raise InputError(f"a map is written as .png or .tif, and not as {Path(path).name}")
        words = (
            f"The enlargement through {self.kernels[0].kernel}, minus the evidence, in grey levels."
        )
        if kind == "png":
            full = max(float(np.abs(pixels).max()), 1)
            failing = np.abs(pixels) >= self.kernels[0].consistency.tolerance + 0.5
            pixels = blocks(heat(pixels * failing, full), self.scale)
            words += f" Black agrees, and white is off by {full:.3g}."
        with writing(Path(path)) as partial:
            write_image(partial, kind, pixels, {"Description": words})


def check(
    enhanced: StrPath, evidence: StrPath, *, kernel: StrPath | None = None, tolerance: int = 0
) -> Check:
    """Reduce ``enhanced`` with ``kernel``, or with each common one, and compare with ``evidence``."""
    original, large = read_evidence(evidence), read_evidence(enhanced).colour
    (height, width, channels), scale = original.colour.shape, len(large) // len(original.pixels)
    if scale not in SCALES or large.shape[:2] != (height * scale, width * scale):
        raise InputError(
            f"{enhanced} is {large.shape[1]}x{large.shape[0]} pixels, which is not 2 to 8 times "
            f"the evidence's {width}x{height}; give the enlargement first, uncropped"
        )
    if tolerance < 0:
        raise InputError("the tolerance cannot be negative")
    large = in_depth_of(large, original.pixels.dtype)
    shape = (height, width, max(channels, large.shape[2]))
    image = TiledArray.of(np.broadcast_to(large, (*large.shape[:2], shape[2])))
    small, levels = TiledArray.of(np.broadcast_to(original.colour, shape)), original.levels
    found: list[Agreement] = []
    mr = original.modality == "MR" and max(height, width) <= MAX_KSPACE_SIDE
    for name in [kernel] if kernel else [*COMMON_KERNELS, *["kspace"] * mr]:
        checker = Checker(small, declared_camera(name, scale, original), levels, tolerance)
        errors = checker.errors(image, Box.of(shape))
        rms = round(float(np.sqrt(np.mean(errors**2))), 4)
        agreement = Agreement(
            kernel=checker.camera.name, consistency=checker.judge(errors), rms=rms
        )
        found = sorted([*found, agreement], key=lambda a: (not a.consistency.holds, a.rms))
        if found[0] is agreement:
            residual = errors.astype(np.float32)
    y, x, _ = np.unravel_index(np.abs(residual).argmax(), residual.shape)
    return Check(scale, found, residual, (int(x), int(y)))

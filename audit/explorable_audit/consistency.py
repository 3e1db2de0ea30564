"""Does an image give the evidence back? Recomputed in float64 from the camera's description."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from explorable_audit.arrays import Pixels, TiledArray
from explorable_audit.box import Box
from explorable_audit.camera import MAX_KSPACE_SIDE, CameraRecord
from explorable_audit.errors import DamagedError
from explorable_audit.evidence import Levels
from explorable_audit.records import Consistency

Floats = NDArray[np.float64]
_BLOCK = 48
_STRIP = 256


def downsample(image: TiledArray, camera: CameraRecord, box: Box) -> Floats:
    """What the camera makes of ``image`` in the evidence pixels ``box``, as (channels, h, w)."""
    if not camera.local:
        return _truncate(image, camera)[:, *box.slices]
    scale, taps, (height, width) = camera.scale, camera.lengths, box.shape
    rows = _reads(box.top, box.bottom, scale, camera.offset[0], taps[0], image.shape[0])
    columns = _reads(box.left, box.right, scale, camera.offset[1], taps[1], image.shape[1])
    top, left = int(rows.min()), int(columns.min())
    lines = image.read(Box(top, left, int(rows.max()) + 1, int(columns.max()) + 1))[rows - top]
    if not camera.axis_taps:
        planes = lines.transpose(2, 0, 1)[:, :, columns - left].astype(np.float64)
        size = (_round_up(len(rows)), _round_up(len(columns)))
        spectra = np.fft.rfft2(planes, size) * _spectrum(camera, size)
        return np.fft.irfft2(spectra, size)[:, ::scale, ::scale][:, :height, :width]
    fewer = _sliding(camera.axis_taps[0], scale, height) @ lines.reshape(len(rows), -1)
    planes = fewer.reshape(height, -1, image.shape[2]).transpose(2, 0, 1).take(columns - left, 2)
    return planes @ _sliding(camera.axis_taps[1], scale, width).T


def _round_up(length: int) -> int:
    """A length with small factors, at which a Fourier transform is quick."""
    unit = 1 << max(length.bit_length() - 3, 0)
    return -(-length // unit) * unit


@lru_cache(maxsize=8)
def _spectrum(camera: CameraRecord, size: tuple[int, int]) -> NDArray[np.complex128]:
    return np.fft.rfft2(camera.kernel, size).conj()


def _reads(first: int, end: int, scale: int, offset: int, taps: int, size: int) -> NDArray[np.intp]:
    places = np.arange(first * scale + offset, (end - 1) * scale + offset + taps)
    mirrored: NDArray[np.intp] = np.where(places // size % 2, ~places % size, places % size)
    return mirrored


@lru_cache(maxsize=16)
def _sliding(taps: tuple[float, ...], scale: int, count: int) -> Floats:
    matrix = np.zeros((count, (count - 1) * scale + len(taps)))
    rows = np.arange(count)[:, None]
    matrix[rows, rows * scale + np.arange(len(taps))] = taps
    return matrix


def _truncate(image: TiledArray, camera: CameraRecord) -> Floats:
    """All of the evidence under a k-space camera, a strip of the image at a time."""
    height, width, _ = image.shape
    if max(height, width) > MAX_KSPACE_SIDE * camera.scale:
        raise DamagedError("it declares an oversized shape for a k-space camera")
    strips = (Box(top, 0, top + _STRIP, width) & image.box for top in range(0, height, _STRIP))
    narrow = [_low_pass(image.read(strip).transpose(2, 0, 1), camera) for strip in strips]
    return _low_pass(np.concatenate(narrow, 1).swapaxes(1, 2), camera).swapaxes(1, 2)


def _low_pass(lines: Pixels, camera: CameraRecord) -> Floats:
    """Fourier truncation along the last axis."""
    scale, wanted = camera.scale, lines.shape[-1] // camera.scale
    if camera.boundary == "symmetric":
        lines = np.concatenate([lines, lines[..., ::-1]], -1)
    length = lines.shape[-1]
    kept = np.fft.rfft(lines.astype(np.float64))[..., : length // scale // 2 + 1]
    to_centres = np.exp(1j * np.pi * (scale - 1) / length * np.arange(kept.shape[-1]))
    # The inverse counts the last frequency of an even length once, and the others twice.
    return np.fft.irfft(kept * to_centres, length // scale)[..., :wanted] / scale


@dataclass(frozen=True)
class Checker:
    """The test that every variant of one frame has to pass."""

    evidence: TiledArray
    camera: CameraRecord
    levels: Levels
    tolerance: int = 0

    def errors(self, image: TiledArray, box: Box) -> Floats:
        """Downsampled and clipped ``image`` minus the evidence, in grey levels, (h, w, channels)."""
        out = np.empty((*box.shape, image.shape[2]))
        for part in box.parts(self._block):
            out[part.within(box)] = downsample(image, self.camera, part).transpose(1, 2, 0)
        if self.levels.limits:
            out.clip(*self.levels.limits, out=out)
        errors: Floats = (out - self.evidence.read(box)) / self.levels.step
        return errors

    def judge(self, errors: Floats) -> Consistency:
        sizes = np.fmin(np.abs(errors), 1e30)  # NaN counts as the largest error.
        # An exact half counts as differing, so the rule for rounding ties cannot matter.
        differing = int((sizes >= self.tolerance + 0.5 - 1e-9).sum())
        return self._consistency(differing, float(sizes.max()))

    def whole(self, image: TiledArray) -> Consistency:
        return self._consistency(*self._count(image, self.evidence.box))

    def after_edit(self, image: TiledArray, parent: TiledArray, before: Consistency) -> Consistency:
        """The figures for ``image``, from its parent's and the tiles in which the two differ."""
        changed = image.difference(parent)
        if changed is None:
            return before
        box = changed.coarser(self.camera.scale).grown(self.camera.reach, self.evidence.box)
        differing, worst = self._count(image, box)
        if before.differing:
            differing += before.differing - self._count(parent, box)[0]
        if not differing and before.differing:
            return self.whole(image)
        return self._consistency(differing, max(worst, before.worst))

    @property
    def _block(self) -> int:
        return max(_BLOCK, 6 * self.camera.reach) if self.camera.local else MAX_KSPACE_SIDE

    def _count(self, image: TiledArray, box: Box) -> tuple[int, float]:
        parts = [
            self.judge(self.errors(image, part)) for part in box.parts(max(8 * _BLOCK, self._block))
        ]
        return sum(part.differing for part in parts), max(part.worst for part in parts)

    def _consistency(self, differing: int, worst: float) -> Consistency:
        height, width, channels = self.evidence.shape
        return Consistency(
            samples=height * width * channels,
            differing=differing,
            worst=round(worst, 6),
            tolerance=self.tolerance,
        )

"""The cameras that a user can declare."""

import math
import os
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from explorable_audit.camera import MAX_TAPS, CameraRecord
from explorable_audit.errors import InputError

SCALES = range(2, 9)
MAX_SIGMA = 3.0


class Camera(CameraRecord):
    """A blur followed by subsampling, with mirrored borders.

    Examples
    --------
    >>> Camera.bicubic(4).kernel.shape
    (16, 16)
    >>> Camera.parse("gaussian:0.5", 2).name
    'gaussian:0.5'
    """

    @classmethod
    def bicubic(cls, scale: int) -> Self:
        """MATLAB's antialiased ``imresize`` (Keys' cubic, a = -0.5), without its rounding."""
        d = np.abs(_positions(_whole(scale), 2))
        taps = np.where(d <= 1, (1.5 * d - 2.5) * d**2 + 1, ((2.5 - 0.5 * d) * d - 4) * d + 2)
        return cls._separable("bicubic", scale, taps)

    @classmethod
    def box(cls, scale: int) -> Self:
        """The mean of each ``scale`` x ``scale`` block: a sensor behind a perfect lens."""
        return cls._separable("box", scale, np.ones(_whole(scale)))

    @classmethod
    def bilinear(cls, scale: int) -> Self:
        """An antialiased triangle, as Pillow and MATLAB reduce with."""
        return cls._separable("bilinear", scale, 1 - np.abs(_positions(_whole(scale), 1)))

    @classmethod
    def lanczos(cls, scale: int) -> Self:
        """Lanczos' windowed sinc with three lobes."""
        d = _positions(_whole(scale), 3)
        return cls._separable("lanczos", scale, np.sinc(d) * np.sinc(d / 3))

    @classmethod
    def gaussian(cls, scale: int, sigma: float) -> Self:
        """A Gaussian of ``sigma`` evidence pixels, cut at four sigma."""
        if not 0.05 <= sigma <= MAX_SIGMA:
            raise InputError(f"a Gaussian's sigma must be 0.05 to {MAX_SIGMA:g} evidence pixels")
        d = _positions(_whole(scale), max(4 * sigma, 0.5))
        return cls._separable(f"gaussian:{sigma:g}", scale, np.exp(-0.5 * (d / sigma) ** 2))

    @classmethod
    def from_kernel(cls, kernel: ArrayLike, scale: int, *, name: str = "custom") -> Self:
        """A point-spread function, sampled in output pixels and scaled to sum to one.

        The image is convolved with it. Its middle lies on the middle of the evidence pixel, or
        half an output pixel up and left of that where kernel and scale differ in parity.
        """
        scale = _whole(scale)
        psf = np.atleast_2d(np.asarray(kernel, dtype=np.float64))
        if psf.ndim != 2 or not 1 <= min(psf.shape) <= max(psf.shape) <= MAX_TAPS:
            raise InputError(
                f"a kernel is one 2-D array, 1 to {MAX_TAPS} taps a side; {name} is {psf.shape}"
            )
        if not np.isfinite(psf).all() or psf.sum() <= 1e-6 * np.abs(psf).sum():
            raise InputError(f"the taps of {name} must be finite and have a positive sum")
        taps = psf[::-1, ::-1] / psf.sum()
        offset = ((scale - taps.shape[0]) // 2, (scale - taps.shape[1]) // 2)
        vertical, horizontal = taps.sum(1), taps.sum(0)
        if np.allclose(np.outer(vertical, horizontal), taps, rtol=0, atol=1e-15):
            factors = (tuple(vertical), tuple(horizontal))
            return cls(name=name, scale=scale, offset=offset, axis_taps=factors)
        return cls(name=name, scale=scale, offset=offset, taps=tuple(map(tuple, taps)))

    @classmethod
    def parse(cls, kernel: str | os.PathLike[str], scale: int) -> Self:
        """The camera for a kernel's name, ``gaussian:SIGMA``, or the path of a kernel file."""
        match str(kernel).strip().lower().split(":"):
            case ["bicubic"]:
                return cls.bicubic(scale)
            case ["box"]:
                return cls.box(scale)
            case ["bilinear"]:
                return cls.bilinear(scale)
            case ["lanczos"]:
                return cls.lanczos(scale)
            case ["gaussian", *rest] if not Path(kernel).exists():
                try:
                    (sigma,) = map(float, rest)
                except ValueError:
                    raise InputError(
                        "give a Gaussian's sigma in evidence pixels, as in gaussian:0.5"
                    ) from None
                return cls.gaussian(scale, sigma)
        from explorable.camera.kernel_file import read_kernel

        return cls.from_kernel(read_kernel(Path(kernel)), scale, name=Path(kernel).name)

    @classmethod
    def _separable(cls, name: str, scale: int, taps: NDArray[np.float64]) -> Self:
        unit = tuple(taps / taps.sum())
        offset = (int(scale) - len(taps)) // 2
        return cls(name=name, scale=scale, offset=(offset, offset), axis_taps=(unit, unit))


def _whole(scale: float) -> int:
    if scale not in SCALES:
        raise InputError(f"the scale must be a whole number from 2 to 8, not {scale}")
    return int(scale)


def _positions(scale: int, radius: float) -> NDArray[np.float64]:
    """Centres of the output pixels within ``radius`` of an evidence pixel's, in evidence pixels."""
    extra = math.ceil(radius * scale - (scale + 1) / 2)
    return (np.arange(-extra, scale + extra) - (scale - 1) / 2) / scale

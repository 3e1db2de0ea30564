"""The cameras that a user can declare."""

import math
import os
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from explorable.camera.choices import FROM_EVIDENCE, MAX_EXTENT, MAX_SIGMA, MIN_SIGMA, spelled
from explorable_audit.camera import MAX_TAPS, CameraRecord
from explorable_audit.errors import InputError

SCALES = range(2, 9)
FWHM = math.sqrt(8 * math.log(2))
"""A Gaussian's full width at half maximum, in sigmas."""
_POINTS = 1024
"""How many points stand for a streak, or for the diameter of a disc."""

Floats = NDArray[np.float64]
Spacing = tuple[float, float] | None
"""Millimetres between rows, then between columns."""


class Camera(CameraRecord):
    """A blur followed by subsampling, with mirrored borders; or MR's truncation of k-space.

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
    def kspace(cls, scale: int) -> Self:
        """MR: the centre of k-space is kept, and the field of view wraps around."""
        return cls(
            kind="kspace", name="kspace", scale=_whole(scale), offset=(0, 0), boundary="periodic"
        )

    @classmethod
    def gaussian(
        cls, scale: int, sigma: float, across: float | None = None, angle: float = 0
    ) -> Self:
        """A Gaussian of ``sigma`` evidence pixels along ``angle``, cut at four sigma.

        Angles are in degrees anticlockwise from the x axis, as the image is shown.
        """
        across, angle = sigma if across is None else across, _direction(angle)
        if not (MIN_SIGMA <= sigma <= MAX_SIGMA and MIN_SIGMA <= across <= MAX_SIGMA):
            raise InputError(
                f"a Gaussian's sigma must be {MIN_SIGMA:g} to {MAX_SIGMA:g} evidence pixels"
            )
        name = f"gaussian:{sigma:g}" + (f",{across:g},{angle:g}" if across != sigma else "")
        if across == sigma or angle % 90 == 0:
            sigmas = (sigma, across) if angle == 90 else (across, sigma)
            places = (_positions(_whole(scale), max(4 * s, 0.5)) / s for s in sigmas)
            return cls._separable(name, scale, *(np.exp(-0.5 * d**2) for d in places))
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        y, x = (
            _positions(_whole(scale), max(4 * math.hypot(sigma * a, across * b), 0.5))
            for a, b in ((sin, cos), (cos, sin))
        )
        along, aside = x * cos - y[:, None] * sin, x * sin + y[:, None] * cos
        psf = np.exp(-0.5 * ((along / sigma) ** 2 + (aside / across) ** 2))
        return cls.from_kernel(psf, scale, name=name)

    @classmethod
    def gaussian_mm(cls, scale: int, fwhm: float, spacing_mm: Spacing) -> Self:
        """A Gaussian that is round in the patient, by its full width at half maximum."""
        if not spacing_mm:
            raise InputError(
                "this evidence does not give its pixel spacing; give the Gaussian's sigma in "
                "pixels, as in gaussian:0.5"
            )
        down, across = (fwhm / FWHM / spacing for spacing in spacing_mm)
        if not (min(down, across) >= MIN_SIGMA and max(down, across) <= MAX_SIGMA):
            low, high = MIN_SIGMA * FWHM * max(spacing_mm), MAX_SIGMA * FWHM * min(spacing_mm)
            raise InputError(f"with these pixels a Gaussian's width is {low:.2g} to {high:.3g} mm")
        basis = (
            f"The examiner declared a full width at half maximum of {fwhm:g} mm, which is a sigma of "
            f"{across:.3g} pixels in x and {down:.3g} in y. It was not measured from the device."
        )
        camera = cls.gaussian(scale, across, down)
        return camera.model_copy(update={"name": f"gaussian:{fwhm:g}mm", "basis": basis})

    @classmethod
    def defocus(cls, scale: int, diameter: float) -> Self:
        """An even disc of ``diameter`` evidence pixels, in front of a sensor's square pixels."""
        radius = _extent(diameter, "diameter") / 2
        x = ((np.arange(_POINTS) + 0.5) / _POINTS * 2 - 1) * radius
        covered = _covered(_positions(_whole(scale), radius + 1), x, scale)
        psf = covered @ (np.hypot(x, x[:, None]) <= radius) @ covered.T
        return cls.from_kernel(_trimmed(psf), scale, name=f"defocus:{diameter:g}")

    @classmethod
    def motion(cls, scale: int, length: float, angle: float = 0) -> Self:
        """A straight streak of ``length`` evidence pixels, in front of a sensor's square pixels."""
        length, angle = _extent(length, "length"), _direction(angle)
        path = ((np.arange(_POINTS) + 0.5) / _POINTS - 0.5) * length
        x, y = path * math.cos(math.radians(angle)), -path * math.sin(math.radians(angle))
        d = _positions(_whole(scale), length / 2 + 1)
        psf = _covered(d, y, scale) @ _covered(d, x, scale).T
        return cls.from_kernel(_trimmed(psf), scale, name=f"motion:{length:g},{angle:g}")

    @classmethod
    def from_kernel(cls, kernel: ArrayLike, scale: int, *, name: str = "custom") -> Self:
        """A point-spread function, sampled in output pixels and scaled to sum to one.

        The image is convolved with it. Its middle lies on the middle of the evidence pixel, or
        half an output pixel up and left of that where kernel and scale differ in parity.
        """
        scale = _whole(scale)
        psf = np.atleast_2d(np.asarray(kernel, dtype=np.float64))
        if psf.ndim != 2 or not psf.size:
            raise InputError(f"a kernel is one 2-D array; {name} is {psf.shape}")
        _require_taps(name, max(psf.shape))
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
    def parse(cls, kernel: str | os.PathLike[str], scale: int, spacing_mm: Spacing = None) -> Self:
        """The camera for a name such as ``box`` or ``motion:9,30``, or for a kernel file."""
        match spelled(kernel):
            case None:
                from explorable.camera.kernel_file import read_kernel

                return cls.from_kernel(read_kernel(Path(kernel)), scale, name=Path(kernel).name)
            case "gaussian", [fwhm], "mm":
                return cls.gaussian_mm(scale, fwhm, spacing_mm)
            case name, values, _:
                if name in FROM_EVIDENCE:
                    raise InputError(
                        f"{name} is measured on the evidence; `explorable camera` does that, and "
                        "prints the kernel to give here"
                    )
                camera: Self = getattr(cls, name)(scale, *values)
                return camera

    def on_basis(self, basis: str) -> Self:
        return self.model_copy(update={"basis": basis})

    @classmethod
    def _separable(cls, name: str, scale: int, down: Floats, across: Floats | None = None) -> Self:
        across = down if across is None else across
        _require_taps(name, max(len(down), len(across)))
        return cls(
            name=name,
            scale=scale,
            offset=((int(scale) - len(down)) // 2, (int(scale) - len(across)) // 2),
            axis_taps=(tuple(down / down.sum()), tuple(across / across.sum())),
        )


def _require_taps(name: str, count: int) -> None:
    if count > MAX_TAPS:
        raise InputError(
            f"{name} is {count} output pixels wide, and a kernel has 1 to {MAX_TAPS} taps a side; "
            "use a narrower one or a smaller scale"
        )


def _extent(length: float, what: str) -> float:
    if not 0 < length <= MAX_EXTENT:
        raise InputError(f"the {what} must be above 0 and up to {MAX_EXTENT:g} evidence pixels")
    return length


def _direction(angle: float) -> float:
    if not math.isfinite(angle):
        raise InputError("the angle must be a number of degrees")
    return round(angle % 180, 3) % 180


def _covered(taps: Floats, centres: Floats, scale: int) -> Floats:
    """How much of each tap (rows) a sensor's pixel covers, when it lies at each of ``centres``."""
    return np.clip((0.5 - np.abs(taps[:, None] - centres)) * scale + 0.5, 0, 1)


def _trimmed(psf: Floats) -> Floats:
    """Without the empty margin of a kernel that is symmetric about its middle."""
    psf = np.where(psf > 1e-8 * psf.max(), psf, 0)
    top, left = int(psf.any(1).argmax()), int(psf.any(0).argmax())
    return psf[top : len(psf) - top, left : psf.shape[1] - left]


def _whole(scale: float) -> int:
    if scale not in SCALES:
        raise InputError(f"the scale must be a whole number from 2 to 8, not {scale}")
    return int(scale)


def _positions(scale: int, radius: float) -> Floats:
    """Centres of the output pixels within ``radius`` of an evidence pixel's, in evidence pixels."""
    extra = math.ceil(radius * scale - (scale + 1) / 2)
    return (np.arange(-extra, scale + extra) - (scale - 1) / 2) / scale

"""How each frame sees one sharp image: through the camera's blur, at the places of its pixels.

The sharp image is blurred once for all frames of a similar size and tilt, in the Fourier domain.
A frame then costs only the reading of its own pixels, through a quadratic B-spline.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, sparse

from explorable.footage import warps
from explorable.footage.warps import Points, Warp, moved
from explorable_audit.box import Box
from explorable_audit.evidence import Frame

Planes = NDArray[np.float32]
"""(planes, height, width)."""
Spectra = NDArray[np.complex64]
Weights = NDArray[np.float32]

_SAME_SHAPE = 0.07
"""Frames whose local linear maps differ by less than this share one blur."""


@dataclass(frozen=True)
class Taps:
    """A camera's kernel, as weights at offsets from a pixel's middle, in output pixels."""

    offsets: Points
    weights: NDArray[np.floating[Any]]
    scale: int

    def mixed(self, other: "Taps", share: float) -> "Taps":
        """This kernel, with ``share`` of it replaced by ``other``."""
        weights = np.concatenate([(1 - share) * self.weights, share * other.weights])
        offsets = np.hstack([self.offsets, other.offsets])
        return Taps(offsets[:, weights != 0], weights[weights != 0], self.scale)


class Canvas:
    """The sharp image of a window, with a margin so that its Fourier transform does not wrap."""

    def __init__(self, window: Box, taps: Taps) -> None:
        self.window, self.taps, self.scale = window, taps, taps.scale
        strong = np.abs(taps.weights) > 0.01 * np.abs(taps.weights).max()
        margin = int(np.abs(taps.offsets[:, strong]).max()) + 2 * self.scale
        height, width = window.finer(self.scale).shape
        self.shape = tuple(2 * fft.next_fast_len(n // 2 + margin, True) for n in (height, width))
        self.inner = Box(margin, margin, margin + height, margin + width)
        self.fy, self.fx = fft.fftfreq(self.shape[0]), fft.rfftfreq(self.shape[1])
        self._blurs: list[tuple[Warp, Spectra]] = []

    def padded(self, image: Planes) -> Planes:
        top, left, bottom, right = self.inner
        sides = (0, 0), (top, self.shape[0] - bottom), (left, self.shape[1] - right)
        return np.pad(image, sides, "symmetric")

    def blur(self, linear: Warp) -> int:
        """The number of the blur for a frame whose steps map to the reference's by ``linear``."""
        for number, (known, _) in enumerate(self._blurs):
            if np.abs(np.linalg.solve(known, linear) - np.eye(2)).max() < _SAME_SHAPE:
                return number
        x, y = linear @ self.taps.offsets
        down, across = (
            (np.exp(2j * np.pi * np.outer(f, d)) / np.sinc(f)[:, None] ** 3).astype(np.complex64)
            for f, d in ((self.fy, y), (self.fx, x))
        )
        self._blurs.append((linear, (down * self.taps.weights.astype(np.float32)) @ across.T))
        return len(self._blurs) - 1

    @property
    def blurs(self) -> list[Spectra]:
        """Each with the spline's own smoothing undone."""
        return [spectrum for _, spectrum in self._blurs]

    def blurred(self, spectra: Spectra) -> list[NDArray[np.float32]]:
        """The image through each blur, as (pixels, planes)."""
        return [columns(fft.irfft2(spectra * blur, self.shape)) for blur in self.blurs]

    def reader(self, points: Points) -> Any:
        """The sparse matrix that reads a blurred image at ``points`` of the reference frame."""
        corner = np.array([[self.window.left], [self.window.top]])
        fine = ((points - corner) * self.scale + (self.inner.left - 0.5)).astype(np.float32)
        fine = fine.clip(1, np.array(self.shape[::-1], np.float32)[:, None] - 2)
        nearest = np.rint(fine)
        t = fine - nearest
        wx, wy = np.stack([(0.5 - t) ** 2 / 2, 0.75 - t**2, (0.5 + t) ** 2 / 2], 2)
        x, y = nearest.astype(np.int32)
        width, steps = self.shape[1], np.arange(-1, 2, dtype=np.int32)
        indices = (y * width + x)[:, None] + (steps[:, None] * width + steps).ravel()
        weights = np.repeat(wy, 3, 1) * np.tile(wx, 3)
        rows = np.arange(0, indices.size + 1, 9, dtype=np.int32)
        return sparse.csr_array(
            (weights.ravel(), indices.ravel(), rows), (len(x), self.shape[0] * width)
        )

    def _places(self, view: "View") -> NDArray[np.intp]:
        """For each pixel of ``view``, the nearest of the window's pixels, counted row by row."""
        x, y = view.points.astype(np.intp)
        within = y - self.window.top, x - self.window.left
        return np.asarray(np.ravel_multi_index(within, self.window.shape, "clip"))

    def to_reference(self, plane: Weights, view: "View") -> Weights:
        """The sum of the pixels of ``view`` that lie on each pixel of the window."""
        sums = np.bincount(self._places(view), plane.ravel(), self.window.area)
        return sums.reshape(self.window.shape).astype(np.float32)

    def from_reference(self, planes: Weights, view: "View") -> Weights:
        """A map over the window of the reference frame, at the pixels of ``view``."""
        leading = planes.shape[:-2]
        flat = planes.reshape(*leading, -1).take(self._places(view), -1)
        return flat.reshape(*leading, *view.inside.shape)


@dataclass
class View:
    """The part of one frame that shows a canvas."""

    values: Planes
    points: Points
    """Where the middle of each pixel lies in the reference frame."""
    inside: NDArray[np.bool_]
    blur: int
    number: int
    picture_type: str
    gain: float = 1
    offset: Planes = field(default_factory=lambda: np.zeros((1, 1, 1), np.float32))
    """``gain * values + offset`` is in the reference frame's light."""
    reader: Any = None

    @classmethod
    def of(cls, canvas: Canvas, values: Planes, box: Box, frame: Frame) -> "View":
        """``values`` are ``box`` of ``frame``."""
        back, window = np.linalg.inv(warps.of(frame.warp)), canvas.window
        x, y = points = moved(back, warps.centres(box))
        inside = (x > window.left) & (x < window.right) & (y > window.top) & (y < window.bottom)
        ends = moved(back, warps.middle(box) + np.array([[0, 1, 0], [0, 0, 1]]))
        blur, kind = canvas.blur(ends[:, 1:] - ends[:, :1]), str(frame.facts.get("picture_type"))
        view = cls(values, points, inside.reshape(box.shape), blur, frame.number, kind)
        view.reader = canvas.reader(points)
        return view

    @property
    def lit(self) -> Planes:
        return np.float32(self.gain) * self.values + self.offset

    def read(self, blurred: list[NDArray[np.float32]]) -> Planes:
        """What this frame would record."""
        seen: Planes = (self.reader @ blurred[self.blur]).T.reshape(-1, *self.inside.shape)
        return seen


def smooth(planes: Planes, sigma: float) -> Planes:
    smoothed: Planes = ndimage.gaussian_filter(planes, sigma, truncate=2.5, axes=(-2, -1))
    return smoothed


def columns(planes: Planes) -> NDArray[np.float32]:
    return np.ascontiguousarray(planes.reshape(len(planes), -1).T)

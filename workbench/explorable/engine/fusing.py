"""A session's other frames, fused into its first variant tile by tile."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from scipy import fft
from torch import Tensor
from torch.nn import functional as F

from explorable.camera import Camera, operator_for
from explorable.camera.enlarging import enlarge
from explorable.engine.generators import CONTEXT, Generator
from explorable.engine.ground import Ground
from explorable.engine.outcome import Outcome
from explorable.footage import warps
from explorable.footage.aliasing import bare_share
from explorable.footage.fusion import Fusion
from explorable.footage.tally import Tally
from explorable.footage.views import Canvas, Planes, Taps, View
from explorable_audit.box import Box
from explorable_audit.camera import CameraRecord
from explorable_audit.store import Store

_SAMPLES = 2_000_000
"""The most pixels, over all frames, that one tile reads."""
_FILTERS = ("bicubic", "lanczos")
_TRIAL_SIDE, _TRIAL_ROUNDS, _TRIAL_PLACES = 56, 3, 64
_OPPONENT = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], "f4")
"""Luma and two colour differences, as BT.601 has them."""


class Fusing:
    """Fuses one window after another, and adds up how well the results fit each frame."""

    def __init__(self, ground: Ground, generator: Generator, store: Store) -> None:
        self._ground, self._generator, self._frames = ground, generator, ground.record.frames
        self._arrays = [store.evidence(place) for place in range(len(self._frames))]
        self._basis = _OPPONENT if ground.colours == 3 else np.ones((1, 1), np.float32)
        self._tally = Tally([frame.number for frame in self._frames])
        self.side = max(int((_SAMPLES / len(self._frames)) ** 0.5) - 2 * CONTEXT, 2 * CONTEXT)
        """The longest side of a tile, in evidence pixels."""
        box = _taps(Camera.box(ground.scale))
        self._bare = self._bare_share(box) if ground.camera.name in _FILTERS else 0
        self._taps = _taps(ground.camera).mixed(box, self._bare)

    def fuse(self, image: Tensor, window: Box) -> Iterator[float]:
        """Add what the other frames show to ``image``, in place. Yields the share done."""
        self._canvas = canvas = Canvas(window, self._taps)
        self._recorded = dict(self._see(canvas))
        if len(self._recorded) < 2:
            return
        start = self._opponent(image)
        planes = 1 if self._colour_is_coarse(self._recorded[0].values) else len(start)
        self._views = [replace(v, values=v.values[:planes]) for v in self._recorded.values()]

        def completed(fused: Planes) -> Tensor:
            colours = self._colours(np.concatenate([fused, start[planes:]]))
            return torch.from_numpy(colours).to(image)

        def model(fused: Planes) -> Planes:
            return self._opponent(self._expected(completed(fused)[None], window)[0])[:planes]

        self._fusion = Fusion(canvas, self._views, start[:planes], self._ground.grey_level)
        yield from self._fusion.rounds(model if self._generator.learned else None)
        image.copy_(completed(self._fusion.image))

    def compare(self, image: Tensor, tile: Box) -> None:
        """Add the misfit in ``tile`` of the finished ``image`` of the window last fused."""
        if len(self._recorded) < 2:
            return
        canvas, fusion, level = self._canvas, self._fusion, self._ground.grey_level
        blurred = canvas.blurred(fft.rfft2(canvas.padded(image.cpu().numpy())))
        # A pixel on the rim saw some of what lies outside the variant.
        top, left, bottom, right = tile & self._ground.box.grown(-1, self._ground.box)
        for (place, recorded), view, weights, noise in zip(
            self._recorded.items(), self._views, fusion.weights, fusion.scatter, strict=True
        ):
            x, y = view.points.reshape(2, *view.inside.shape)
            used = (x >= left) & (x < right) & (y >= top) & (y < bottom)
            errors = view.read(blurred) / view.gain - self._colours(recorded.values)
            self._tally.add(place, errors[:, used] / level, weights[used], noise / level)

    def report(self, outcome: Outcome) -> None:
        outcome.figures |= self._tally.figures()
        outcome.remarks += self._tally.remarks(self._ground.checker.tolerance)
        if self._bare:
            outcome.remarks.append(
                f"The frames hold more aliasing than the camera {self._ground.camera.name} lets "
                f"through, so they were fused and compared with {self._bare:.0%} of its kernel "
                "replaced by a box. --kernel box may describe this camera better."
            )

    def _bare_share(self, box: Taps) -> float:
        """From a short fusion through ``box``, where the reference frame has most detail."""
        ground, parts = self._ground, list(self._ground.box.parts(_TRIAL_SIDE))
        window = max(
            parts[:: len(parts) // _TRIAL_PLACES + 1],
            key=lambda part: float(ground.observed(part).diff().abs().sum()),
        )
        canvas = Canvas(window, box)
        views = [replace(view, values=view.values[:1]) for _, view in self._see(canvas)]
        if len(views) < 2:
            return 0
        start = self._opponent(enlarge(ground.observed(window), ground.camera)[0])[:1]
        fusion = Fusion(canvas, views, start, ground.grey_level)
        list(islice(fusion.rounds(None), _TRIAL_ROUNDS))
        return bare_share(fusion.image, ground.scale)

    def _expected(self, image: Tensor, window: Box) -> Tensor:
        """The model's view of ``image``, from two positions of the pixel grid."""
        camera, half = self._ground.operator(window), self._ground.scale // 2
        shifted = F.pad(image, (half, 0, half, 0), "replicate")[..., :-half, :-half]
        here, there = (self._generator.first(window, camera.forward(x)) for x in (image, shifted))
        here[..., :-half, :-half].lerp_(there[..., half:, half:], 0.5)
        return here

    def _see(self, canvas: Canvas) -> Iterator[tuple[int, View]]:
        for place, (frame, array) in enumerate(zip(self._frames, self._arrays, strict=True)):
            warp = warps.of(frame.warp)
            box = warps.around(warps.moved(warp, warps.corners(canvas.window)), 0, array.box)
            if box.area:
                view = View.of(canvas, self._opponent(self._ground.read(array, box)[0]), box, frame)
                if view.inside.any():
                    yield place, view

    def _opponent(self, image: Tensor) -> Planes:
        return np.tensordot(self._basis, image.detach().cpu().numpy(), 1)

    def _colours(self, planes: Planes) -> Planes:
        return np.tensordot(np.linalg.inv(self._basis), planes, 1)

    def _colour_is_coarse(self, values: Planes) -> bool:
        """Whether the source has no colour, or keeps it at less than the size of its pixels."""
        layout = str(self._frames[0].facts.get("pixel_format", ""))
        subsampled = layout.startswith("yuv") and "444" not in layout
        return subsampled or not (np.abs(values[1:]) > self._ground.grey_level / 4).any()


def _taps(camera: CameraRecord) -> Taps:
    """What one evidence pixel reads, from the operator, so that any kind of camera serves."""
    side = 2 * camera.halo + 1
    pixel = torch.zeros(side, side, dtype=torch.float64)
    pixel[camera.halo, camera.halo] = 1
    kernel = operator_for(camera.on_window, (side, side)).adjoint(pixel).numpy()
    rows, columns = np.nonzero(np.abs(kernel) > 1e-4 * np.abs(kernel).max())
    weights = kernel[rows, columns]
    offsets = np.stack([columns, rows]) - (side * camera.scale - 1) / 2
    return Taps(offsets, weights / weights.sum(), camera.scale)

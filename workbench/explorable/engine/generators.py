"""Generators: (evidence, z, style) -> image, with or without a learned part.

Images are (N, 1 or 3, H, W), near 0..1. Boxes are in evidence pixels.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from explorable.camera import Camera, operator_for
from explorable.camera.enlarging import enlarge
from explorable_audit.box import Box
from explorable_audit.camera import CameraRecord
from explorable_models.grain import grain
from explorable_models.networks import Network, resize

Render = Callable[[Tensor, Tensor], Tensor]
"""(z, style) -> what they add to the image, up to a part that does not depend on them."""

CONTEXT = 16
"""Evidence pixels read around a place. A network sees further, but what lies there barely counts."""
_LARGE = 128**2


class Source(Protocol):
    """The evidence, as a generator needs it."""

    @property
    def camera(self) -> CameraRecord: ...
    @property
    def box(self) -> Box: ...
    def observed(self, box: Box) -> Tensor: ...


class Generator(Protocol):
    learned: bool
    halo: int
    """Evidence pixels by which a change of z spreads, before the CEM."""

    def first(self, box: Box, observed: Tensor | None = None) -> Tensor:
        """The image at neutral z and T = 0, from the evidence in ``box`` alone, or ``observed``."""

    def at(self, box: Box) -> Render:
        """The part of the generator that an edit in ``box`` runs at every step."""


def has_bfloat16() -> bool:
    """Whether this processor computes in bfloat16 itself. Elsewhere it is slower than float32."""
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


class Classical:
    """Model ``none``: z is the detail itself."""

    learned, halo = False, 0

    def __init__(self, source: Source, tolerance: float = 0) -> None:
        self._source, self._tolerance = source, tolerance

    def first(self, box: Box, observed: Tensor | None = None) -> Tensor:
        observed = self._source.observed(box) if observed is None else observed
        return enlarge(observed, self._source.camera, self._tolerance)

    def at(self, box: Box) -> Render:
        channels = self._source.observed(box).shape[1]
        return lambda z, style: _keep(z, channels)


class Learned:
    """A network, adapted to the session's camera and scale. Its trunk runs once for a place.

    Parameters
    ----------
    tolerance
        The session's, in the working range.
    bfloat16
        Whether large images may run in it: twice as fast, and within a tenth of an 8-bit level.
    """

    learned = True

    def __init__(
        self, source: Source, network: Network, tolerance: float = 0, *, bfloat16: bool = False
    ) -> None:
        self._source, self._network, self.halo = source, network, network.halo
        self._tolerance, self._bfloat16 = tolerance, bfloat16
        self._native = Camera.bicubic(network.descriptor.scale)
        self.at = lru_cache(maxsize=4)(self._prepare)

    def first(self, box: Box, observed: Tensor | None = None) -> Tensor:
        network = self._network
        observed = self._source.observed(box) if observed is None else observed
        fine = box.finer(self._source.camera.scale).shape
        # Such as the background of a mammogram, which can be half of its tiles.
        if (observed == observed[..., :1, :1]).all():
            return F.interpolate(observed, fine)
        guide = self._guide(observed)
        operator = operator_for(self._native, box.shape)
        if network.descriptor.anchored:
            with torch.autocast("cpu", enabled=self._bfloat16 and box.area >= _LARGE):
                image = network.faithful(guide).float()
        else:
            image, features, rest = network.split(guide, _grain(box, guide))
            image += operator.null(network.at_rest(features) - rest)
        image = _calm_where_flat(_keep(image, observed.shape[1]), observed)
        if network.descriptor.objective != "ca":
            image = operator.project(image, _keep(guide, observed.shape[1]))
        return resize(image, fine)

    def _prepare(self, box: Box) -> Render:
        around = box.grown(min(CONTEXT, self._network.context), self._source.box)
        observed = self._source.observed(around)
        features = self._network.prepare(self._guide(observed), _grain(around, observed))
        features = features[..., *box.within(around)].contiguous(memory_format=torch.channels_last)

        def render(z: Tensor, style: Tensor) -> Tensor:
            return _keep(self._network.render(features, z, style), observed.shape[1])

        return render

    def _guide(self, observed: Tensor) -> Tensor:
        """The evidence as the bicubic camera that the network was trained for would have seen it."""
        camera = self._source.camera
        bicubic = Camera.bicubic(camera.scale)
        if camera.axis_taps != bicubic.axis_taps or camera.offset != bicubic.offset:
            shape = (observed.shape[2], observed.shape[3])
            observed = operator_for(bicubic, shape).forward(
                enlarge(observed, camera, self._tolerance)
            )
        return observed.expand(-1, 3, -1, -1)


def _calm_where_flat(image: Tensor, evidence: Tensor) -> Tensor:
    """Where the evidence is perfectly even, a network's faint ripple would be the only content."""
    planes = evidence.contiguous(memory_format=torch.channels_last)
    spread = F.max_pool2d(planes, 5, 1, 2) + F.max_pool2d(-planes, 5, 1, 2)
    flat = spread.amax(1, keepdim=True) < 1e-5
    if not flat.any():
        return image
    scale = image.shape[3] // evidence.shape[3]
    return image.lerp_(*(F.interpolate(part.float(), None, scale) for part in (evidence, flat)))


def _keep(image: Tensor, channels: int) -> Tensor:
    return image if channels == 3 else image.mean(1, keepdim=True)


def _grain(box: Box, like: Tensor) -> Tensor:
    return grain(box.top, box.left, *box.shape).to(like.device)

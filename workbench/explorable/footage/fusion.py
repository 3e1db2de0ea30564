"""Fusing frames: rounds of aligning them to the estimate, weighing them, and solving again.

The constants were chosen on photographs of the training set, which no benchmark scores.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import fft, ndimage

from explorable.footage.agreement import agreeing, fitting, match_light
from explorable.footage.aligning import align
from explorable.footage.changes import unchanged
from explorable.footage.solving import System, slopes
from explorable.footage.views import Canvas, Planes, View, Weights, smooth

Model = Callable[[Planes], Planes]
"""The sharp image that a learned model makes of what the camera sees in an estimate."""

_ROUNDS, _STEPS = 5, 8
_CHANGE_ROUND = 1
_MODEL_ROUND = 2
"""By now the estimate has shed most of the noise, which a model would take for detail."""
_MODEL_SHARE = 0.9
_STRENGTH = 3.2
"""Of the preference for few edges, for each evidence pixel."""
_KNEE = 0.3
"""Slopes below this share of the typical one are smoothed as texture, not kept as edges."""
_INTRA, _INTERPOLATED = 3, 3 / 255
"""A codec copies its errors from frame to frame, so the scatter does not show them. An intra frame
counts this many times among predicted ones, and a B-frame is given this much more noise."""
_EDGE_REACH = 0.2
"""In evidence pixels: how far around a place the direction of an edge is judged."""


class Fusion:
    """The estimate for one canvas. The first view is the reference frame's.

    Parameters
    ----------
    start
        The sharp image from the reference frame alone.
    grey_level
        One step of the stored values.
    """

    def __init__(
        self, canvas: Canvas, views: Sequence[View], start: Planes, grey_level: float
    ) -> None:
        self._canvas, self._views = canvas, views
        self._start, self._image = start, canvas.padded(start)
        steps = [np.square(np.diff(views[0].values, axis=a)).sum(0).ravel() for a in (1, 2)]
        self._contrast = float(np.sqrt(np.concatenate([*steps, [0]])).mean()) + grey_level
        self._floor = max(grey_level / 12**0.5, self._contrast / 100)
        self._agreement = [view.inside.astype(np.float32) for view in views]
        self.weights = self._agreement
        """For each pixel of each view, how far it counts, from 0 to 1."""
        self._noise = np.zeros(len(views))
        self.scatter = np.zeros(len(views))
        """By how much each view misses the estimate, in the reference frame's light."""

    @property
    def image(self) -> Planes:
        """The estimate, or the start where no other frame has anything to add."""
        scale, others = self._canvas.scale, (self.weights[1:], self._views[1:])
        share = smooth(np.sum([*map(self._canvas.to_reference, *others)], 0), 1).clip(max=1)
        share = ndimage.uniform_filter(share.repeat(scale, 0).repeat(scale, 1), scale)
        image: Planes = self._start + share * (
            self._image[:, *self._canvas.inner.slices] - self._start
        )
        return image

    def rounds(self, model: Model | None) -> Iterator[float]:
        """Improve the estimate, and yield the share of the work done."""
        canvas, views = self._canvas, self._views
        spectra, expected, freedom = fft.rfft2(self._image), None, 0.0
        for done in range(_ROUNDS):
            blurred = canvas.blurred(spectra)
            if done:
                align(canvas, views, blurred, self._precisions)
            predicted = [view.read(blurred) for view in views]
            for _ in range(1 if done else 2):
                for view, seen, weight in list(zip(views, predicted, self.weights, strict=True))[
                    1:
                ]:
                    match_light(view, seen, weight)
                if not done:
                    self._agreement[1:] = agreeing(views[1:], predicted[1:], self._floor)
            if done == _CHANGE_ROUND:
                kept = unchanged(canvas, views, predicted, self._agreement)
                self._agreement = [a * k for a, k in zip(self._agreement, kept, strict=True)]
            self._weigh(predicted, freedom)
            if model and done == _MODEL_ROUND:
                expected = np.float32(_MODEL_SHARE) * canvas.padded(model(self.image))
            system = System(canvas, views, self._precisions, self._stiffness())
            spectra, freedom = system.solve(spectra, expected, _STEPS), system.freedom
            self._image = fft.irfft2(spectra, canvas.shape)
            yield (done + 1) / _ROUNDS

    @property
    def _precisions(self) -> list[Weights]:
        kinds = np.array([view.picture_type for view in self._views])
        variances = np.square(self._noise) + _INTERPOLATED**2 * (kinds == "B")
        if np.isin(kinds, ("P", "B")).any():
            variances[kinds == "I"] /= _INTRA
        return [w / np.float32(v) for w, v in zip(self.weights, variances, strict=True)]

    def _stiffness(self) -> Planes:
        """The inverse root of the structure tensor: stiff along an edge, and soft across it."""
        scale, (down, across) = self._canvas.scale, slopes(self._image)
        typical = np.float32(self._contrast / scale)
        pairs = (down, down), (down, across), (across, across)
        products = np.stack([(u * v).sum(0) for u, v in pairs]) / typical**2
        a, b, c = smooth(products, _EDGE_REACH * scale)
        a, c = a + _KNEE**2, c + _KNEE**2
        root = np.sqrt(np.maximum(a * c - b * b, _KNEE**2 * (a + c - _KNEE**2)))
        factor = _STRENGTH / (scale * typical) ** 2 / (root * np.sqrt(a + c + 2 * root))
        stiffness: Planes = np.stack([c + root, -b, a + root]) * factor
        return stiffness

    def _weigh(self, predicted: Sequence[Planes], freedom: float) -> None:
        """Estimate each frame's noise, and discount the places that miss by far more."""
        views = self._views
        squares = [np.square(v.lit - p).mean(0) for v, p in zip(views, predicted, strict=True)]
        counts = np.array([a.sum() for a in self._agreement]) + 1e-6
        sums = np.array([(s * a).sum() for s, a in zip(squares, self._agreement, strict=True)])
        if not freedom:
            # The start fits the reference frame exactly, and a difference has two frames' noise.
            self._noise[:] = np.hypot((sums[1:].sum() / counts[1:].sum() / 2) ** 0.5, self._floor)
            return
        variances = sums / counts / max(1 - freedom / counts.sum(), 0.3)
        self.scatter = np.sqrt(variances)
        # A frame that is trusted more is fitted better, so none may pull ahead of the rest.
        self._noise = np.sqrt(np.maximum(variances, max(np.median(variances), self._floor**2)))
        own, *fits = (fitting(*each) for each in zip(views, squares, self._noise, strict=True))
        # Where the others contradict the reference frame, it is they that must give way.
        self.weights = [self._agreement[0]] + [
            agreement * fit * self._canvas.from_reference(own, view)
            for view, agreement, fit in zip(views[1:], self._agreement[1:], fits, strict=True)
        ]

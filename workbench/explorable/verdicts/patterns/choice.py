"""The choice of characters in one pose: its costs as a chain, and how likely each form is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from explorable.verdicts.patterns.drawing import Indices
from explorable.verdicts.patterns.typeface import Array


@dataclass(frozen=True)
class Choice:
    """Whitened predictions in one pose, with whatever a change of pose can mimic taken out."""

    forms: list[Indices]
    inks: list[Array]
    """For each position, a row for each of its forms."""
    target: Array
    """What the inks of the right string add up to."""
    costs: list[Array]

    def chain(self, shares: Sequence[Array], scale: float = 1) -> tuple[list[Array], list[Array]]:
        """The negative log-likelihood of every string, as terms for positions and for neighbours.

        Characters further apart interact as they do at the blend that ``shares`` gives.
        """
        blends = np.array([share @ ink for ink, share in zip(self.inks, shares, strict=True)])
        residual = self.target - blends.sum(0)
        single = [
            (energy - ink @ (residual + blends[max(place - 1, 0) : place + 2].sum(0))) / scale
            + cost
            for place, (ink, energy, cost) in enumerate(
                zip(self.inks, self._energies, self.costs, strict=True)
            )
        ]
        return single, [overlap / scale for overlap in self._overlaps]

    @cached_property
    def _energies(self) -> list[Array]:
        return [0.5 * np.einsum("ij,ij->i", ink, ink) for ink in self.inks]

    @cached_property
    def _overlaps(self) -> list[Array]:
        return [left @ right.T for left, right in pairwise(self.inks)]

    def residual(self, shares: Sequence[Array]) -> Array:
        return self.target - sum(share @ ink for ink, share in zip(self.inks, shares, strict=True))


def softmin(costs: Array, axis: int = 0) -> Array:
    weights = np.exp(costs.min(axis, keepdims=True) - costs)
    return np.asarray(weights / weights.sum(axis, keepdims=True), np.float32)


def marginals(single: list[Array], pairs: list[Array]) -> list[Array]:
    """The forward-backward algorithm."""

    def through(costs: Array) -> Array:
        least = costs.min(0)
        return np.asarray(least - np.log(np.exp(np.maximum(least - costs, -40)).sum(0)))

    forward, backward = [single[0]], [0 * single[-1]]
    for own, pair in zip(single[1:], pairs, strict=True):
        forward.append(through(forward[-1][:, None] + pair) + own)
    for own, pair in zip(single[:0:-1], pairs[::-1], strict=True):
        backward.insert(0, through((backward[0] + own)[:, None] + pair.T))
    totals = (one + other for one, other in zip(forward, backward, strict=True))
    return [softmin(np.minimum(total - total.min(), 40)) for total in totals]

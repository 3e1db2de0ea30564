"""Every string's cost, held as a chain so that none has to be written out.

A cost is a negative log-likelihood ratio against the best string. In one pose it is a sum of
steps, each the cost of a character given the one before it. A string takes its cheapest pose.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from explorable.verdicts.patterns.drawing import Indices
from explorable.verdicts.patterns.typeface import Array

_FOLLOWED = 4000
"""Counts up to this are exact; larger ones are estimated from a sample of this size."""


def stepwise(single: Sequence[Array], pairs: Sequence[Array]) -> list[Array]:
    """Terms for positions and neighbours as steps (..., before, character), each with a least of 0."""
    ahead, steps = single[-1], []
    for own, pair in zip(single[-2::-1], pairs[::-1], strict=True):
        onward = pair + ahead[..., None, :]
        least = onward.min(-1)
        steps.append(onward - least[..., None])
        ahead = own + least
    return [(ahead - ahead.min(-1, keepdims=True))[..., None, :], *steps[::-1]]


@dataclass(frozen=True)
class Rivals:
    slots: tuple[str, ...]
    poses: Array
    """The cost of each pose's best string."""
    steps: list[Array]
    """For each position, (pose, character before, character)."""

    def costs(self, text: str) -> Array:
        """In each pose."""
        path = [0, *map(str.index, self.slots, text)]
        return self.poses + sum(step[:, path[n], path[n + 1]] for n, step in enumerate(self.steps))

    def cost(self, text: str) -> float:
        return float(self.costs(text).min())

    def leading(self, count: int) -> list[str]:
        """The ``count`` best strings. A prefix costs what its best ending does, so this is exact."""
        paths, costs = np.zeros((1, 1), np.intp), self.poses[:, None]
        for step in self.steps:
            longer = (costs[..., None] + step[:, paths[:, -1]]).reshape(len(costs), -1)
            kept = np.argsort(longer.min(0), kind="stable")[:count]
            paths, costs = _extended(paths, kept, step.shape[2]), longer[:, kept]
        return ["".join(map(str.__getitem__, self.slots, path[1:])) for path in paths]

    def count(self, threshold: float, random: np.random.Generator) -> tuple[int, bool]:
        """How many strings cost at most ``threshold``, and whether that is exact (Knuth, 1975)."""
        paths, costs, weight = np.zeros((1, 1), np.intp), self.poses[:, None], 1.0
        for step in self.steps:
            if len(paths) > _FOLLOWED:
                weight *= len(paths) / _FOLLOWED
                sample = random.choice(len(paths), _FOLLOWED, replace=False)
                paths, costs = paths[sample], costs[:, sample]
            longer = (costs[..., None] + step[:, paths[:, -1]]).reshape(len(costs), -1)
            (kept,) = np.nonzero(longer.min(0) <= threshold)
            paths, costs = (kept % step.shape[2])[:, None], longer[:, kept]
        return round(weight * len(paths)), weight == 1

    def by_position(self) -> list[Array]:
        """For each position and character, the cost of the best string that has it there."""
        costs, least = self.poses[:, None], []
        for step in self.steps:
            costs = (costs[..., None] + step).min(1)
            least.append(costs.min(0))
        return least


def _extended(paths: Indices, chosen: Indices, width: int) -> Indices:
    return np.column_stack([paths[chosen // width], chosen % width])

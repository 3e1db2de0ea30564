"""What a tool sees: one window of the parent variant, and the region in it.

Images are (N, 1 or 3, H, W) in the working range, in which the evidence spans about 0 to 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from explorable.engine.draft import Draft
from explorable.engine.generators import Generator
from explorable.engine.ground import Ground
from explorable.engine.misfit import Fit, fit_content, noise_level
from explorable_audit.box import Box
from explorable_audit.records import Misfit

Objective = Callable[[Tensor], Tensor]
"""Images -> a number that is zero when a tool has what it asks for."""


@dataclass(frozen=True)
class Controls:
    z: Tensor
    style: Tensor
    pixels: Tensor | None = None
    """An image to move to directly, for content that does not come from z."""


@dataclass(frozen=True)
class Region:
    mask: Tensor
    """How much of each output pixel is selected, (1, 1, H, W)."""
    cells: Tensor
    """The same for each evidence pixel."""
    box: Box
    """Around the whole selection, of which this may be one tile, in the stored evidence."""

    def mean(self, values: Tensor) -> Tensor:
        """The mean over the region of ``values``, given at any size of the window."""
        mask = self.mask
        if values.shape[2:] != mask.shape[2:]:
            mask = F.adaptive_avg_pool2d(mask, (values.shape[2], values.shape[3]))
        return (values * mask).mean() / mask.mean().clamp(min=1e-12)


class Scene:
    def __init__(
        self,
        ground: Ground,
        generator: Generator,
        draft: Draft,
        window: Box,
        region: Region,
        others: Callable[[str], Draft],
        seed: int,
    ) -> None:
        self.ground, self.window, self.scale = ground, window, ground.scale
        self.learned = generator.learned
        self.region = region
        self.current = ground.read(draft.pixels, window.finer(self.scale))
        self.controls = Controls(*draft.controls(ground, window))
        self.misfit: Misfit | None = None
        self.figures: dict[str, float] = {}
        """Anything that the tool estimated, for the record."""
        self._generator, self._draft, self._others = generator, draft, others
        self._random = torch.Generator().manual_seed(seed)
        self._operator = ground.operator(window)

    @cached_property
    def evidence(self) -> Tensor:
        return self.ground.observed(self.window)

    @cached_property
    def limits(self) -> tuple[float, float]:
        limits = self.ground.levels.limits or (-torch.inf, torch.inf)
        low, high = self.ground.to_unit(torch.tensor(limits, dtype=torch.float64)).tolist()
        return low, high

    @cached_property
    def positions(self) -> tuple[Tensor, Tensor]:
        """x (W,) and y (H, 1) of each output pixel's centre, in the user's coordinates."""
        fine, (x, y) = self.window.finer(self.scale), self.ground.record.origin
        columns = torch.arange(fine.left, fine.right, device=self.ground.device)
        rows = torch.arange(fine.top, fine.bottom, device=self.ground.device)
        return (columns + 0.5) / self.scale + x, (rows[:, None] + 0.5) / self.scale + y

    def render(self, controls: Controls) -> Tensor:
        """The consistent image for ``controls``: the parent, plus what the camera cannot see.

        Working from the difference keeps whatever else the parent holds, such as imported pixels.
        """
        if controls.pixels is not None:
            return self.project(controls.pixels)
        added = self._generator.at(self.window)(controls.z, controls.style)
        return self._operator.null(added).add_(self._fixed)

    @cached_property
    def _fixed(self) -> Tensor:
        """The parent without what its controls added."""
        added = self._generator.at(self.window)(self.controls.z, self.controls.style)
        return self.current - self._operator.null(added)

    def project(self, image: Tensor) -> Tensor:
        return self.current + self._operator.null(image - self.current)

    def paste(self, content: Tensor, coverage: Tensor | None = None) -> Tensor:
        return self.current + (content - self.current) * self._coverage(coverage)

    def fit(
        self, content: Tensor, coverage: Tensor | None = None, *, either_polarity: bool = False
    ) -> Fit:
        return fit_content(
            content,
            self._coverage(coverage),
            self.current,
            self.evidence,
            self._operator,
            self.limits,
            either_polarity=either_polarity,
        )

    def bring_in(
        self, content: Tensor, coverage: Tensor | None = None, *, either_polarity: bool = False
    ) -> Fit:
        """Declare content that does not come from the evidence, so that its misfit is recorded."""
        fit = self.fit(content, coverage, either_polarity=either_polarity)
        level = self.ground.grey_level
        nearby = self.ground.observed(self.window.grown(12, self.ground.box))
        self.misfit = Misfit(
            content=round(float(fit.residual) / level, 3),
            blank=round(float(fit.blank) / level, 3),
            noise=round(max(noise_level(nearby) / level, 12**-0.5), 3),
            pixels=int(fit.pixels),
        )
        return fit

    def variant(self, reference: str) -> Controls:
        """Another variant of the session, in this window."""
        other, ground = self._others(reference), self.ground
        pixels = ground.read(other.pixels, self.window.finer(self.scale))
        return Controls(*other.controls(ground, self.window), pixels)

    def elsewhere(self, box: Box) -> Tensor:
        """The parent in another box of the stored evidence."""
        return self.ground.read(self._draft.pixels, box.finer(self.scale))

    def noise(self, *shape: int) -> Tensor:
        """Standard normal numbers from the step's seed, the same on every device."""
        return torch.randn(shape, generator=self._random).to(self.ground.device)

    def _coverage(self, coverage: Tensor | None) -> Tensor:
        return self.region.mask if coverage is None else self.region.mask * coverage

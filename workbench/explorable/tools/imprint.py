import math
from itertools import product
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from PIL import Image
from pydantic import Field, ValidationInfo, model_validator
from pydantic.json_schema import SkipJsonSchema
from torch import Tensor
from torch.nn import functional as F

from explorable.coordinates import Numbers
from explorable.engine.ground import Ground
from explorable.engine.scene import Scene
from explorable.picture import Picture
from explorable.tools import selection
from explorable.tools.base import Aiming, Tool
from explorable.tools.local import sample
from explorable.tools.sourced import Sourced
from explorable.typefaces import TYPEFACES, render_text

_MOVES = (
    *((a, b, a, b) for a, b in ((1, 0), (0, 1))),
    *((-a, -b, a, b) for a, b in ((1, 0), (0, 1))),
)
"""Ways to move a box's left, top, right and bottom: two shifts and two stretches."""


class Imprint(Sourced, Aiming):
    """Paste text or a picture into the region, as far as the evidence allows.

    The result is consistent whatever is pasted, a wrong text as well as the right one. Only the
    misfit before projection, set against a rival's, speaks for the content.
    """

    local = False

    text: str | None = Field(None, min_length=1, max_length=200)
    """Text to imprint, in place of a source."""
    typeface: str = "din"
    """din, fe, fe-narrow, highway-c, highway-d, highway-e, or a font file."""
    rendered: SkipJsonSchema[Picture | None] = None
    """The text as it was drawn, kept so that a replay needs no font."""
    rotate: float = Field(0, ge=-360, le=360)
    """Degrees clockwise, about the middle of the region."""
    transparent: Numbers | None = Field(None, min_length=1, max_length=3)
    """A colour of the source, R,G,B or one grey value, that is not pasted."""
    contrast: Literal["match", "keep"] = "match"
    """Give the content the evidence's brightness and contrast, or keep its own."""
    search: float = Field(2, ge=0, le=8)
    """How far each edge of the content may move to fit the evidence best, in evidence pixels."""

    @model_validator(mode="before")
    @classmethod
    def _draw(cls, values: Any, info: ValidationInfo) -> Any:
        text, typeface = values.get("text"), str(values.get("typeface", "din"))
        if info.context:
            return values
        if not isinstance(text, str) or len(text) > 200:
            return values | {"rendered": None}
        # A font's folder may name a person, and means nothing on another machine.
        return values | {"rendered": render_text(text, typeface), "typeface": Path(typeface).name}

    @model_validator(mode="after")
    def _shows_its_text(self, info: ValidationInfo) -> Self:
        """In a record, the stored picture must be the text, give or take another FreeType."""
        if info.context and self.text and self.typeface in TYPEFACES:
            drawn = render_text(self.text, self.typeface)
            stored = self.rendered.pixels[..., 0] if self.rendered else drawn * 0
            again = np.asarray(Image.fromarray(drawn).resize(stored.shape[::-1]), np.float32)
            if (np.abs(again - stored) > 200).mean() > 0.002:
                raise ValueError("the stored picture does not show the recorded text")
        return self

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if bool(self.text) == bool(self.source or self.source_region):
            raise ValueError("give either a text, or a source or source_region")
        if self.transparent and (not self.source or len(self.transparent) == 2):
            raise ValueError("transparent is one grey value or R,G,B, and needs a source file")
        return self

    @property
    def prompted(self) -> bool:
        return True

    def selection(self, ground: Ground) -> selection.Selection:
        """The region turns with the content, so that no end is cut off."""
        if not self.region or not self.rotate % 180:
            return super().selection(ground)
        x, y, width, height = self.region
        turn = np.exp(1j * math.radians(self.rotate))
        halves = np.array([-1, 1, 1, -1]) * width / 2 + 1j * np.array([-1, -1, 1, 1]) * height / 2
        corners = [(z.real, z.imag) for z in halves * turn + complex(x + width / 2, y + height / 2)]
        others = Tool(polygon=self.polygon, mask=self.mask).selection(ground)
        return selection.drawn(ground, corners, 0, filled=True) & others

    def target(self, scene: Scene) -> Tensor:
        layers = self._layers(scene)
        edges = self._best_edges(scene, layers)
        content, coverage = self._placed(scene, layers, edges[None])
        fit = scene.bring_in(content, coverage, either_polarity=bool(self.text))
        left, top, right, bottom = edges.tolist()
        scene.figures |= {"x": left, "y": top, "width": right - left, "height": bottom - top}
        if self.contrast == "match":
            content = fit.matched_gain * content + fit.matched_offset
        return scene.paste(content.clamp(*scene.limits), coverage)

    def _box(self, scene: Scene) -> tuple[float, float, float, float]:
        """Left, top, right and bottom of the place asked for, which may overhang the image."""
        if self.region:
            x, y, width, height = self.region
            return x, y, x + width, y + height
        chosen, half = scene.region.mask[0, 0] > 0, 0.5 / scene.scale
        xs, ys = (scene.positions[axis].flatten()[chosen.any(axis)].tolist() for axis in (0, 1))
        return xs[0] - half, ys[0] - half, xs[-1] + half, ys[-1] + half

    def _layers(self, scene: Scene) -> Tensor:
        """The content with its opacity as a last channel, at about the size it will have."""
        if self.rendered:
            content = (
                torch.from_numpy(self.rendered.unit()).permute(2, 0, 1)[None].to(scene.current)
            )
        else:
            content = self.content(scene)
        opacity = torch.ones_like(content[:, :1])
        if self.source:
            alpha = self.source.opacity
            if self.transparent:
                colours = self.source.colour.astype(np.float32)
                near = np.abs(colours - self.transparent).max(2) <= 0.03 * np.ptp(colours)
                alpha = alpha * ~near
            opacity[0, 0] = torch.from_numpy(alpha)
        left, top, right, bottom = self._box(scene)
        size = [min(max(round(n * scene.scale), 1), 4096) for n in (bottom - top, right - left)]
        layers = torch.cat([content * opacity, opacity], 1)
        return F.interpolate(layers, size, mode="bilinear", antialias=True)

    def _placed(self, scene: Scene, layers: Tensor, edges: Tensor) -> tuple[Tensor, Tensor]:
        """Content and coverage for each row of ``edges``."""
        left, top, right, bottom = edges.T[:, :, None, None]
        x, y = scene.positions[0] - (left + right) / 2, scene.positions[1] - (top + bottom) / 2
        cos, sin = math.cos(math.radians(self.rotate)), math.sin(math.radians(self.rotate))
        u, v = (
            (cos * x + sin * y) / (right - left) + 0.5,
            (cos * y - sin * x) / (bottom - top) + 0.5,
        )
        placed = sample(layers, u * layers.shape[3], v * layers.shape[2])
        return placed[:, :-1] / placed[:, -1:].clamp(min=1e-4), placed[:, -1:]

    def _best_edges(self, scene: Scene, layers: Tensor) -> Tensor:
        """A grid of shifts, then a pattern search over shifts and stretches."""
        asked = scene.current.new_tensor(self._box(scene))
        if not self.search:
            return asked
        smallest = 0.6 * (asked[2:] - asked[:2])
        batch = max(1, 2**20 // scene.region.mask.numel())

        def best(candidates: Tensor) -> Tensor:
            candidates = candidates.clamp(asked - self.search, asked + self.search)
            candidates = candidates[(candidates[:, 2:] - candidates[:, :2] >= smallest).all(1)]
            fits = [
                scene.fit(*self._placed(scene, layers, part), either_polarity=bool(self.text))
                for part in candidates.split(batch)
            ]
            unexplained = torch.cat([(fit.residual + 1e-6) / (fit.blank + 1e-6) for fit in fits])
            return candidates[unexplained.argmin()]

        steps = [0, *(s * k / 2 for k in (1, 2) for s in (-self.search, self.search))]
        edges = best(asked + asked.new_tensor([(x, y, x, y) for x, y in product(steps, steps)]))
        moves = asked.new_tensor([(0, 0, 0, 0), *_MOVES, *(-np.array(_MOVES)).tolist()])
        stride = self.search / 3
        for _ in range(10):
            found = best(edges + stride * moves)
            stride, edges = stride / 2 if torch.equal(found, edges) else stride, found
            if stride < 0.06:
                break
        return edges

"""What a question is given, and what it hands back."""

from collections.abc import Generator as Steps
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from explorable.declaration import Declaration
from explorable.engine.outcome import Progress
from explorable_audit.arrays import Blobs, TiledArray
from explorable_audit.findings import Finding, Illustration, Panel
from explorable_audit.history import Variant
from explorable_audit.store import Store

if TYPE_CHECKING:
    from explorable.engine.core import Engine
    from explorable.tools import Tool


@dataclass(frozen=True)
class Inquiry:
    """A session as a question sees it. It is only read."""

    store: Store
    engine: "Engine"
    parent: Variant
    """Its ``step.frame`` is the frame or slice that is asked about."""
    seed: int
    blobs: Blobs = field(default_factory=dict)

    def illustration(
        self, title: str, panels: Mapping[str, NDArray[np.uint8]], caption: str = ""
    ) -> Illustration:
        """Keep grey or RGB pictures, each under its label, for the finding."""
        kept = (
            Panel(label=label, pixels=TiledArray.of(np.atleast_3d(pixels)).seal(self.blobs))
            for label, pixels in panels.items()
        )
        return Illustration(title=title, panels=tuple(kept), caption=caption)


@dataclass(frozen=True)
class Answer:
    finding: Finding
    variants: Mapping[str, "Tool"] = field(default_factory=dict)
    """For each leading candidate, the edit that shows it. The session applies these."""


class Question(Declaration):
    """A test or a measurement. The same session, parameters and seed give the same answer."""

    def answer(self, inquiry: Inquiry) -> Steps[Progress, None, Answer]:
        raise NotImplementedError

"""What the panel does, without the panel."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explorable import InputError, Session
from explorable.tools import TOOLS, Tool
from explorable_audit.arrays import Pixels, TiledArray
from explorable_audit.wording import misfits, summarise


@dataclass(frozen=True)
class Badge:
    """The independent checker's figures for the current variant, and its misfits."""

    holds: bool
    text: str


class Controller:
    """Holds at most one session. Its arrays are copies, so nothing on screen is the record."""

    def __init__(self) -> None:
        self._session: Session | None = None
        self._shown: tuple[TiledArray, Pixels] | None = None

    @property
    def is_open(self) -> bool:
        return self._session is not None

    @property
    def session(self) -> Session:
        if self._session is None:
            raise InputError("open an image or a session first")
        return self._session

    def open(self, file: Path, session: Path | None = None, **options: Any) -> None:
        """Open a session, or start one at ``session`` from an image. On failure, the old one stays."""
        if file.suffix.lower() == ".xsr":
            if self._session and self._session.store.path.resolve() == file.resolve():
                return
            opened = Session.open(file, who=options.get("examiner"))
        else:
            opened = Session.create(file, session or suggest_session(), **options)
        self.close()
        self._session = opened

    def close(self) -> None:
        session, self._session, self._shown = self._session, None, None
        if session:
            session.close()

    def tool(
        self, name: str, values: dict[str, Any], shape: NDArray[Any] | None, kind: str
    ) -> Tool:
        """The tool for a form's values and a drawn shape, whose corners are rows of (y, x)."""
        declared, place = TOOLS[name], dict[str, Any]()
        if shape is not None:
            points = [(round(float(x), 3), round(float(y), 3)) for y, x in shape]
            xs, ys = ({point[axis] for point in points} for axis in (0, 1))
            if kind in ("line", "path") and "points" in declared.model_fields:
                place["points"] = points
            elif kind == "rectangle" and len(xs) <= 2:
                place["region"] = (
                    min(xs),
                    min(ys),
                    round(max(xs) - min(xs), 3),
                    round(max(ys) - min(ys), 3),
                )
            elif kind in ("rectangle", "polygon"):
                place["polygon"] = points
            elif kind == "ellipse":
                place["polygon"] = _ellipse(points)
            else:
                raise InputError(f"{name} needs a rectangle, an ellipse or a polygon, not a {kind}")
        return declared(**values | place)

    def pixels(self) -> Pixels:
        """The current variant, read-only. Only the tiles that changed are read again."""
        array = self.session.store.array(self.session.variant().state.pixels)
        if self._shown is None:
            buffer = array.read()
        else:
            previous, buffer = self._shown
            if changed := array.difference(previous):
                buffer[changed.slices] = array.read(changed)
        self._shown = array, buffer
        view = buffer.view()
        view.flags.writeable = False
        return view

    def badge(self) -> Badge:
        variant = self.session.variant()
        lines = [
            f"{variant.title} is {variant.consistency}",
            *misfits(self.session.history, variant),
        ]
        return Badge(variant.consistency.holds, "\n".join([*lines, *variant.step.remarks]))

    def variant_choices(self) -> list[tuple[str, str]]:
        """A label and an id for each variant."""
        choices = []
        for variant in self.session.variants:
            step = variant.step
            made = f"{summarise(step.request)} on {step.parent}" if step.parent else step.model.name
            misfit = f", misfit {variant.misfit.content:.1f}" if variant.misfit else ""
            choices.append((f"{variant.title}  {made}{misfit}", variant.id))
        return choices


def suggest_session() -> Path:
    """A free name in the working folder: the evidence's own folder is left untouched."""
    names = (Path.cwd() / f"case{f'-{n}' if n > 1 else ''}.xsr" for n in range(1, 10**6))
    return next(name for name in names if not name.exists())


def _ellipse(corners: Sequence[tuple[float, float]]) -> list[list[float]]:
    first, second, _, fourth = np.array(corners)
    turn = np.linspace(0, 2 * np.pi, 48, endpoint=False)[:, None]
    outline = (
        first
        + (second - first) * (1 + np.cos(turn)) / 2
        + (fourth - first) * (1 + np.sin(turn)) / 2
    )
    return [[round(x, 3), round(y, 3)] for x, y in outline.tolist()]

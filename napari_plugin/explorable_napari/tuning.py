"""Settings of the whole process that keep its event loop free."""

import gc
import os
import sys
from contextlib import suppress
from functools import cache
from typing import Any

from vispy.visuals import MeshVisual  # type: ignore[import-untyped]

_SWITCH_SECONDS = 0.0005
"""Drawing gives up the interpreter's lock at each of its many OpenGL calls, and by default would
wait 5 ms for a busy worker to hand it back."""
_COLLECTIONS_BETWEEN_FULL_ONES = 1000
_WORKER_NICENESS = 5


@cache
def tune_drawing() -> None:
    sys.setswitchinterval(min(sys.getswitchinterval(), _SWITCH_SECONDS))
    if not (build := getattr(MeshVisual, "_build_color_transform", None)):
        return

    # vispy makes this function anew whenever a mesh changes, and so compiles and links the mesh's
    # shaders again, at every move of a mark. For plain colours it is always the same.
    def kept(mesh: Any, colours: Any) -> Any:
        if colours.shape[-1] == 1:
            return build(mesh, colours)
        if "_explorable_plain" not in vars(mesh):
            vars(mesh)["_explorable_plain"] = build(mesh, colours)
        return mesh._explorable_plain

    MeshVisual._build_color_transform = kept


def give_way() -> None:
    """Let drawing go before this thread and those that it starts, which may fill every core."""
    # Elsewhere, niceness is the whole process's.
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(_WORKER_NICENESS)


def spare_imports() -> None:
    """A full collection stops every thread, for 0.25 s with torch's and napari's objects."""
    gc.freeze()
    gc.set_threshold(*gc.get_threshold()[:2], _COLLECTIONS_BETWEEN_FULL_ONES)

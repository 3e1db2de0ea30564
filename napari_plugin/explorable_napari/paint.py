"""The Labels layer that masks, scribbles and style maps are painted in."""

from collections.abc import Callable

import napari
import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap
from numpy.typing import NDArray

from explorable_napari.marks import SHADES
from explorable_napari.sheets import Sheet
from explorable_napari.slots import OURS, placing

_FINE_PIXELS = 2048**2
_BRUSH = 16
_FAINTEST, _FULL = (0.1, 0.4, 1, 1), (1, 0.69, 0, 1)


class Paint:
    def __init__(self, viewer: napari.Viewer, changed: Callable[[], None]) -> None:
        self._viewer, self._changed = viewer, changed
        self._layer: Labels | None = None
        self._in_use = False
        self.shade, self.brush = SHADES, _BRUSH
        """The label that is painted, and the brush's width in pixels of the screen."""

    @property
    def layer(self) -> Labels | None:
        return self._layer if self._layer in self._viewer.layers else None

    @property
    def marked(self) -> bool:
        return bool(self._in_use and self.layer and self.layer.data.any())

    def labels(self) -> NDArray[np.uint8] | None:
        """A copy of the paint, over the evidence or a variant, if it is the region."""
        return np.array(self.layer.data) if self.layer and self.marked else None

    def take_up(self, ground: Sheet, scale: int) -> Labels:
        """Make paint the region. ``scale`` is the variants'."""
        height, width = ground.pixels.shape[:2]
        scale = scale if height * width * scale**2 <= _FINE_PIXELS else 1
        shape, place = (height * scale, width * scale), placing(ground, scale)
        if not (layer := self.layer):
            # Cyclic, since a direct map of labels has napari compile code for a second.
            colours = np.array([(0, 0, 0, 0), *np.linspace(_FAINTEST, _FULL, SHADES)])
            layer = self._layer = self._viewer.add_labels(
                np.zeros(shape, np.uint8),
                name="paint",
                metadata={OURS: "paint"},
                opacity=0.45,
                colormap=CyclicLabelColormap(colors=colours),
                **place,
            )
            layer.events.paint.connect(self._painted)
            # napari leaves the dark box behind its brush's ring on the picture, where it last was.
            self._viewer.canvas.overlays._brush_circle.box = False
            # Has the ring's shaders built now, out of sight, and not during the first stroke.
            self._viewer.mouse_over_canvas = True
        elif layer.data.shape != shape:
            layer.data = np.zeros(shape, np.uint8)
            layer.scale, layer.translate = place["scale"], place["translate"]
            layer._reset_history()
        self._in_use = True
        self.set_brush()
        return layer

    def put_aside(self) -> None:
        """A shape is the region until the brush is picked up again."""
        self._in_use = False
        if self.layer and self.layer.visible:
            self.layer.visible = False

    def set_brush(self, size: int | None = None, shade: int | None = None) -> None:
        self.brush, self.shade = size or self.brush, shade or self.shade
        if layer := self.layer:
            across = max(1, round(self.brush / self._viewer.scene.camera.zoom / min(layer.scale)))
            if (layer.selected_label, layer.brush_size) != (self.shade, across):
                layer.selected_label, layer.brush_size = self.shade, across

    def outline(self) -> None:
        """Show only its edge, until the next stroke."""
        if self.layer and self.marked:
            self.layer.contour = 1

    def clear(self) -> None:
        if self.layer and self.marked:
            self.layer.data[:] = 0
            self.layer._reset_history()  # Undoing an older stroke would bring some of it back.
            self.layer.refresh(extent=False)
            self._changed()

    def undo(self, *, redo: bool = False) -> bool:
        """Take back a stroke, or put it back. Says whether there was one."""
        if not (layer := self.layer):
            return False
        before = layer.data.copy()
        layer.redo() if redo else layer.undo()
        self._changed()
        return not np.array_equal(before, layer.data)

    def reset(self) -> None:
        """For other evidence. The layer stays, since removing and adding one is slow."""
        self.put_aside()
        if (layer := self.layer) and layer.data.size > 1:
            layer.data = np.zeros((1, 1), np.uint8)
            layer._reset_history()

    def _painted(self) -> None:
        if self.layer and self.layer.contour:
            self.layer.contour = 0
        self._changed()

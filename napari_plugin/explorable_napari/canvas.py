"""The pictures. Whatever is shown here comes with its caption, and nothing is read back."""

from collections.abc import Mapping
from dataclasses import replace

import napari
import numpy as np
from napari.layers import Layer

from explorable.display import windowed
from explorable_audit.evidence import Display
from explorable_napari.sheets import Comparison, Sheet
from explorable_napari.slots import OURS, Slot, units_of

EVIDENCE, HYPOTHESIS, PREVIEW, MAP = "evidence", "hypothesis", "preview", "map"
AMBER = "#ffb000"
MOST_COMPARED = 5
_CAPTION_POINTS, _CELL_POINTS = 10, 8
_FILL, _GRID_GAP = 0.96, 4
_HEADROOM = np.array([50, 0])
"""Screen pixels that are left free above a picture, for its caption."""
_BACKING = (0, 0, 0, 0.8)
_EMPTY = "Open evidence or a session on the Case tab, or drop one here"


class Canvas:
    def __init__(self, viewer: napari.Viewer) -> None:
        self._viewer = viewer
        names = [EVIDENCE, HYPOTHESIS, PREVIEW, MAP]
        cells = [f"cell {number + 1}" for number in range(MOST_COMPARED + 1)]
        slots = [Slot(viewer, name, n, self._caption) for n, name in enumerate(names + cells)]
        self._stack, self._cells = dict(zip(names, slots, strict=False)), slots[len(names) :]
        self._hidden: list[Layer] = []
        self._comparison: Comparison | None = None
        self._camera = viewer.scene.camera.center, viewer.scene.camera.zoom
        self._window: tuple[float, float] | None = None
        caption = viewer.canvas.overlays.text
        caption.font_size, caption.box, caption.box_color = _CAPTION_POINTS, True, _BACKING
        viewer.layers.events.inserted.connect(self._caption)
        viewer.layers.events.removed.connect(self._caption)
        self._caption()

    @property
    def top(self) -> tuple[str, Sheet] | None:
        """The uppermost of the pictures in view."""
        seen = [(name, s.sheet) for name, s in self._stack.items() if s.sheet and s.visible]
        return seen[-1] if seen else None

    def reset(self, ground: Sheet | None) -> None:
        """Make ready for other evidence, or for none."""
        self._leave_grid()
        self._window = None
        for slot in (*self._stack.values(), *self._cells):
            slot.empty()
        # A layer of the user's own must not lie over the evidence, under the evidence's caption.
        for layer in self._viewer.layers if ground else ():
            if layer.visible:
                layer.visible = False
        # All in one go, since napari warns if its scene changes while they differ.
        for layer in self._viewer.layers:
            if ground and OURS in layer.metadata:
                layer.units = units_of(ground)
        self._viewer.canvas.overlays.scale_bar.visible = bool(ground and ground.display.spacing_mm)
        self._caption()

    def show(self, sheets: Mapping[str, Sheet]) -> None:
        """Show these, each in the layer of its name, and hide the others."""
        self._leave_grid()
        for name, slot in self._stack.items():
            if name in sheets:
                self._put(slot, sheets[name])
            elif name == PREVIEW and HYPOTHESIS in sheets and not slot.sheet:
                # Made now, so that the first edit does not stall for it.
                self._put(
                    slot, replace(sheets[HYPOTHESIS], pixels=sheets[HYPOTHESIS].pixels[:1, :1])
                )
            if name == PREVIEW:
                slot.fade(name in sheets)
                slot.show(name in sheets or bool(slot.sheet))
            else:
                slot.show(name in sheets)
        self._caption()

    def side_by_side(self, comparison: Comparison) -> None:
        """One cell for each. napari's grid has one camera, so they zoom and pan together."""
        self._leave_grid()
        viewer, sheets, self._comparison = self._viewer, comparison.sheets, comparison
        self._camera = viewer.scene.camera.center, viewer.scene.camera.zoom
        self._hidden = [layer for layer in viewer.layers if layer.visible]
        for layer in self._hidden:
            layer.visible = False
        for slot, sheet in zip(self._cells, sheets, strict=False):
            layer = self._put(slot, sheet)
            layer.name, label = sheet.caption, layer.name_overlay
            label.color = "white" if sheet is sheets[0] else AMBER
            label.box_color = _BACKING
            label.font_size, label.box, label.visible = _CELL_POINTS, True, True
            slot.show(True)
        focus = comparison.focus
        size = np.multiply(focus[:1:-1], sheets[0].pitch)
        shapes = [(-(-len(sheets) // across), across) for across in range(1, len(sheets) + 1)]
        largest = max(
            shapes,
            key=lambda shape: ((np.divide(viewer.canvas.size, shape) - _HEADROOM) / size).min(),
        )
        grid = viewer.canvas.grid
        grid.stride, grid.shape, grid.spacing, grid.enabled = 1, largest, _GRID_GAP, True
        self.fit(focus)
        self._caption()

    def set_window(self, window: tuple[float, float] | None) -> None:
        """Its level and width, in the evidence's unit; by default its own."""
        self._window = window
        for slot in (*self._stack.values(), *self._cells):
            if slot.sheet and slot.layer:
                self._put(slot, slot.sheet)

    def display(self, sheet: Sheet) -> Display:
        """How its values are shown, under the window that was chosen."""
        return windowed(sheet.display, *self._window) if self._window else sheet.display

    def fit(self, box: tuple[float, float, float, float] | None = None) -> None:
        """Zoom to X, Y, W, H, or else to the evidence."""
        if not (sheet := self._stack[EVIDENCE].sheet):
            return
        x, y, width, height = box or (*sheet.corner, *sheet.pixels.shape[1::-1])
        size, pitch = np.array([height, width]), np.array(sheet.pitch)
        room = np.array(self._viewer.canvas.viewbox_size(self._viewer.layers))
        camera = self._viewer.scene.camera
        camera.zoom = _FILL * float((np.maximum(room - _HEADROOM, 1) / (size * pitch)).min())
        camera.center = (0, *((np.array([y, x]) + size / 2) * pitch - _HEADROOM / 2 / camera.zoom))

    def _put(self, slot: Slot, sheet: Sheet) -> Layer:
        if slot.name == MAP:
            return slot.put(sheet, colormap="inferno")
        return slot.put(sheet, contrast_limits=sorted(self.display(sheet).window))

    def _leave_grid(self) -> None:
        if not self._comparison:
            return
        viewer, self._comparison = self._viewer, None
        viewer.canvas.grid.enabled = False
        for slot in self._cells:
            slot.empty()
            if layer := slot.layer:
                layer.name = slot.name
        while self._hidden:
            self._hidden.pop().visible = True
        viewer.scene.camera.center, viewer.scene.camera.zoom = self._camera

    def _caption(self) -> None:
        """It follows the layers themselves, so napari's own buttons cannot leave one unlabelled."""
        overlay, top = self._viewer.canvas.overlays.text, self.top
        if top:
            words, colour = top[1].caption, "white" if top[0] == EVIDENCE else AMBER
        elif self._comparison:
            words, colour = self._comparison.caption, AMBER
        else:
            bare = not self._stack[EVIDENCE].sheet and not any(
                e.visible for e in self._viewer.layers
            )
            words, colour = _EMPTY * bare, "gray"
        overlay.position = "bottom_left" if self._comparison else "top_left"
        overlay.text, overlay.color, overlay.visible = words, colour, bool(words)

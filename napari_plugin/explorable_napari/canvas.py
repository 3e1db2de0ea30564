"""The pictures. Whatever is shown here comes with its caption, and nothing is read back."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import napari
import numpy as np
from napari.layers import Image, Layer
from qtpy.QtWidgets import QWidget

from explorable.display import windowed
from explorable_audit.evidence import Display
from explorable_audit.wording import visible
from explorable_napari.panels.parts import AMBER
from explorable_napari.sheets import Sheet
from explorable_napari.sides import Sides
from explorable_napari.slots import OURS, Slot, is_large, units_of

EVIDENCE, HYPOTHESIS, PREVIEW, MAP = "evidence", "hypothesis", "preview", "map"
_CAPTION_POINTS = 10
_FILL = 0.96
_HEADROOM = np.array([50, 0])
"""Screen pixels that are left free above a picture, for its caption."""
_BACKING = (0, 0, 0, 0.8)
_EMPTY = "Open evidence or a session on the Case tab,\nor drop one here"


class Canvas:
    def __init__(self, viewer: napari.Viewer) -> None:
        self._viewer = viewer
        self.widget: QWidget = viewer.window._qt_viewer.canvas.native
        self.sides = Sides(self.widget, self.display)
        names = [EVIDENCE, HYPOTHESIS, PREVIEW, MAP]
        self._stack = {name: Slot(viewer, name, rank) for rank, name in enumerate(names)}
        self._window: tuple[float, float] | None = None
        caption = viewer.canvas.overlays.text
        caption.font_size, caption.box, caption.box_color = _CAPTION_POINTS, True, _BACKING
        caption.position = "top_left"
        events = viewer.layers.events
        events.inserted.connect(self._inserted)
        events.removed.connect(self._caption)
        events.reordered.connect(self._caption)
        for layer in viewer.layers:
            self._watch(layer)
        self._caption()

    @property
    def top(self) -> tuple[str, Sheet] | None:
        """The uppermost of the pictures in view. The evidence counts only where it is alone."""
        own = {slot.layer: (name, slot.sheet) for name, slot in self._stack.items() if slot.sheet}
        seen = [own[layer] for layer in self._in_view() if layer in own]
        return max(seen[::-1], key=lambda each: each[0] != EVIDENCE, default=None)

    def reset(self, ground: Sheet | None) -> None:
        """Make ready for other evidence, or for none."""
        self.sides.present(None)
        self._window = None
        for slot in self._stack.values():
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

    def show(self, sheets: Mapping[str, Sheet], seen: Collection[str]) -> None:
        """Put each sheet in the layer of its name, and hide the layers that are not to be ``seen``."""
        for name, slot in self._stack.items():
            if name in sheets:
                self._put(slot, sheets[name])
            elif name == PREVIEW and HYPOTHESIS in sheets:
                # One pixel, so that no edit stalls for a new layer, and no frame draws an old preview.
                last = slot.sheet or sheets[HYPOTHESIS]
                if not slot.sheet or last.pixels.shape[:2] != (1, 1):
                    self._put(slot, replace(last, pixels=last.pixels[:1, :1]))
            wanted = name in sheets and name in seen
            if name == PREVIEW:
                slot.fade(wanted)
            slot.show(wanted or (name == PREVIEW and bool(slot.sheet)))
        self._caption()

    def set_window(self, window: tuple[float, float] | None) -> None:
        """Its level and width, in the evidence's unit; by default its own."""
        self._window = window
        for slot in self._stack.values():
            if slot.sheet and slot.layer:
                self._put(slot, slot.sheet)
        self.sides.update()

    def display(self, sheet: Sheet) -> Display:
        """How its values are shown, under the window that was chosen."""
        return windowed(sheet.display, *self._window) if self._window else sheet.display

    def fit(self, box: tuple[float, float, float, float] | None = None) -> None:
        """Zoom to X, Y, W, H, or else to the evidence."""
        if not (sheet := self._stack[EVIDENCE].sheet):
            return
        x, y, width, height = box or (*sheet.corner, *sheet.pixels.shape[1::-1])
        if self.sides.comparison:
            self.sides.fit((x, y, width, height))
            return
        size, pitch = np.array([height, width]), np.array(sheet.pitch)
        room = np.array(self._viewer.canvas.viewbox_size(self._viewer.layers))
        camera = self._viewer.scene.camera
        camera.zoom = _FILL * float((np.maximum(room - _HEADROOM, 1) / (size * pitch)).min())
        camera.center = (0, *((np.array([y, x]) + size / 2) * pitch - _HEADROOM / 2 / camera.zoom))

    def _put(self, slot: Slot, sheet: Sheet) -> Layer:
        if slot.name == MAP:
            # Maps come in two sizes, and changing to or from a pyramid takes a new layer.
            variant = self._stack[HYPOTHESIS].sheet
            return slot.put(sheet, pyramid=bool(variant and is_large(variant)), colormap="inferno")
        return slot.put(sheet, contrast_limits=sorted(self.display(sheet).window))

    def _inserted(self, event: Any) -> None:
        self._watch(event.value)
        self._caption()

    def _watch(self, layer: Layer) -> None:
        layer.events.visible.connect(self._caption)
        layer.events.opacity.connect(self._caption)

    def _in_view(self) -> list[Layer]:
        return [layer for layer in self._viewer.layers if layer.visible and layer.opacity]

    def _caption(self) -> None:
        """It follows the layers themselves, so napari's own buttons cannot leave one unlabelled."""
        overlay, top, seen = self._viewer.canvas.overlays.text, self.top, self._in_view()
        lines, colour = [top[1].caption] if top else [], AMBER
        if self._stack[EVIDENCE].sheet:
            own = [slot.layer for slot in self._stack.values()]
            # Such as a duplicate of a variant, which would otherwise pass for the evidence.
            others = [layer for layer in seen if isinstance(layer, Image) and layer not in own]
            lines += [
                f"With a layer from outside the record: {visible(layer.name, one_line=True)}"
                for layer in others[-1:]
            ]
            colour = "white" if top and top[0] == EVIDENCE and not others else AMBER
        elif not seen:
            lines, colour = [_EMPTY], "gray"
        overlay.text, overlay.color, overlay.visible = "\n".join(lines), colour, bool(lines)

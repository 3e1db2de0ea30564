"""The canvas. napari's world coordinates are the user's: evidence pixels from the frame's corner."""

from typing import Any

import napari
import numpy as np
from numpy.typing import NDArray

from explorable.engine.outcome import Preview
from explorable.evidence.decoded import colour_channels
from explorable_audit.arrays import Pixels
from explorable_audit.wording import HYPOTHESIS
from explorable_napari.controller import Controller

EVIDENCE, VARIANT, PREVIEW, REGION = "evidence", "hypothesis", "preview", "region"


class Canvas:
    """Finds its layers by name, and makes again any that were deleted."""

    def __init__(self, viewer: napari.Viewer, controller: Controller) -> None:
        self._viewer, self._controller = viewer, controller

    def reset(self) -> None:
        for name in (EVIDENCE, VARIANT, PREVIEW, REGION):
            self._remove(name)
        self.refresh()
        self._viewer.reset_view()

    def refresh(self) -> None:
        session, layers = self._controller.session, self._viewer.layers
        self._remove(PREVIEW)
        if EVIDENCE not in layers:
            self._show(EVIDENCE, session.evidence(), 1)
            layers.move(layers.index(EVIDENCE), 0)
        self._show(VARIANT, self._controller.pixels(), session.history.opened.camera.scale)
        if REGION not in layers:
            width = max(session.store.evidence().shape) / 300
            shapes = self._viewer.add_shapes(
                name=REGION,
                face_color="transparent",
                edge_color="#ffb000",
                edge_width=width,
                opacity=1,
            )
            shapes.current_face_color, shapes.current_edge_color = "transparent", "#ffb000"
            shapes.mode = "add_rectangle"
        self._raise_region()
        overlay = self._viewer.canvas.overlays.text
        overlay.text = f"{HYPOTHESIS}: {session.variant().title}"
        overlay.visible, overlay.color, overlay.font_size = True, "#ffb000", 12

    def preview(self, preview: Preview) -> None:
        scale = self._controller.session.history.opened.camera.scale
        self._show(PREVIEW, preview.pixels, scale, preview.window[:2])
        self._raise_region()

    def flip(self) -> None:
        """Switch between the variant and the evidence under it."""
        if VARIANT in self._viewer.layers:
            self._viewer.layers[VARIANT].visible = not self._viewer.layers[VARIANT].visible

    def drawn(self) -> tuple[NDArray[Any] | None, str]:
        """The selected shape, or else the last, in world coordinates, and its kind."""
        layers = self._viewer.layers
        if REGION not in layers or not layers[REGION].data:
            return None, ""
        shapes = layers[REGION]
        index = max(shapes.selected_data, default=-1)
        return np.array([shapes.data_to_world(p) for p in shapes.data[index]]), shapes.shape_type[
            index
        ]

    def _show(
        self, name: str, pixels: Pixels, scale: int, corner: tuple[int, ...] = (0, 0)
    ) -> None:
        evidence = self._controller.session.history.opened.evidence
        display, rgb = evidence.frames[0].display, colour_channels(pixels.shape[2]) == 3
        data = pixels[..., :3] if rgb else pixels[..., 0]
        data.flags.writeable = False
        # napari places a pixel's centre, not its corner.
        translate = np.add(evidence.origin[::-1], corner) + 0.5 / scale
        if name in self._viewer.layers:
            layer = self._viewer.layers[name]
            layer.data, layer.translate, layer.visible = data, translate, True
            return
        reverse = display.inverted != (display.window[0] > display.window[1])
        self._viewer.add_image(
            data,
            name=name,
            rgb=rgb,
            scale=(1 / scale, 1 / scale),
            translate=translate,
            contrast_limits=sorted(display.window),
            colormap=None if rgb else "gray_r" if reverse else "gray",
            interpolation2d="nearest",
        )

    def _raise_region(self) -> None:
        layers = self._viewer.layers
        if REGION in layers:
            layers.move(layers.index(REGION), len(layers))
            layers.selection.active = layers[REGION]

    def _remove(self, name: str) -> None:
        if name in self._viewer.layers:
            self._viewer.layers.remove(name)

"""The image layers. Whatever is shown here comes with its caption, and nothing is read back."""

from collections.abc import Mapping, Sequence
from typing import Any

import napari
import numpy as np
from napari.layers import Image, Layer

from explorable_napari.sheets import Sheet

EVIDENCE, HYPOTHESIS, PREVIEW, MAP = "evidence", "hypothesis", "preview", "map"
AMBER = "#ffb000"
_STACKING = (EVIDENCE, HYPOTHESIS, PREVIEW, MAP)
_TEXTURE_SIDE = 2048
"""A larger picture goes to napari as a pyramid, of which only the part in view is drawn."""
_CAPTION_POINTS = 10


def layer_data(sheet: Sheet) -> tuple[Any, dict[str, Any]]:
    """A sheet as napari's data and keyword arguments."""
    display, levels = sheet.display, [sheet.data]
    if max(sheet.data.shape[:2]) > _TEXTURE_SIDE:
        while max(levels[-1].shape[:2]) > _TEXTURE_SIDE // 4 and min(levels[-1].shape[:2]) > 1:
            levels.append(levels[-1][::2, ::2])
    rgb, pitch = sheet.data.ndim == 3, np.array(sheet.pitch)
    reverse = display.inverted != (display.window[0] > display.window[1])
    return levels if len(levels) > 1 else levels[0], {
        "rgb": rgb,
        "multiscale": len(levels) > 1,
        "scale": pitch / sheet.scale,
        # napari places a pixel's centre, not its corner.
        "translate": pitch * (np.array(sheet.corner[::-1]) + 0.5 / sheet.scale),
        "units": units_of(sheet),
        "contrast_limits": sorted(display.window),
        "colormap": None if rgb else "gray_r" if reverse else "gray",
        "interpolation2d": "nearest",
    }


def units_of(sheet: Sheet) -> tuple[str, str] | None:
    return ("mm", "mm") if sheet.display.spacing_mm else None


class Canvas:
    """Keeps its layers from one picture to the next, and makes again any that were deleted."""

    def __init__(self, viewer: napari.Viewer) -> None:
        self._viewer = viewer
        self._layers: dict[str, Image] = {}
        self._sheets: dict[str, Sheet] = {}
        self._beside: list[Image] = []
        self._hidden: list[Layer] = []
        self._window: tuple[float, float] | None = None
        caption = viewer.canvas.overlays.text
        caption.position, caption.font_size, caption.box = "top_left", _CAPTION_POINTS, True

    @property
    def top(self) -> tuple[str, Sheet] | None:
        """The uppermost of the pictures in view."""
        seen = [name for name in _STACKING if (layer := self._layer(name)) and layer.visible]
        return (seen[-1], self._sheets[seen[-1]]) if seen else None

    def clear(self) -> None:
        self._leave_grid()
        for name in _STACKING:
            if layer := self._layer(name):
                self._viewer.layers.remove(layer)
        self._layers, self._sheets, self._window = {}, {}, None
        self._caption()

    def show(self, sheets: Mapping[str, Sheet]) -> None:
        """Show these, each in the layer of its name, and hide the others."""
        self._leave_grid()
        for name in _STACKING:
            if name in sheets:
                self._put(name, sheets[name])
            if (layer := self._layer(name)) and layer.visible != (name in sheets):
                layer.visible = name in sheets
        if units_of(sheets[EVIDENCE]) or self._viewer.canvas.overlays.scale_bar.visible:
            self._viewer.canvas.overlays.scale_bar.visible = bool(units_of(sheets[EVIDENCE]))
        self._caption()

    def side_by_side(self, sheets: Sequence[Sheet]) -> None:
        """One cell for each. napari's grid has one camera, so they zoom and pan together."""
        self._leave_grid()
        viewer = self._viewer
        self._hidden = [layer for layer in viewer.layers if layer.visible]
        for layer in self._hidden:
            layer.visible = False
        for sheet in sheets:
            layer = self._add(sheet.caption, sheet)
            label = layer.name_overlay
            label.color = "white" if sheet.scale == 1 else AMBER
            label.font_size, label.box, label.visible = _CAPTION_POINTS - 1, True, True
            self._beside.append(layer)
        grid = viewer.canvas.grid
        grid.stride, grid.shape, grid.spacing, grid.enabled = 1, (-1, -1), 4, True
        self._caption()

    def set_window(self, window: tuple[float, float] | None) -> None:
        """The values shown as black and as white, in the evidence's unit; by default its own."""
        self._window = window
        for layer in (*filter(None, map(self._layer, _STACKING[:-1])), *self._beside):
            layer.contrast_limits = self._limits(self._sheets[EVIDENCE])

    def fit(self, box: tuple[float, float, float, float] | None = None) -> None:
        """Zoom to X, Y, W, H, or else to the evidence."""
        if not (sheet := self._sheets.get(EVIDENCE)):
            return
        x, y, width, height = box or (*sheet.corner, *sheet.pixels.shape[1::-1])
        size, pitch = np.array([height, width]), np.array(sheet.pitch)
        room = np.array(self._viewer.canvas.viewbox_size(self._viewer.layers))
        camera = self._viewer.scene.camera
        camera.center = (0, *((np.array([y, x]) + size / 2) * pitch))
        camera.zoom = 0.95 * float((room / (size * pitch)).min())

    def _layer(self, name: str) -> Image | None:
        layer = self._layers.get(name)
        return layer if layer is not None and layer in self._viewer.layers else None

    def _limits(self, sheet: Sheet) -> list[float]:
        display = sheet.display
        if self._window is None:
            return sorted(display.window)
        return sorted((value - display.intercept) / display.slope for value in self._window)

    def _add(self, name: str, sheet: Sheet) -> Image:
        data, options = layer_data(sheet)
        own = {"colormap": "inferno"} if name == MAP else {"contrast_limits": self._limits(sheet)}
        layers = self._viewer.layers
        active, layer = layers.selection.active, Image(data, name=name, **options | own)
        layer.metadata["explorable"] = name
        below = _STACKING[: _STACKING.index(name)] if name in _STACKING else None
        under = layers if below is None else filter(None, map(self._layer, below))
        layers.insert(max((layers.index(each) + 1 for each in under), default=0), layer)
        if active is not None and below is not None:
            layers.selection.active = active
        return layer

    def _put(self, name: str, sheet: Sheet) -> None:
        layer, before, (data, options) = (
            self._layer(name),
            self._sheets.get(name),
            layer_data(sheet),
        )
        self._sheets[name] = sheet
        if layer and (layer.rgb, layer.multiscale) != (options["rgb"], options["multiscale"]):
            self._viewer.layers.remove(layer)
            layer = None
        if not layer or not before:
            self._layers[name] = self._add(name, sheet)
            self._layers[name].events.visible.connect(self._caption)
            self._layers[name].events.name.connect(self._caption)
            return
        if sheet is not before:
            layer.data = data
        for placing in ("scale", "translate"):
            if not np.array_equal(getattr(layer, placing), options[placing]):
                setattr(layer, placing, options[placing])
        if sheet.display != before.display:
            layer.contrast_limits = sheet.display.window if name == MAP else self._limits(sheet)

    def _leave_grid(self) -> None:
        beside, self._beside, layers = self._beside, [], self._viewer.layers
        if beside:
            self._viewer.canvas.grid.enabled = False
        for layer in beside:
            if layer in layers:
                layers.remove(layer)
        while self._hidden:
            self._hidden.pop().visible = True

    def _caption(self) -> None:
        """It follows the layers themselves, so napari's own buttons cannot leave one unlabelled."""
        overlay, top = self._viewer.canvas.overlays.text, self.top
        if top:
            overlay.text, overlay.color = top[1].caption, "white" if top[0] == EVIDENCE else AMBER
        overlay.visible = bool(top)

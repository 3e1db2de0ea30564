"""An image layer that is used again and again, since napari takes 0.2 s to add or remove one."""

from dataclasses import replace
from typing import Any

import napari
import numpy as np
from napari.layers import Image

from explorable_napari.sheets import Sheet

_TEXTURE_SIDE = 2048
"""A larger picture goes to napari as a pyramid, of which only the part in view is drawn."""
OURS = "explorable"
"""The key in a layer's metadata that says what the workbench uses it for."""
_RANK = "explorable rank"


def is_large(sheet: Sheet) -> bool:
    return bool(max(sheet.pixels.shape[:2]) > _TEXTURE_SIDE)


def layer_data(sheet: Sheet, *, pyramid: bool = False) -> tuple[Any, dict[str, Any]]:
    """A sheet as napari's data and keyword arguments. A large one is always a pyramid."""
    display, levels = sheet.display, [sheet.data]
    if pyramid := pyramid or is_large(sheet):
        while max(levels[-1].shape[:2]) > _TEXTURE_SIDE // 4 and min(levels[-1].shape[:2]) > 1:
            levels.append(levels[-1][::2, ::2])
    rgb = sheet.data.ndim == 3
    reverse = display.inverted != (display.window[0] > display.window[1])
    return levels if pyramid else levels[0], {
        "rgb": rgb,
        "multiscale": pyramid,
        **placing(sheet, sheet.scale),
        "contrast_limits": sorted(display.window),
        "colormap": None if rgb else "gray_r" if reverse else "gray",
        "interpolation2d": "nearest",
    }


def placing(sheet: Sheet, scale: int) -> dict[str, Any]:
    """For a layer that starts at the sheet's corner, with ``scale`` pixels to an evidence pixel."""
    pitch = np.array(sheet.pitch)
    # napari places a pixel's centre, not its corner.
    translate = pitch * (np.array(sheet.corner[::-1]) + 0.5 / scale)
    return {"scale": pitch / scale, "translate": translate, "units": units_of(sheet)}


def units_of(sheet: Sheet) -> tuple[str, str]:
    return ("mm", "mm") if sheet.display.spacing_mm else ("pixel", "pixel")


class Slot:
    """The layer is made when it is first needed, and again if the user has deleted it."""

    def __init__(self, viewer: napari.Viewer, name: str, rank: int) -> None:
        self._viewer, self.name, self._rank = viewer, name, rank
        self._layer: Image | None = None
        self._options: dict[str, Any] = {}
        self.sheet: Sheet | None = None

    @property
    def layer(self) -> Image | None:
        return self._layer if self._layer in self._viewer.layers else None

    def put(self, sheet: Sheet, *, pyramid: bool = False, **overrides: Any) -> Image:
        """Settings that the user made in napari's own controls stay, until the sheet's change."""
        data, options = layer_data(sheet, pyramid=pyramid)
        options |= overrides
        before, self._options = self._options, options
        if self.layer and any(options[name] != before[name] for name in ("rgb", "multiscale")):
            self._viewer.layers.remove(self.layer)
        earlier, self.sheet = self.sheet, sheet
        if not (layer := self.layer):
            return self._add(Image(data, name=self.name, **options))
        if earlier and sheet is not earlier and sheet.pixels is earlier.pixels:
            # New data would have napari work out every extent and range again.
            layer.refresh(extent=False, highlight=False, thumbnail=False)
        elif sheet is not earlier:
            layer.data = data
        for name in ("scale", "translate"):
            if not np.array_equal(getattr(layer, name), options[name]):
                setattr(layer, name, options[name])
        if options["colormap"] != before["colormap"]:
            layer.colormap = options["colormap"]
        if not earlier or options["contrast_limits"] != before["contrast_limits"]:
            layer.contrast_limits = options["contrast_limits"]
        return layer

    def show(self, visible: bool) -> None:
        if (layer := self.layer) and layer.visible != visible:
            layer.visible = visible

    def fade(self, opaque: bool) -> None:
        """Cheaper than `show`, after which napari builds its scene and shaders again."""
        if (layer := self.layer) and layer.opacity != opaque:
            layer.opacity = float(opaque)

    def empty(self) -> None:
        """Leave nothing of its picture behind."""
        if (layer := self.layer) and self.sheet:
            blank = replace(self.sheet, pixels=np.zeros_like(self.sheet.pixels[:1, :1]))
            self.put(blank, pyramid=layer.multiscale)
            self.show(False)
        self.sheet = None

    def _add(self, layer: Image) -> Image:
        layers, self._layer = self._viewer.layers, layer
        layer.metadata = {OURS: self.name, _RANK: self._rank}
        under = [
            n for n, each in enumerate(layers) if each.metadata.get(_RANK, np.inf) < self._rank
        ]
        # Selecting it would take the mouse from the marks, and 50 ms.
        layers._activate_on_insert = False
        try:
            layers.insert(max(under, default=-1) + 1, layer)
        finally:
            layers._activate_on_insert = True
        return layer

"""What the mouse does on the canvas, and the Shapes layers that hold its marks."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

import napari
import numpy as np
from napari.layers import Labels, Shapes
from napari.utils.triangulation_backend import TriangulationBackend, set_backend
from numpy.typing import ArrayLike
from pydantic.fields import FieldInfo
from qtpy.QtCore import QObject, QTimer, Signal

from explorable_napari import marks
from explorable_napari.marks import Mark, Point
from explorable_napari.paint import Paint
from explorable_napari.panels.parts import AMBER
from explorable_napari.sheets import Sheet
from explorable_napari.slots import OURS, units_of

Role = Literal["region", "source"]
"""The region is where a tool or a test works. The source is a second place that it refers to."""
_COLOURS: dict[Role, str] = {"region": AMBER, "source": "#35d0ff"}
_SHAPE_MODES = {
    "box": "add_rectangle",
    "ellipse": "add_ellipse",
    "polygon": "add_polygon",
    "pen": "add_path",
    "line": "add_line",
    "adjust": "select",
}
_PAINT_MODES = {"brush": "paint", "erase": "erase"}
_CLICKS = {"point": 1, "corners": 4}
# Sizes on the screen, in its pixels.
_LINE, _DOT, _RING, _STILL = 2, 4, 14, 4
_FOLLOW_MILLISECONDS = 40


class Drawing(QObject):
    changed = Signal(str)
    """The role whose mark changed, or "paint"."""
    armed = Signal()

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        self.mode = "pan"
        self.role: Role = "region"
        self.marks: dict[Role, Mark | None] = dict.fromkeys(_COLOURS)
        self.paint = Paint(viewer, lambda: self.changed.emit("paint"))
        self._shapes: dict[Role, Shapes] = {}
        self._ground: Sheet | None = None
        self._scale, self._writing = 1, False
        self._across, self._drawing_mode = 0.0, "pan"
        self._clicks: list[Point] = []
        self._follow = QTimer(self, singleShot=True, interval=_FOLLOW_MILLISECONDS)
        self._follow.timeout.connect(self._read)
        viewer.mouse_drag_callbacks.append(self._click)
        viewer.scene.camera.events.zoom.connect(self._stir)
        viewer.layers.events.removed.connect(self._stir)

    @property
    def settled(self) -> bool:
        """Whether `marks` has caught up with the mouse."""
        return not self._follow.isActive()

    def reset(self, ground: Sheet | None, scale: int = 1) -> None:
        """Start afresh over other evidence, whose variants are ``scale`` times finer."""
        layers = self._viewer.layers
        self.paint.reset()
        self._ground, self._scale = ground, scale
        self.marks, self._clicks = dict.fromkeys(_COLOURS), []
        for role, layer in list(self._shapes.items()):
            if layer in layers:
                layer.visible = False
                if ground:
                    layer.scale = ground.pitch
                self._draw(role)
            else:
                del self._shapes[role]
        self.arm("pan")
        for role in _COLOURS:
            self.changed.emit(role)

    def arm(self, mode: str, role: Role = "region") -> None:
        """Choose what the mouse does on the canvas."""
        if self._clicks:
            self._clicks = []
            self._draw(self.role)
        self.mode, self.role = mode if self._ground else "pan", role
        if self.mode not in ("adjust", *_PAINT_MODES):
            self._drawing_mode = self.mode
        for other in (*self._shapes.values(), self.paint.layer):
            if other is not None:
                other.mode = "pan_zoom"
        for shapes in self._shapes.values():
            shapes._value = (None, None)  # Else the shape under the pointer stays lit.
            shapes.selected_data = set()
        if self._ground and self.mode in _PAINT_MODES:
            self._activate(self.paint.take_up(self._ground, self._scale), _PAINT_MODES[mode])
            self.set_mark(None)
        elif self.mode != "pan":
            layer, mark = self._layer(role), self.marks[role]
            corners = mode == "adjust" and mark and mark.kind in ("polygon", "line")
            self._activate(layer, "direct" if corners else _SHAPE_MODES.get(mode, "pan_zoom"))
            layer.selected_data = set(range(layer.nshapes)) if mode == "adjust" else set()
        self.armed.emit()

    def set_mark(self, mark: Mark | None, role: Role = "region") -> None:
        if self._ground and (mark or self.marks[role]):
            self._finish(mark, role, adjust=False)

    def set_ring(self, millimetres: float) -> None:
        """How wide the ring around a marked point is. 0 gives it no particular size."""
        across = millimetres if self._ground and self._ground.display.spacing_mm else 0
        if across != self._across:
            self._across = across
            if (mark := self.marks["region"]) and mark.kind == "point":
                self._draw("region")

    def clear(self) -> None:
        """Take the region away, whether it is a shape or paint."""
        self.set_mark(None)
        self.paint.clear()

    def undo_stroke(self, *, redo: bool = False) -> bool:
        """With the brush in hand, take back a stroke or put it back. Says whether there was one."""
        return self.mode in _PAINT_MODES and self.paint.undo(redo=redo)

    def parameters(self, fields: Mapping[str, FieldInfo]) -> dict[str, Any]:
        """What the region gives a declaration with these fields. It is a copy."""
        if not self.settled:
            self._read()
        modes = marks.modes_for(fields)
        if modes and (mark := self.marks["region"]):
            return mark.parameters(fields)
        labels = self.paint.labels() if "brush" in modes else None
        return {} if labels is None else marks.painted(labels, fields)

    def _activate(self, layer: Shapes | Labels, mode: str) -> None:
        if not layer.visible:
            layer.visible = True
        self._viewer.layers.selection.active = layer
        layer.mode = mode

    def _layer(self, role: Role) -> Shapes:
        layer = self._shapes.get(role)
        if layer is None or layer not in self._viewer.layers:
            assert self._ground
            # The default backend compiles for seconds on the main thread, to gain nothing on one shape.
            set_backend(TriangulationBackend.pure_python)
            layer = self._shapes[role] = self._viewer.add_shapes(
                name=role, scale=self._ground.pitch, units=units_of(self._ground), opacity=1
            )
            layer.metadata[OURS] = role
            layer.current_face_color, layer.current_edge_color = "transparent", _COLOURS[role]
            layer.events.set_data.connect(self._stir)
            layer.events.data.connect(self._stir)
            self._draw(role)
        return layer

    def _zoom(self, layer: Shapes) -> float:
        """Screen pixels to a pixel of the layer."""
        return float(self._viewer.scene.camera.zoom * min(layer.scale))

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        writing, self._writing = self._writing, True
        try:
            yield
        finally:
            self._writing = writing

    def _draw(self, role: Role) -> None:
        layer, mark = self._layer(role), self.marks[role]
        zoom = self._zoom(layer)
        shapes = [(_around(point, _DOT / zoom), "ellipse") for point in self._clicks]
        if mark and not shapes:
            radii = np.divide(self._across / 2, layer.scale[::-1]) if self._across else _RING / zoom
            ring = _around(mark.points[0], radii), "ellipse"
            # Anticlockwise, a box has its handle for turning on top.
            boxed = mark.kind in ("rectangle", "ellipse")
            points = (mark.points[0], *mark.points[:0:-1]) if boxed else mark.points
            shapes = [ring if mark.kind == "point" else (points, mark.kind)]
        with self._quietly():
            if layer.selected_data:
                layer.selected_data = set()
            layer.current_edge_width = _LINE / zoom
            if shapes and not layer.visible:
                layer.visible = True
            layer.data = [(np.array(points)[:, ::-1], kind) for points, kind in shapes]
            if set(layer.edge_width) - {layer.current_edge_width}:
                layer.edge_width = layer.current_edge_width
            if mark and (self.mode, self.role) == ("adjust", role):
                layer.selected_data = {0}

    def _stir(self) -> None:
        if not self._writing and not self._follow.isActive():
            self._follow.start()

    def _read(self) -> None:
        """Take the marks from the layers. A shape that was just finished replaces the one before."""
        self.paint.set_brush()
        for role, layer in list(self._shapes.items()):
            if layer._is_creating or self._clicks:  # napari has no public word for this.
                continue
            before, mark = self.marks[role], None
            drawn = layer.mode.startswith("add_") and layer.nshapes > bool(before)
            if layer.nshapes and layer in self._viewer.layers:
                mark = Mark.of(layer.shape_type[-1], layer.data[-1][:, ::-1])
                if mark.kind in ("rectangle", "ellipse"):
                    kept = before and before.kind == mark.kind and not drawn
                    mark = mark.facing(before.angle if before and kept else 0)
                if before and before.kind == "point" and not drawn:
                    mark = Mark.of("point", [np.mean(layer.data[-1][:, ::-1], 0)])
            if drawn and mark:
                # A click without a drag leaves a speck, which nobody meant as a region.
                meant = max(mark.bounds[2:]) * self._zoom(layer) > _STILL
                self._finish(mark if meant else before, role, adjust=meant and mark.kind != "path")
                continue
            if not _same(mark, before):
                self.marks[role] = mark
                self.changed.emit(role)
            if not np.isclose(layer.current_edge_width, width := _LINE / self._zoom(layer)):
                with self._quietly():
                    layer.current_edge_width, layer.edge_width = width, width
                    layer.refresh()

    def _finish(self, mark: Mark | None, role: Role, *, adjust: bool) -> None:
        self.marks[role] = mark
        self._draw(role)
        if not mark and (self.mode, self.role) == ("adjust", role):
            self.arm(self._drawing_mode, role)
        if mark and role == "region":
            self.paint.put_aside()
        if adjust:
            self.arm("adjust", role)
        self.changed.emit(role)

    def _click(self, viewer: napari.Viewer, event: Any) -> Iterator[None]:
        """Points and corners are clicked. A drag still pans."""
        if self.mode not in _CLICKS or event.button != 1 or not self._ground:
            return
        start, (y, x) = np.array(event.pos), np.divide(event.position[-2:], self._ground.pitch)
        yield
        while event.type == "mouse_move":
            yield
        if np.abs(event.pos - start).max() > _STILL:
            return
        self._clicks.append((x, y))
        if len(self._clicks) < _CLICKS[self.mode]:
            self._draw(self.role)
            return
        clicks, self._clicks, point = self._clicks, [], self.mode == "point"
        mark = Mark.of("point", clicks) if point else Mark.of("polygon", clicks).facing(0)
        self._finish(mark, self.role, adjust=not point)


def _around(point: Point, radii: ArrayLike) -> tuple[Point, ...]:
    x, y = np.broadcast_to(radii, 2).tolist()
    return Mark.box(point[0] - x, point[1] - y, 2 * x, 2 * y).points


def _same(one: Mark | None, other: Mark | None) -> bool:
    """Whether two marks differ by no more than rounding, so that typed numbers stay as typed."""
    if not one or not other or (one.kind, len(one.points)) != (other.kind, len(other.points)):
        return one == other
    return bool(np.abs(np.subtract(one.points, other.points)).max() < 0.011)

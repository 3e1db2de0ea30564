"""Pictures side by side, with one zoom. napari's grid takes seconds to set up, and this needs no layer."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QPointF, QRect, Qt, Signal
from qtpy.QtGui import QColor, QPainter, QPixmap
from qtpy.QtWidgets import QVBoxLayout, QWidget

from explorable.display import shown
from explorable_audit.evidence import Display
from explorable_napari.panels.parts import AMBER, fill, pixmap
from explorable_napari.sheets import Comparison, Sheet

Pair = NDArray[np.float64]
"""x, then y."""
_GAP, _LABEL_LINES = 6, 2
_ZOOM_A_NOTCH, _NOTCH = 1.25, 120
_NARROWEST, _WIDEST = 1, 1e5
"""How many evidence pixels a cell may span."""


class Sides(QWidget):
    """It covers the canvas while there is a comparison."""

    pointed = Signal(float, float)
    """Where the pointer is, in evidence pixels."""

    def __init__(self, canvas: QWidget, display: Callable[[Sheet], Display]) -> None:
        super().__init__()
        self._display = display
        self.comparison: Comparison | None = None
        self._middle, self._span, self._held = np.zeros(2), np.ones(2), QPointF()
        self._shape = np.ones(2)
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        fill(QVBoxLayout(canvas), self)
        self.hide()

    def present(self, comparison: Comparison | None) -> None:
        if comparison is not self.comparison:
            self.comparison = comparison
            self.setVisible(bool(comparison))
            if comparison:
                self._shape = np.multiply(comparison.focus[2:], self._pitch)
                self.fit(comparison.focus)

    def fit(self, box: tuple[float, float, float, float]) -> None:
        self._span = np.array(box[2:], float)
        self._middle = box[:2] + self._span / 2
        self.update()

    def cells(self) -> list[QRect]:
        """The room for each picture, in whichever grid shows the comparison's focus largest."""
        count, line = len(self._sheets), self.fontMetrics().height()
        label = _LABEL_LINES * line + _GAP
        room = np.array([self.width() - _GAP, self.height() - line - 2 * _GAP])
        grids = [np.array([across, -(-count // across)]) for across in range(1, count + 1)]
        grid = max(grids, key=lambda g: ((room // g - (_GAP, label + _GAP)) / self._shape).min())
        width, height = (room // grid).tolist()
        size = max(width - _GAP, 1), max(height - label - _GAP, 1)
        places = (divmod(number, int(grid[0])) for number in range(count))
        return [QRect(_GAP + x * width, _GAP + y * height + label, *size) for y, x in places]

    def under(self, spot: QPointF) -> Pair:
        """The evidence's coordinates at a spot in any of the cells."""
        cells = [cell.toRectF() for cell in self.cells()]
        offset = min((spot - cell.center() for cell in cells), key=QPointF.manhattanLength)
        place: Pair = self._middle + np.array([offset.x(), offset.y()]) / self._zoom
        return place

    def paintEvent(self, event: Any) -> None:
        if not self.comparison:
            return
        metrics, flags = self.fontMetrics(), Qt.AlignmentFlag
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor("black"))
            for sheet, cell in zip(self._sheets, self.cells(), strict=True):
                corner, picture = self._picture(sheet, cell)
                painter.drawPixmap(corner + cell.topLeft().toPointF(), picture)
                painter.setPen(QColor("white" if sheet is self._sheets[0] else AMBER))
                lines = (
                    metrics.elidedText(line, Qt.TextElideMode.ElideMiddle, cell.width())
                    for line in sheet.caption.splitlines()
                )
                top = cell.top() + min(round(corner.y()), cell.height()) - _GAP // 2
                above = QRect(cell.left(), 0, cell.width(), top)
                painter.drawText(above, flags.AlignBottom | flags.AlignHCenter, "\n".join(lines))
            foot = self.rect().adjusted(0, 0, 0, -_GAP)
            painter.drawText(foot, flags.AlignBottom | flags.AlignHCenter, self.comparison.caption)

    def mousePressEvent(self, event: Any) -> None:
        self._held = event.position()

    def mouseReleaseEvent(self, event: Any) -> None:
        """The canvas below must not get it."""

    def mouseMoveEvent(self, event: Any) -> None:
        moved, self._held = event.position() - self._held, event.position()
        if event.buttons():
            self._middle -= np.array([moved.x(), moved.y()]) / self._zoom
            self.update()
        self.pointed.emit(*self.under(event.position()).tolist())

    def wheelEvent(self, event: Any) -> None:
        factor = _ZOOM_A_NOTCH ** (-event.angleDelta().y() / _NOTCH)
        factor = np.clip(factor * self._span.max(), _NARROWEST, _WIDEST) / self._span.max()
        fixed = self.under(event.position())
        self._middle, self._span = fixed + (self._middle - fixed) * factor, self._span * factor
        self.update()

    @property
    def _sheets(self) -> list[Sheet]:
        assert self.comparison
        return self.comparison.sheets

    @property
    def _pitch(self) -> Pair:
        return np.array(self._sheets[0].pitch[::-1])

    @property
    def _zoom(self) -> Pair:
        """Screen pixels to an evidence pixel."""
        cell, pitch = self.cells()[0], self._pitch
        zoom: Pair = pitch * ((cell.width(), cell.height()) / (self._span * pitch)).min()
        return zoom

    def _picture(self, sheet: Sheet, cell: QRect) -> tuple[QPointF, QPixmap]:
        """The nearest pixel for each of the screen's, and where in the cell they start."""
        ratio, zoom, picked, starts = self.devicePixelRatioF(), self._zoom, [], []
        for axis, side in enumerate((cell.width(), cell.height())):
            offsets = (np.arange(round(side * ratio)) + 0.5) / ratio - side / 2
            places = (self._middle[axis] + offsets / zoom[axis] - sheet.corner[axis]) * sheet.scale
            inside = (places >= 0) & (places < sheet.pixels.shape[1 - axis])
            picked.append(places[inside].astype(int))
            starts.append(inside.argmax() / ratio)
        picture = pixmap(shown(sheet.pixels[np.ix_(*picked[::-1])], self._display(sheet)))
        picture.setDevicePixelRatio(ratio)
        return QPointF(*starts), picture

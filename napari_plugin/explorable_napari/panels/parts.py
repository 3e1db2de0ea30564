"""Small widgets that the panels share, and how they look."""

import html
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QColor, QIcon, QImage, QPainter, QPixmap, QTextBlockFormat, QTextCursor
from qtpy.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QTextEdit,
    QVBoxLayout,
    QWidget,
)

from explorable_napari.snapshot import Tone

# Translucent greys and solid accents read in napari's dark and light themes alike.
STYLE = """
QLabel[kind="heading"] { font-weight: bold; padding-top: 5px; }
QLabel[kind="title"] { font-weight: bold; font-size: 12pt; }
QLabel[kind="hint"] { color: #848d9b; }
QPushButton { padding: 4px 8px; }
QPushButton[kind="main"]:enabled { background: #3d6fe0; color: white; font-weight: bold; }
QPushButton[kind="main"]:hover { background: #5584ee; }
QPushButton[kind="link"] { background: none; color: #5584ee; text-align: left; padding: 3px 2px; }
QToolButton { background: rgba(128, 138, 155, 50); border-radius: 3px; padding: 3px 2px; }
QToolButton:hover { background: rgba(128, 138, 155, 110); }
QToolButton:checked { background: #4560c4; color: white; }
QLineEdit:disabled { background: rgba(128, 138, 155, 28); }
QTabWidget::pane { border: none; border-top: 1px solid rgba(128, 138, 155, 90); }
QTabBar, QTabBar::tab { background: none; border: none; border-radius: 0; }
QTabBar::tab { padding: 5px 12px; border-bottom: 3px solid transparent; }
QTabBar::tab:selected { background: none; border-bottom: 3px solid #5584ee; }
QTreeView, QListWidget, QPlainTextEdit { background: rgba(128, 138, 155, 28); border-radius: 3px; }
QTreeView::item, QListWidget::item { padding: 2px; }
QTreeView::item:selected, QListWidget::item:selected { background: #4560c4; color: white; }
QTreeView { selection-background-color: transparent; outline: 0; }
"""
AMBER = "#ffb000"
_PARAGRAPH_GAP = 5
_TONES: dict[Tone, str] = {
    "plain": "background: rgba(128, 138, 155, 50)",
    "good": "background: #1e5c3a; color: white",
    "caution": "background: #6b4e0c; color: white",
    "bad": "background: #9c2620; color: white",
}


def label(text: str = "", kind: str = "") -> QLabel:
    """A label that wraps, and never takes a user's text for markup."""
    widget = QLabel(text)
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setWordWrap(True)
    widget.setMinimumWidth(1)
    widget.setProperty("kind", kind)
    return widget


def tooltip(text: str) -> str:
    """As markup, so that Qt wraps it and never takes a user's text for markup of its own."""
    return "".join(f"<p>{html.escape(line)}</p>" for line in text.splitlines())


def button(text: str, action: Callable[[], object], tip: str = "", kind: str = "") -> QPushButton:
    widget = QPushButton(text)
    widget.setToolTip(tooltip(tip))
    widget.setProperty("kind", kind)
    widget.clicked.connect(lambda: action())
    return widget


def fill(layout: QBoxLayout, *members: QWidget | None, grow: QWidget | None = None) -> None:
    """Add ``members`` in order. None is a gap that takes the spare room, as does ``grow``."""
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for member in members:
        layout.addStretch(1) if member is None else layout.addWidget(member, int(member is grow))


def row(*members: QWidget | None, grow: QWidget | None = None) -> QWidget:
    fill(QHBoxLayout(widget := QWidget()), *members, grow=grow)
    return widget


def column(*members: QWidget | None, grow: QWidget | None = None) -> QWidget:
    fill(QVBoxLayout(widget := QWidget()), *members, grow=grow)
    return widget


def scrolling(content: QWidget) -> QScrollArea:
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    content.setContentsMargins(0, 6, 4, 0)
    area.setWidget(content)
    return area


def pixmap(pixels: NDArray[Any]) -> QPixmap:
    """From 8-bit grey or RGB, (height, width, channels)."""
    rgb = np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
    height, width = rgb.shape[:2]
    image = QImage(rgb.data, width, height, 3 * width, QImage.Format.Format_RGB888)
    return QPixmap.fromImage(image.copy())


def fitted(picture: QPixmap, width: int, height: int) -> QPixmap:
    """As large as fits. Enlarged pixels stay square, so that nothing looks sharper than it is."""
    modes = Qt.TransformationMode
    shrinks = picture.width() > width or picture.height() > height
    mode = modes.SmoothTransformation if shrinks else modes.FastTransformation
    return picture.scaled(width, height, Qt.AspectRatioMode.KeepAspectRatio, mode)


def icon(pixels: NDArray[Any], size: QSize) -> QIcon:
    """Centred on a ground of one size, so that a list's words line up, and never tinted."""
    ground, made = QPixmap(size), QIcon()
    ground.fill(Qt.GlobalColor.transparent)
    picture = fitted(pixmap(pixels), size.width(), size.height())
    with QPainter(ground) as painter:
        painter.drawPixmap(ground.rect().center() - picture.rect().center(), picture)
    for mode in (QIcon.Mode.Normal, QIcon.Mode.Selected):
        made.addPixmap(ground, mode)
    return made


class Gauge(QWidget):
    """A progress bar. Qt's own repaints the whole window, canvas included, inside `setValue`."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedSize(150, 10)
        self._span = 0.0, 0.0

    def show_share(self, share: float) -> None:
        self._span = 0, share
        self.update()

    def wander(self) -> None:
        start = self._span[1] % 1
        self._span = start, start + 0.125
        self.update()

    def paintEvent(self, event: Any) -> None:
        left, right = (round(end * self.width()) for end in self._span)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(128, 138, 155, 70))
            painter.fillRect(left, 0, right - left, self.height(), QColor("#3d6fe0"))


class Notice(QTextEdit):
    """Words on a coloured ground, as tall as they need up to a limit. Without words it is hidden."""

    def __init__(self, tallest: int = 120) -> None:
        super().__init__()
        self._tallest = tallest
        self.tone: Tone | None = None
        self.setReadOnly(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.document().setDocumentMargin(5)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)
        self.hide()

    @property
    def words(self) -> str:
        return str(self.toPlainText())

    def say(self, words: str, tone: Tone = "plain") -> None:
        if tone != self.tone:
            self.tone = tone
            self.setStyleSheet(f"QTextEdit {{ {_TONES[tone]}; border-radius: 3px; padding: 0 }}")
        if words != self.words:
            self.setPlainText(words)
            everything, spaced = QTextCursor(self.document()), QTextBlockFormat()
            everything.select(QTextCursor.SelectionType.Document)
            spaced.setBottomMargin(_PARAGRAPH_GAP)
            everything.mergeBlockFormat(spaced)
        self.setVisible(bool(words))

    def _fit(self) -> None:
        height = int(self.document().size().height()) + 2
        policy = Qt.ScrollBarPolicy
        long = height > self._tallest
        self.setVerticalScrollBarPolicy(
            policy.ScrollBarAsNeeded if long else policy.ScrollBarAlwaysOff
        )
        self.setFixedHeight(min(height, self._tallest))

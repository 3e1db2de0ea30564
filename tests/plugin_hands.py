"""A user's hands on a real window. Events go to the window, so a hidden or covered widget gets none."""

import os
import sys
import time

import numpy as np
import pytest
from qtpy.QtCore import QCoreApplication, QEvent, QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QScrollArea

from explorable_napari.launch import open_window
from explorable_napari.panels.workbench import TABS

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
CONTROL = Qt.KeyboardModifier.ControlModifier
PATIENCE, NAP = 600, 0.01
MOVE_SECONDS = 0.011
"""vispy drops a move that follows another within 10 ms."""
NESTING = 12
needs_display = pytest.mark.skipif(
    sys.platform == "linux" and not os.environ.get("DISPLAY"),
    reason="needs a display, such as Xvfb",
)


def pump():
    QApplication.processEvents()
    # A change of size climbs one parent in each round, and a click must not come in between.
    for _ in range(NESTING):
        QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    pump()
    while not condition():
        assert time.monotonic() < deadline, "the window never got there"
        time.sleep(NAP)  # Lets the worker run, which QTest.qWait would not.
        pump()


class Hands:
    def __init__(self, file=None, window=None):
        self.window = window = window or open_window(file)
        self.desk, self.viewer = window.desk, window.desk.viewer
        self.bench, self.history = window.workbench, window.history
        until(lambda: self.bench.complete and window.main.windowHandle().isExposed())
        self.settle()

    @property
    def session(self):
        return self.desk.controller.session

    @property
    def said(self):
        return self.bench.message.words

    def settle(self):
        until(lambda: self.desk.idle and not self.bench.explore.waiting)
        pump()

    def close(self):
        self.window.shut_down()
        self.viewer.close()
        pump()

    def click(self, widget, at=None, held=PLAIN, wait=True):
        place, handle = self._reach(widget, at), widget.window().windowHandle()
        QTest.mousePress(handle, LEFT, held, place)
        # A finger takes more than one turn of the event loop, and the button must still be under it.
        QApplication.processEvents()
        place = widget.mapTo(widget.window(), at or widget.rect().center())
        QTest.mouseRelease(handle, LEFT, held, place)
        if wait:
            self.settle()

    def _reach(self, widget, at=None):
        """Scroll to a widget, and give its place in the window."""
        pump()
        assert widget.isVisible(), self.said
        assert widget.isEnabled(), self.said
        at, parent = at or widget.rect().center(), widget.parentWidget()
        while parent:
            if isinstance(parent, QScrollArea):
                inside = widget.mapTo(parent.widget(), at)
                parent.ensureVisible(inside.x(), inside.y(), 0, 20)
            parent = parent.parentWidget()
        top = widget.window()
        place = widget.mapTo(top, at)
        under = top.childAt(place)
        assert under is widget or widget.isAncestorOf(under), f"{under} covers {widget}"
        return place

    def key(self, key, held=PLAIN):
        self._activate()
        QTest.keyClick(self.window.main.windowHandle(), key, held)
        self.settle()

    def type(self, entry, text, enter=True):
        self._activate()
        self.click(entry.native)
        entry.native.selectAll()
        QTest.keyClick(entry.native, Qt.Key.Key_Delete)
        for number, line in enumerate(str(text).split("\n")):
            if number:
                QTest.keyClick(entry.native, Qt.Key.Key_Return)
            QTest.keyClicks(entry.native, line)
        if enter:
            self.key(Qt.Key.Key_Return)

    def pick(self, box, words):
        """In a drop-down list, the first item that starts with ``words``."""
        index = box.findText(words, Qt.MatchFlag.MatchStartsWith | Qt.MatchFlag.MatchCaseSensitive)
        assert index >= 0, words
        self._activate()
        self._reach(box)
        # By key: Qt shuts the list again if the click that opened it takes 0.4 s.
        box.setFocus()
        QTest.keyClick(box, Qt.Key.Key_F4)
        view = box.view()
        until(view.isVisible)
        view.setCurrentIndex(box.model().index(index, 0))
        QTest.keyClick(view, Qt.Key.Key_Return)
        until(lambda: not view.isVisible())
        self.settle()
        assert box.currentIndex() == index

    def item(self, view, item, held=PLAIN):
        view.scrollToItem(item)
        self.click(view.viewport(), view.visualItemRect(item).center(), held)

    def variant(self, id, held=PLAIN):
        self.item(self.history.tree, self.history.items[id], held)

    def tab(self, title):
        bar = self.bench.tabs.tabBar()
        self.click(bar, bar.tabRect(TABS.index(title)).center())
        assert bar.currentIndex() == TABS.index(title), self.said

    def open(self, path):
        """From the Case tab, after closing whatever is open."""
        self.tab("Case")
        if self.desk.snapshot:
            self.click(self.bench.case.facts.shut)
        elif self.desk.look:
            self.click(self.bench.case.starting.back)
        self.type(self.bench.case.welcome.path, path)

    def on_canvas(self, x, y):
        """Where a point in evidence pixels is, in the canvas widget."""
        canvas, camera = self.window.canvas, self.viewer.scene.camera
        world = np.array([x, y]) * self.desk.ground.pitch[::-1]
        middle = np.array([canvas.width(), canvas.height()]) / 2
        return QPoint(
            *(middle + (world - camera.center[:0:-1]) * camera.zoom).round().astype(int).tolist()
        )

    def hover(self, x, y):
        """Move there, and wait until napari has seen exactly that move."""
        handle, place = self._target(x, y)
        # Qt passes on no move to where it believes that the pointer is already.
        for aside in (QPoint(), QPoint(1, 0), QPoint()):
            if self._move(handle, place + aside) and aside.isNull():
                return
        pytest.fail("the canvas did not get the move")

    def _move(self, handle, place):
        events, taken = self.viewer.window._qt_viewer.canvas.events, []
        spot = self.window.canvas.mapFrom(self.window.main, place)
        events.mouse_move.connect(note := lambda event: taken.append(tuple(event.pos)))
        time.sleep(MOVE_SECONDS)
        QTest.mouseMove(handle, place)
        events.mouse_move.disconnect(note)
        if spot.toTuple() not in taken:
            return False
        # napari itself takes moves from a timer.
        world = self.viewer.canvas_to_world((spot.y(), spot.x()), (0, 0))
        until(lambda: np.allclose(self.viewer.cursor.position, world))
        return True

    def tap(self, *points):
        for point in points:
            self.hover(*point)
            self.click(self.window.canvas, self.on_canvas(*point))

    def drag(self, *points, wait=True):
        self.hover(*points[0])
        handle, place = self._target(*points[0])
        QTest.mousePress(handle, LEFT, PLAIN, place)
        # napari starts a shape at the first move, and sizes it from the second.
        for point in (np.mean(points[:2], 0), *points[1:]):
            self.hover(*point)
        QTest.mouseRelease(handle, LEFT, PLAIN, self._target(*points[-1])[1])
        if wait:
            self.settle()

    def _target(self, x, y):
        main, canvas = self.window.main, self.window.canvas
        assert canvas.rect().contains(self.on_canvas(x, y))
        return main.windowHandle(), canvas.mapTo(main, self.on_canvas(x, y))

    def _activate(self):
        if not self.window.main.isActiveWindow():
            self.window.main.activateWindow()
            until(self.window.main.isActiveWindow)

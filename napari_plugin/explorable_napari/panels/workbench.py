"""The Workbench panel: a tab for each part of the job, in the order in which it is best done."""

from typing import TYPE_CHECKING

from qtpy.QtWidgets import QTabWidget, QVBoxLayout, QWidget

from explorable_audit.wording import cautions
from explorable_napari.desk import Desk
from explorable_napari.panels.case import CasePage
from explorable_napari.panels.parts import STYLE, Notice, column, fill, label

if TYPE_CHECKING:
    from explorable_napari.panels.explore import ExplorePage
    from explorable_napari.panels.handing import TaskPage
    from explorable_napari.panels.testing import QuestionPage

TABS = ("Case", "Test", "Explore", "Tasks")


class Workbench(QWidget):
    """Its last three pages need the engine, and appear when the worker has imported that."""

    test: "QuestionPage"
    explore: "ExplorePage"
    tasks: "TaskPage"

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, self.complete = desk, False
        self.tabs, self.case, self.message = QTabWidget(), CasePage(desk), Notice(110)
        self.tabs.tabBar().setExpanding(True)
        self.tabs.addTab(self.case, TABS[0])
        for title in TABS[1:]:
            self.tabs.addTab(column(label("Loading...", "hint"), None), title)
        fill(QVBoxLayout(self), self.tabs, self.message, grow=self.tabs)
        self.setContentsMargins(0, 0, 4, 4)
        self.setMinimumWidth(380)
        self.setStyleSheet(STYLE)
        self.tabs.currentChanged.connect(self._turned)
        desk.said.connect(self.message.say)
        desk.loaded.connect(self._complete)
        desk.replaced.connect(self._replaced)
        self._replaced()

    def turn_to(self, title: str) -> None:
        self.tabs.setCurrentIndex(TABS.index(title))

    def start_task(self, name: str) -> None:
        if self.complete:
            self.turn_to("Tasks")
            self.tasks.choose(name)
            if name == "verify":
                self.tasks.form["other_session"].set("")
                self.tasks.start()

    def _complete(self) -> None:
        from explorable_napari.panels.explore import ExplorePage
        from explorable_napari.panels.handing import TaskPage
        from explorable_napari.panels.testing import QuestionPage

        desk, shown = self._desk, self.tabs.currentIndex()
        self.test, self.explore, self.tasks = QuestionPage(desk), ExplorePage(desk), TaskPage(desk)
        self.tabs.blockSignals(True)
        for index, page in enumerate((self.test, self.explore, self.tasks), 1):
            self.tabs.removeTab(index)
            self.tabs.insertTab(index, page, TABS[index])
        self.complete = True
        self._allow()
        self.tabs.setCurrentIndex(shown)
        self.tabs.blockSignals(False)
        if shown:
            self._turned()

    def _allow(self) -> None:
        for title in ("Test", "Explore"):
            self.tabs.setTabEnabled(TABS.index(title), bool(self._desk.snapshot))

    def _replaced(self) -> None:
        """A fresh session starts with a test, since exploring first would spoil a blind one."""
        snapshot = self._desk.snapshot
        self.turn_to("Case")
        self._allow()
        if snapshot and len(snapshot.rows) == 1 and not snapshot.read_only:
            self.turn_to("Case" if cautions(snapshot.opened) else "Test")

    def _turned(self) -> None:
        self.message.say("")
        if take_up := getattr(self.tabs.currentWidget(), "take_up", None):
            take_up()
        else:
            self._desk.drawing.arm("pan")

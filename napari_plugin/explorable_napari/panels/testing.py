"""The Test tab: a form for each question, and what was found."""

from contextlib import suppress
from typing import Any

from qtpy.QtWidgets import QComboBox, QStackedWidget

from explorable import InputError
from explorable.verdicts import QUESTIONS
from explorable.verdicts.patterns.pattern import Pattern
from explorable_napari.desk import Desk
from explorable_napari.jobs import Job
from explorable_napari.panels.entries import shrinkable
from explorable_napari.panels.finding import FindingView
from explorable_napari.panels.forms import READ_ONLY, FormPage
from explorable_napari.panels.parts import Notice, button, column, fill, row, scrolling
from explorable_napari.snapshot import Outcome

_BLIND = "Still blind: no candidate has been named or seen in this session."
_ENDING = "This test names a candidate or a part of one, so neither it nor any later test is blind."
_NOT_BLIND = "No longer blind: a candidate has been named or seen in this session."


def _names_a_candidate(values: dict[str, Any]) -> bool:
    """As `Question.prompted` will find, but without reading any file."""
    with suppress(InputError):
        if "pattern" in values and Pattern.parse(values["pattern"]).narrowed:
            return True
    return any("candidate" in name for name in values)


class QuestionPage(FormPage):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk, QUESTIONS)
        self.blindness = Notice(60)
        self.run = button("Run the test", self._run, kind="main")
        self.earlier = button("Results", self._show_latest, "The tests of this session so far.")
        area = scrolling(column(self.body, None))
        asking = column(area, self.blindness, row(self.earlier, self.run, grow=self.run), grow=area)
        self.results = shrinkable(QComboBox())
        self.finding = FindingView(desk)
        self.again = button("Another test", self._ask_again)
        heading = row(self.results, self.again, grow=self.results)
        heading.setContentsMargins(0, 6, 0, 0)
        self._pages = QStackedWidget()
        self._pages.addWidget(asking)
        self._pages.addWidget(column(heading, self.finding, grow=self.finding))
        fill(self.layout(), self._pages)  # type: ignore[arg-type]
        self.results.activated.connect(self._show_result)
        desk.changed.connect(self._refresh)
        desk.replaced.connect(self._start_over)
        desk.jobs.busy.connect(self._enable)
        self.present()
        self._start_over()

    def present(self) -> None:
        super().present()
        self.run.setText("Measure" if self.name == "measure" else "Run the test")
        self._refresh()

    def take_up(self) -> None:
        if self.body.isVisible():
            super().take_up()

    def edited(self, name: str) -> None:
        self._refresh()

    def _start_over(self) -> None:
        self.results.clear()
        self._pages.setCurrentIndex(0)
        if snapshot := self.desk.snapshot:
            self.choose("lesion" if snapshot.opened.evidence.modality else "text")
            self._refresh()
            if snapshot.results:
                self._show_latest()

    def _ask_again(self) -> None:
        self._pages.setCurrentIndex(0)
        self.desk.stage.leave_comparison()
        self.take_up()

    def _run(self) -> None:
        desk, question = self.desk, QUESTIONS[self.name]
        if (values := self.checked()) is None:
            return
        desk.run(
            lambda progress: desk.controller.test(question(**values), progress),
            self._show,
            title="Measuring" if self.name == "measure" else "Testing",
        )

    def _show_latest(self) -> None:
        self._show_result(self.results.count() - 1)

    def _show_result(self, index: int) -> None:
        record = self.results.itemData(index)
        self.desk.jobs.start(
            Job(lambda _: self.desk.controller.outcome(record), self._show, key="result")
        )

    def _show(self, outcome: Outcome) -> None:
        self.results.setCurrentIndex(self.results.findData(outcome.result.record))
        self.finding.present(outcome)
        self._pages.setCurrentIndex(1)
        if self.isVisible():
            self.desk.drawing.arm("pan")

    def _refresh(self) -> None:
        if snapshot := self.desk.snapshot:
            for record, title in snapshot.results[self.results.count() :]:
                self.results.addItem(title, record)
            self.earlier.setVisible(bool(snapshot.results))
            named = _names_a_candidate(self.form.values())
            if snapshot.read_only:
                self.blindness.say(READ_ONLY)
            elif "at" in self.declaration.model_fields:
                self.blindness.say("")
            elif not snapshot.blind:
                self.blindness.say(_NOT_BLIND)
            else:
                self.blindness.say(*((_ENDING, "caution") if named else (_BLIND, "good")))
        self._enable()

    def _enable(self) -> None:
        snapshot = self.desk.snapshot
        self.run.setEnabled(bool(snapshot and not snapshot.read_only and not self.desk.jobs.title))

"""What a test found: its answer, its rivals and their verdicts, and its pictures."""

import math

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QPixmap
from qtpy.QtWidgets import (
    QDialog,
    QHeaderView,
    QLabel,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from explorable_audit.findings import Candidate, Finding, Illustration
from explorable_audit.wording import number, visible, weight_of
from explorable_napari.desk import Desk
from explorable_napari.panels.parts import (
    Notice,
    button,
    column,
    fill,
    fitted,
    label,
    pixmap,
    row,
    scrolling,
)
from explorable_napari.snapshot import Outcome

_RANKED, _ROWS_IN_VIEW = 20, 5
_WIDTH, _HEIGHT = 340, 260
_LARGE = 1100, 520
_VERDICTS = {"excluded": "#e8625a", "not excluded": "#35ad6e", "inconclusive": "#cc9a22"}


class FindingView(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, self._variants, self._rivals = desk, dict[str, str](), list[Candidate]()
        self.answer, self.weight = Notice(10_000), label()
        self.table = QTreeWidget()
        self.table.setHeaderLabels(["Rank", "Candidate", "Verdict", "Variant"])
        self.table.setRootIsDecorated(False)
        self.table.header().setStretchLastSection(False)
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.header().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        self.table.currentItemChanged.connect(self._pick)
        self.table.itemClicked.connect(self._pick)
        self.compare = button("Show the variants side by side", self._compare)
        self._details, self._holder = QWidget(), column()
        parts = self.answer, self.table, self.weight, self.compare, self._holder, None
        self.area = scrolling(column(*parts))
        fill(QVBoxLayout(self), self.area)

    def present(self, outcome: Outcome) -> None:
        finding, self._variants = outcome.result.finding, outcome.variants
        self.answer.say(visible(finding.answer), "caution" if finding.inconclusive else "plain")
        self._list(finding)
        self.compare.setVisible(len(self._variants) > 1)
        pictures = [_Pictures(each, outcome) for each in finding.illustrations]
        self._details.deleteLater()
        self._details = column(*pictures[:1], *_sections(finding), *pictures[1:])
        self._holder.layout().addWidget(self._details)  # type: ignore[union-attr]
        self.area.verticalScrollBar().setValue(0)

    def _list(self, finding: Finding) -> None:
        """The candidates that the examiner named, then the best of the others."""
        ranks = {rival.text: rank for rank, rival in enumerate(finding.ranking, 1)}
        named = {rival.text for rival in finding.candidates}
        others = [rival for rival in finding.ranking[:_RANKED] if rival.text not in named]
        self._rivals = [
            *sorted(finding.candidates, key=lambda r: ranks.get(r.text, math.inf)),
            *others,
        ]
        self.table.clear()
        for rival in self._rivals:
            text = visible(rival.text, one_line=True) + " (named)" * bool(
                others and rival.text in named
            )
            shown = self._variants.get(rival.text, "")
            item = QTreeWidgetItem([str(ranks.get(rival.text, "")), text, rival.verdict, shown])
            item.setForeground(2, QColor(_VERDICTS[rival.verdict]))
            self.table.addTopLevelItem(item)
        rows = min(len(self._rivals), _ROWS_IN_VIEW) * self.table.sizeHintForRow(0)
        self.table.setFixedHeight(max(rows, 0) + self.table.header().sizeHint().height() + 6)
        self.table.setVisible(bool(self._rivals))
        self.weight.setVisible(bool(self._rivals))
        self.weight.setText('Click a candidate to see it. "Not excluded" does not identify.')

    def _pick(self, item: QTreeWidgetItem | None) -> None:
        if item is None:
            return
        rival = self._rivals[self.table.indexOfTopLevelItem(item)]
        unseen = "" if rival.text in self._variants else " It has no variant to show."
        self.weight.setText(visible(f"{rival.text}: {weight_of(rival) or rival.verdict}.{unseen}"))
        if not unseen:
            self._desk.select(self._variants[rival.text])

    def _compare(self) -> None:
        self._desk.stage.show("side by side", list(self._variants.values()))


def _sections(finding: Finding) -> list[QWidget]:
    possible = [f"{n}:\u00a0{each}" for n, each in enumerate(finding.possible, 1)]
    figures = [f"{name}: {number(value)}" for name, value in finding.figures.items()]
    sections = {
        "Still possible at each position": [";  ".join(possible)] * bool(possible),
        "Remarks": list(finding.remarks),
        "How often this is wrong": [finding.error_rate],
        "Figures": ["\n".join(figures)] * bool(figures),
        **{
            name[:1].upper() + name[1:]: ["; ".join(f"{x:g}: {y:.3g}" for x, y in points)]
            for name, points in finding.curves.items()
        },
    }
    return [
        column(label(visible(title), "heading"), *(label(visible(line)) for line in lines))
        for title, lines in sections.items()
        if lines
    ]


class _Pictures(QWidget):
    """An illustration."""

    def __init__(self, illustration: Illustration, outcome: Outcome) -> None:
        super().__init__()
        self._illustration = illustration
        self._pictures = [pixmap(outcome.pictures[panel.pixels]) for panel in illustration.panels]
        self.enlarge = button("Enlarge", self._enlarge, kind="link")
        heading = label(visible(illustration.title), "heading")
        fill(
            QVBoxLayout(self),
            row(heading, self.enlarge, grow=heading),
            self._laid_out(_WIDTH, _HEIGHT),
        )

    def _enlarge(self) -> None:
        dialog = QDialog(self)
        dialog.setWindowTitle(visible(self._illustration.title))
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        QVBoxLayout(dialog).addWidget(self._laid_out(*_LARGE))
        dialog.show()

    def _laid_out(self, width: int, height: int) -> QWidget:
        illustration, each = self._illustration, width // len(self._pictures) - 6

        def panel(words: str, picture: QPixmap) -> QWidget:
            frame = QLabel()
            frame.setPixmap(fitted(picture, each, height))
            return column(frame, *[label(visible(words), "hint")] * (len(self._pictures) > 1), None)

        panels = map(panel, (panel.label for panel in illustration.panels), self._pictures)
        caption = [label(visible(illustration.caption), "hint")] if illustration.caption else []
        return column(row(*panels), *caption)

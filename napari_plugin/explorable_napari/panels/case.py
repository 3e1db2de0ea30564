"""The Case tab: what to open, how to start a session, and the facts of the one that is open."""

import getpass
import html
import os
import textwrap
from collections.abc import Callable
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QStackedWidget, QVBoxLayout, QWidget

from explorable.models import model_record
from explorable_audit.wording import cautions, frames_of, visible
from explorable_napari import recent, samples
from explorable_napari.desk import Desk
from explorable_napari.jobs import Job
from explorable_napari.panels.entries import Browsing, Form, Typed, browse, typed_path
from explorable_napari.panels.parts import Notice, button, column, fill, label, row, scrolling
from explorable_napari.panels.starting import StartForm, model_entry

_FACT = '<tr><td style="color: #848d9b; white-space: nowrap">{}</td><td>{}</td></tr>'
_ABOUT = (
    "A coarse image fits many sharp ones. Explore them, test what could be there, and hand over "
    "a record that anyone can check."
)


class Welcome(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self.path = Typed("", "Or type or paste a path, then Enter")
        self.examiner = Typed("", getpass.getuser())
        self.recent = QListWidget()
        self.recent.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.recent.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.clip = button("A plate in a clip", lambda: self._sample(samples.clip))
        self.ct = button("A CT slice", lambda: self._sample(samples.ct))
        forget = button("Clear the list", self._forget, "The sessions themselves stay.", "link")
        self._recents = column(row(label("Recent sessions", "heading"), None, forget), self.recent)
        page = column(
            label(_ABOUT),
            Form({"examiner": self.examiner}, {"examiner": "Your name, for the record."}),
            label("Open", "heading"),
            row(
                button("Image or clip", lambda: self._browse("open"), "Or a DICOM file.", "main"),
                button("Folder", lambda: self._browse("folder"), "DICOM, or numbered stills."),
                button("Session", lambda: self._browse("open", "Sessions (*.xsr)")),
            ),
            self.path,
            label("You can also drop a file or a folder on the picture area.", "hint"),
            label("Practise on a sample", "heading"),
            row(self.clip, self.ct),
            self._recents,
            None,
        )
        fill(QVBoxLayout(self), scrolling(page))
        self.path.native.returnPressed.connect(self._enter)
        self.examiner.widget.changed.connect(self._name)
        self.recent.itemClicked.connect(self._reopen)
        desk.replaced.connect(self._list)
        self._list()

    def _name(self, name: str) -> None:
        self._desk.examiner = name.strip()

    def _enter(self) -> None:
        if self.path.value.strip():
            self._desk.open(typed_path(self.path.value))

    def _browse(self, browsing: Browsing, kinds: str = "") -> None:
        if path := browse(self, browsing, kinds):
            self._desk.open(Path(path))

    def _sample(self, make: Callable[[], Path]) -> None:
        self._desk.jobs.start(
            Job(lambda _: make(), self._desk.open, "Making the sample", opens=True)
        )

    def _reopen(self, item: QListWidgetItem) -> None:
        self._desk.open(Path(item.data(Qt.ItemDataRole.UserRole)))

    def _forget(self) -> None:
        recent.forget()
        self._list()

    def _list(self) -> None:
        self.path.set("")
        self.examiner.set(self._desk.examiner)
        self.recent.clear()
        for path in recent.sessions():
            words = (visible(str(part), one_line=True) for part in (path.name, path.parent))
            item = QListWidgetItem("\n".join(words), self.recent)
            item.setData(Qt.ItemDataRole.UserRole, str(path))
        self._recents.setVisible(bool(self.recent.count()))


class Facts(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self.title, self.facts, self.cautions = label(kind="title"), label(), Notice(10_000)
        self.facts.setTextFormat(Qt.TextFormat.RichText)
        self.facts.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.examiner = Typed("", getpass.getuser())
        naming = Form({"you": self.examiner}, {"you": "Your name, for the records that you add."})
        self.model, self.card = model_entry(), Notice(10_000)
        self.restart = button("Add a first variant by this model", self._restart)
        self.allow = button("Allow changes", self._allow, "Changes are added to its record.")
        self.shut = button("Close the session", desk.close, "Every step is already saved.")
        self._models = column(
            label("Try another model", "heading"), self.model, self.restart, self.card
        )
        area = scrolling(column(self.title, self.facts, self.cautions, naming, self._models, None))
        fill(QVBoxLayout(self), area, row(self.allow, self.shut), grow=area)
        self.model.changed.connect(self._describe)
        self.examiner.changed.connect(self._name)
        desk.replaced.connect(self._present)

    def _present(self) -> None:
        if not (snapshot := self._desk.snapshot):
            return
        opened, (height, width) = snapshot.opened, snapshot.evidence.pixels.shape[:2]
        evidence, (x, y) = opened.evidence, opened.evidence.origin
        lines = {
            "Case": opened.case_id,
            "Opened by": opened.examiner,
            "Question": opened.question,
            "Evidence": f"{evidence.name}; {evidence.format}; {frames_of(evidence)}",
            "SHA-256": " ".join(textwrap.wrap(evidence.sha256, 8)),
            "Decoding": "; ".join(evidence.notes),
            "Crop": f"{width}x{height} pixels at {x},{y}",
            "Camera": f"{opened.camera.name}, x{opened.camera.scale}. {opened.camera.basis}",
            "Tolerance": f"{opened.tolerance} levels" * bool(opened.tolerance),
            "Folder": str(snapshot.path.absolute().parent).replace(os.sep, f"{os.sep}\u200b"),
        }
        self.title.setText(visible(snapshot.path.name) + " (read-only)" * snapshot.read_only)
        rows = (
            _FACT.format(name, html.escape(visible(text))) for name, text in lines.items() if text
        )
        self.facts.setText(f'<table cellspacing="5">{"".join(rows)}</table>')
        self.cautions.say(visible("\n".join(cautions(opened))), "caution")
        self.card.say("")
        self.examiner.set(self._desk.examiner)
        self.allow.setVisible(snapshot.read_only)
        self._models.setVisible(not snapshot.read_only)

    def _name(self) -> None:
        desk = self._desk
        who = desk.examiner = self.examiner.value.strip()
        desk.run(lambda _: desk.controller.act_as(who))

    def _describe(self) -> None:
        def show(card: dict[str, str]) -> None:
            self.card.say(visible("\n\n".join(f"{name}: {text}" for name, text in card.items())))

        model = self.model.value
        self._desk.jobs.start(
            Job(lambda _: model_record(model, {}).card if model else {}, show, key="card")
        )

    def _restart(self) -> None:
        desk, model = self._desk, self.model.value or None
        desk.run(
            lambda progress: desk.controller.restart(model, progress),
            desk.stage.show_variant,
            title="Making the first variant",
        )

    def _allow(self) -> None:
        if self._desk.snapshot:
            self._desk.open(self._desk.snapshot.path, read_only=False)


class CasePage(QStackedWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self.welcome, self.starting, self.facts = Welcome(desk), StartForm(desk), Facts(desk)
        for page in (self.welcome, self.starting, self.facts):
            self.addWidget(page)
        desk.replaced.connect(self._turn)

    def _turn(self) -> None:
        desk = self._desk
        self.setCurrentWidget(
            self.facts if desk.snapshot else self.starting if desk.look else self.welcome
        )

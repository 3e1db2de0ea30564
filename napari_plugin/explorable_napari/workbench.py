"""The dock widget."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
from magicgui import widgets
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QApplication,
    QFileDialog,
    QListWidget,
    QScrollArea,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

import explorable
from explorable.engine.outcome import Preview
from explorable.tools import Tool
from explorable_audit.wording import visible
from explorable_napari.controller import Controller, suggest_session
from explorable_napari.jobs import Jobs, Work
from explorable_napari.layers import Canvas
from explorable_napari.pages import CasePage, ExplorePage, plain_label, row

_BADGE = "padding: 5px; border-radius: 3px; color: white; background: {}"


class Workbench(QWidget):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.controller, self.jobs = Controller(), Jobs()
        self.canvas = Canvas(napari_viewer, self.controller)
        self.case, self.explore = CasePage(), ExplorePage()
        self.variants = QListWidget()
        self.badge, self.message = plain_label(), plain_label()
        self.progress = widgets.ProgressBar(max=100)
        actions: dict[str, Callable[[], None]] = {
            "Undo": lambda: self._run(lambda _: self.controller.session.undo()),
            "Redo": lambda: self._run(lambda _: self.controller.session.redo()),
            "Flip": self.canvas.flip,
            "Verify": self._verify,
            "Export": lambda: self._save_as("Images (*.png *.tif)", self.export),
            "Report": lambda: self._save_as("Reports (*.pdf *.html *.json)", self.report),
            "Cancel": self.jobs.cancel,
        }
        self.buttons = {text: widgets.PushButton(text=text) for text in actions}
        for text, action in actions.items():
            self.buttons[text].native.clicked.connect(lambda _=False, action=action: action())
        self.buttons["Flip"].tooltip = "Switch between the variant and the evidence (F)."
        self._lay_out()
        self.case.open.clicked.connect(lambda: self.open(Path(str(self.case.file.value))))
        self.explore.apply.clicked.connect(self._apply)
        self.explore.preview.clicked.connect(self._preview)
        self.variants.currentRowChanged.connect(self._select)
        self.jobs.busy.connect(self._set_busy)
        self.jobs.progressed.connect(self._show_progress)
        self.jobs.previewed.connect(self._show_preview)
        self.jobs.said.connect(self._say)
        napari_viewer.bind_key("f", lambda _: self.canvas.flip(), overwrite=True)
        if application := QApplication.instance():
            application.aboutToQuit.connect(self.shut_down)
        controller = self.controller
        self.destroyed.connect(lambda: controller.close())
        self._set_busy(False)

    def open(self, file: Path) -> None:
        options = self.case.settings()

        def work(progress: Any) -> bool:
            self.controller.open(file, progress=progress, **options)
            return True

        def opened(succeeded: bool | None) -> None:
            if succeeded:
                self.canvas.reset()
                self._refresh()
                self.case.session.value = suggest_session()
                self.tabs.setCurrentIndex(1)

        self.jobs.start(work, opened)

    def export(self, path: Path) -> None:
        self._run(lambda _: f"Wrote {self.controller.session.export(path)}")

    def report(self, path: Path) -> None:
        def work(_: Any) -> str:
            result = explorable.write_report(self.controller.session.store.path, path)
            return f"Wrote {path}. {result.lines()[0]}"

        self._run(work)

    def shut_down(self) -> None:
        """Stop any work, and leave the session as one file."""
        self.jobs.cancel(wait=True)
        self.controller.close()

    def _lay_out(self) -> None:
        self.tabs = QTabWidget()
        for title, page in (("Case", self.case), ("Explore", self.explore)):
            page.native.layout().addStretch()
            area = QScrollArea(widgetResizable=True)
            area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
            area.setWidget(page.native)
            self.tabs.addTab(area, title)
        *always, cancel = self.buttons.values()
        self._actions, self._working = (
            [self.explore.buttons, row(*always)],
            row(self.progress, cancel),
        )
        self.variants.setMaximumHeight(68)
        self.setMinimumWidth(420)
        layout = QVBoxLayout(self)
        layout.setSpacing(4)
        layout.addWidget(self.tabs, 1)
        layout.addWidget(self._actions[0].native)
        layout.addWidget(self.variants)
        for part in (self.badge, self._actions[1], self._working, self.message):
            layout.addWidget(part.native)

    def _tool(self) -> Callable[[], Tool]:
        """Reads the widgets now, and leaves reading files to the worker."""
        name = self.explore.tool.value
        values, (shape, kind) = self.explore.forms[name].values(), self.canvas.drawn()
        return lambda: self.controller.tool(name, values, shape, kind)

    def _apply(self) -> None:
        tool = self._tool()
        self._run(lambda progress: self.controller.session.apply(tool(), progress=progress))

    def _preview(self) -> None:
        def show(preview: Preview | None) -> None:
            if preview:
                self.canvas.preview(preview)
                self._say(
                    f"Preview, not yet a variant{f': {preview.misfit}' if preview.misfit else ''}"
                )

        tool = self._tool()
        self.jobs.start(lambda _: self.controller.session.preview(tool()), show)

    def _select(self, index: int) -> None:
        self._run(lambda _: self.controller.session.select(self.controller.session.variants[index]))

    def _verify(self) -> None:
        self._run(lambda _: "\n".join(self.controller.session.verify().lines()[:2]))

    def _save_as(self, kinds: str, write: Callable[[Path], None]) -> None:
        path, _ = QFileDialog.getSaveFileName(
            self, filter=kinds, options=QFileDialog.Option.DontConfirmOverwrite
        )
        if path:
            write(Path(path))

    def _run(self, work: Work) -> None:
        """Do ``work``, then show the session as it is, and the result if that is a sentence."""

        def done(result: object) -> None:
            if isinstance(result, str):
                self._say(result)
            self._refresh()

        self.jobs.start(work, done)

    def _refresh(self) -> None:
        if not self.controller.is_open:
            return
        self.canvas.refresh()
        badge, choices = self.controller.badge(), self.controller.variant_choices()
        self.badge.value = visible(badge.text)
        self.badge.native.setStyleSheet(_BADGE.format("#1e5c3a" if badge.holds else "#9c2620"))
        self.variants.blockSignals(True)
        self.variants.clear()
        self.variants.addItems([visible(words, one_line=True) for words, _ in choices])
        self.variants.setCurrentRow(
            [id for _, id in choices].index(self.controller.session.variant().id)
        )
        self.variants.blockSignals(False)

    def _set_busy(self, busy: bool) -> None:
        ready = self.controller.is_open and not busy
        self.case.enabled = not busy
        for part in (self.explore.native, self.variants, *(a.native for a in self._actions)):
            part.setEnabled(ready)
        self._working.native.setVisible(busy)
        self.progress.value = 0
        if ready:
            self.variants.setFocus()

    def _show_progress(self, fraction: float) -> None:
        self.progress.value = round(100 * fraction)

    def _show_preview(self, preview: Preview) -> None:
        self.canvas.preview(preview)

    def _say(self, words: str) -> None:
        self.message.value = visible(words)
        self.message.native.setVisible(bool(words))

"""The Tasks tab: exports, reports, signatures, checks and batches."""

from pathlib import Path
from typing import Any

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices

from explorable_audit.wording import visible
from explorable_napari import recent
from explorable_napari.chores import TASKS
from explorable_napari.desk import Desk
from explorable_napari.panels.entries import File, Secret
from explorable_napari.panels.forms import FormPage
from explorable_napari.panels.parts import Notice, button, column, fill, row, scrolling
from explorable_napari.snapshot import Snapshot, Tone
from explorable_napari.tasks import Done
from explorable_napari.wording import in_panel_words

_READABLE = (".pdf", ".html", ".png", ".csv")
_TONES: dict[bool | None, Tone] = {True: "good", False: "bad", None: "plain"}
_MOST_LINES = 400


class TaskPage(FormPage):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk, TASKS)
        self.run = button("", self.start, kind="main")
        self.verdict, self.details = Notice(10_000), Notice(10_000)
        self._written: Path | None = None
        self._suggested: dict[str, str] = {}
        self._view = button("Open it", lambda: _open(self._written))
        folder = button("Show its folder", lambda: _open(self._written and self._written.parent))
        self._openers = row(self._view, folder)
        results = column(self.verdict, self._openers, self.details)
        results.setContentsMargins(0, 8, 0, 0)
        area = scrolling(column(self.body, results, None))
        fill(self.layout(), area, self.run, grow=area)  # type: ignore[arg-type]
        desk.changed.connect(self._refresh)
        desk.replaced.connect(self._start_over)
        desk.jobs.busy.connect(self._enable)
        self.present()
        self._start_over()

    def present(self) -> None:
        super().present()
        self.run.setText(TASKS[self.name].verb)
        self._show(Done(""))
        self._refresh()

    def take_up(self) -> None:
        """Fill in what the window already knows."""
        super().take_up()
        look = self.desk.look
        known = {"evidence": str(look.path) if look else "", "examiner": self.desk.examiner}
        for name in known.keys() & self.form.entries.keys():
            self.form[name].set(self.form[name].value or known[name])

    def start(self) -> None:
        task, desk = TASKS[self.name], self.desk
        if (values := self.checked()) is None:
            return
        if desk.snapshot and task.suggestion:
            values["output"] = desk.snapshot.path.parent / values["output"]
        for entry in self.form.entries.values():
            if isinstance(entry, Secret):
                entry.set("")
        self._show(Done(""))

        def finished(done: Done) -> None:
            # Under another task's form, it would pass for the result of that.
            self.choose(task.name())
            self._show(done)

        desk.run(
            lambda progress: task(**values).run(desk.controller, progress),
            finished,
            title=task.title,
        )

    def _start_over(self) -> None:
        self.choose("export" if self.desk.snapshot else "camera")

    def _show(self, done: Done) -> None:
        self.verdict.say(visible(done.verdict), _TONES[done.ok])
        lines = list(done.details)
        if (left_out := len(lines) - _MOST_LINES) > 1:
            lines[_MOST_LINES - 1 : -1] = [f"({left_out:,} more lines)"]
        self.details.say(visible(in_panel_words("\n".join(lines))))
        self._written = done.written
        self._openers.setVisible(bool(done.written))
        self._view.setVisible(bool(done.written and done.written.suffix.lower() in _READABLE))

    def _refresh(self) -> None:
        """Suggest a free name beside the session, unless the user has typed one."""
        snapshot, pattern = self.desk.snapshot, TASKS[self.name].suggestion
        if snapshot and pattern:
            output, folder = self.form["output"], snapshot.path.parent
            assert isinstance(output, File)
            output.folder = folder
            if output.value in ("", self._suggested.get(self.name)):
                image = _image_name(snapshot, self.form.values())
                name = pattern.format(stem=snapshot.path.stem, image=image)
                self._suggested[self.name] = recent.free_name(folder, name).name
                output.set(self._suggested[self.name])
            for name in {"all_slices", "file_with"} & self.form.entries.keys():
                self.form.show_entry(name, snapshot.opened.evidence.axis == "slices")
        self._enable()

    def edited(self, name: str) -> None:
        self._refresh()

    def _enable(self) -> None:
        snapshot, needs = self.desk.snapshot, TASKS[self.name].needs
        possible = needs == "nothing" or (
            snapshot and (needs == "a session" or not snapshot.read_only)
        )
        self.run.setEnabled(bool(possible and not self.desk.jobs.title))


def _image_name(snapshot: Snapshot, given: dict[str, Any]) -> str:
    """For an export: what it shows, and a suffix that can hold its values."""
    what, id = given.get("what", "variant"), snapshot.variant.id
    if what not in ("variant", "evidence"):
        return f"{id}-{what}.png"
    subject = id if what == "variant" else what
    if snapshot.opened.evidence.axis == "slices":
        return f"{subject}-series" if given.get("all_slices") else f"{subject}.dcm"
    return f"{subject}.png" if snapshot.evidence.pixels.dtype in ("u1", "u2") else f"{subject}.tif"


def _open(path: Path | None) -> None:
    if path:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(path.absolute())))

"""The Explore tab: a form for each tool, its preview, and the alternatives to adopt from."""

import math
from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QLabel

from explorable import InputError
from explorable.tools import TOOLS, Adopt, Tool
from explorable_napari.desk import Desk
from explorable_napari.jobs import Job, Report
from explorable_napari.marks import SHADES
from explorable_napari.panels.entries import Choice, Colour, Form, Knob, Typed
from explorable_napari.panels.forms import READ_ONLY, FormPage, form_for
from explorable_napari.panels.gallery import Gallery
from explorable_napari.panels.parts import Notice, button, column, fill, row, scrolling
from explorable_napari.sheets import Sheet

_KNOB_MILLISECONDS = 30
_RECORDED_MILLISECONDS = 250
"""A preview of outside content is a record, so a drag leaves at most four a second."""
_BRINGS_NOTHING_IN = (
    *("structure", "style", "variance", "magnitude", "periodicity"),
    *("brightness", "smooth", "alternatives", "adopt", "average"),
)
"""These tools can be previewed unasked. Any other is taken to end a session's blindness."""
_ENDS_BLINDNESS = (
    "No candidate has been seen yet, so a test now would be blind. "
    "Previewing or applying this tool ends that."
)


class ExplorePage(FormPage):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk, TOOLS)
        self.gallery, self.notice = Gallery(desk), Notice(70)
        self._previewed = ""
        """What to say for as long as the preview is on the canvas."""
        self.shade = Knob("1", 0, 1)
        self._shading = row(QLabel("Brush paints T"), self.shade, grow=self.shade)
        self._shading.setToolTip("From 0, the start value, to 1, the value.")
        self.marker.layout().addWidget(self._shading)  # type: ignore[union-attr]
        self.preview = button("Preview", self._toggle, "Follow the settings and the mark live.")
        self.preview.setCheckable(True)
        self.preview.toggled.connect(
            lambda on: self.preview.setText("Preview is on" if on else "Preview")
        )
        self.apply = button("Apply", self._apply, "Make a new variant.", "main")
        area = scrolling(column(self.body, self.gallery, None))
        fill(self.layout(), area, self.notice, row(self.preview, self.apply), grow=area)  # type: ignore[arg-type]
        self._soon = QTimer(self, singleShot=True)
        self._soon.timeout.connect(self._preview)
        self.shade.changed.connect(self._set_shade)
        self.gallery.shown.connect(lambda: area.ensureWidgetVisible(self.gallery))
        desk.changed.connect(self._refresh)
        desk.stage.viewed.connect(self._warn)
        desk.jobs.busy.connect(self._enable)
        desk.drawing.changed.connect(self._marked)
        desk.drawing.armed.connect(self._show_shading)
        self.present()

    @property
    def waiting(self) -> bool:
        """Whether a preview is about to be asked for."""
        return bool(self._soon.isActive())

    def make_form(self) -> Form:
        return form_for(
            self.declaration,
            self.desk,
            name=(Typed(), "A name for the new variant."),
            seed=(Typed(), "For tools that draw at random. By default the count of variants."),
        )

    def present(self) -> None:
        super().present()
        self._stop_preview()
        self.gallery.offer(TOOLS[self.name].purpose == Adopt.purpose)
        self._set_shade()
        self._show_shading()
        self._refresh()

    def edited(self, name: str) -> None:
        drawing = self.desk.drawing
        mark = drawing.marks["region"]
        if name == "rotate" and mark and mark.kind == "rectangle":
            try:
                if not math.isfinite(angle := float(self.form["rotate"].value or 0)):
                    raise ValueError(angle)
                drawing.set_mark(mark.turned_to(angle))
            except ValueError:
                self._preview_soon()
        elif name not in ("name", "seed"):
            self._preview_soon()

    def nudged(self) -> None:
        """A search would move the content away from where the keys have put it."""
        if self.isVisible() and "search" in self.form.entries:
            self.form["search"].set("0")

    def hideEvent(self, event: Any) -> None:
        self._stop_preview()

    def tool(self) -> Callable[[], Tool] | None:
        """Reads the form and the canvas now, and leaves reading files to the worker."""
        declaration, values = TOOLS[self.name], self.checked()
        if values is None:
            return None
        return lambda: declaration(**{k: v for k, v in values.items() if k not in ("name", "seed")})

    @property
    def _unasked(self) -> bool:
        return self.name in _BRINGS_NOTHING_IN

    @property
    def _sketches(self) -> bool:
        """Whether the tool has anything to show before it is optimised."""
        tool = TOOLS[self.name]
        return tool.sketch is not Tool.sketch or tool.start is not Tool.start

    def _apply(self) -> None:
        desk, form, stroke = self.desk, self.form, "points" in self.declaration.model_fields
        name, seed = form.values().get("name"), form.values().get("seed")
        if not (tool := self.tool()):
            return

        def work(progress: Report) -> tuple[str, ...]:
            return desk.controller.apply(tool(), progress, name=name, seed=_seed(seed)).step.remarks

        def made(remarks: tuple[str, ...]) -> None:
            form["name"].set("")
            # What was drawn must not hide what it made.
            desk.drawing.clear() if stroke else desk.drawing.paint.outline()
            desk.stage.show_variant()
            desk.say(" ".join(remarks), "caution")

        self._stop_preview(keep=True)
        desk.run(work, made, title=f"Applying {self.name}")

    def _toggle(self) -> None:
        self.desk.wants_keys.emit()
        if self.preview.isChecked():
            self._preview()
        else:
            self._stop_preview()
            self.preview.setChecked(False)

    def _stop_preview(self, *, keep: bool = False) -> None:
        """Knobs stay live. For anything else, the user has to ask again."""
        self._soon.stop()
        self.desk.jobs.drop("preview")
        self.preview.setChecked(TOOLS[self.name].needs_learning and self._unasked)
        self._wanted = False
        if not keep:
            self.desk.stage.show_preview(None)
        self._warn()

    def _marked(self, role: str) -> None:
        mark = self.desk.drawing.marks["region"]
        if role == "region" and mark and mark.kind == "rectangle" and "rotate" in self.form.entries:
            self.form["rotate"].set(f"{mark.angle:g}")
        self._preview_soon()

    def _preview_soon(self) -> None:
        if self.isVisible() and self.preview.isChecked() and not self._soon.isActive():
            self._soon.start(_KNOB_MILLISECONDS if self._unasked else _RECORDED_MILLISECONDS)

    def _preview(self) -> None:
        desk = self.desk
        if not self.preview.isEnabled():
            return
        if not (tool := self.tool()):
            desk.stage.show_preview(None)
            return

        def show(preview: tuple[Sheet, str]) -> None:
            if self._wanted:
                desk.say("")
                misfit = f" Its {preview[1].replace('projection', 'projection is', 1)}."
                self._previewed = f"A preview, not yet a variant.{misfit * bool(preview[1])}"
                desk.stage.show_preview(preview[0])

        self._wanted = True
        desk.stage.to_reference()
        if self._unasked:
            desk.jobs.start(Job(lambda _: desk.controller.preview(tool()), show, key="preview"))
        else:
            desk.run(lambda _: desk.controller.preview(tool()), show, key="preview")

    def _set_shade(self) -> None:
        share = self.shade.slider.value / self.shade.slider.max if self.name == "style" else 1
        self.desk.drawing.paint.set_brush(shade=1 + round(share * (SHADES - 1)))

    def _show_shading(self) -> None:
        self._shading.setVisible(self.name == "style" and self.desk.drawing.mode == "brush")

    def _refresh(self) -> None:
        if snapshot := self.desk.snapshot:
            if isinstance(colour := self.form.entries.get("colour"), Colour):
                colour.picker.setVisible(snapshot.evidence.data.ndim == 3)
            self.apply.setText(f"Apply to {snapshot.variant.id}")
            if isinstance(entry := self.form.entries.get("variant"), Choice):
                entry.offer([("", ""), *((f"{r.title}: {r.made}", r.id) for r in snapshot.rows)])
        self._warn()
        self._enable()

    def _warn(self) -> None:
        snapshot = self.desk.snapshot
        if not self.desk.stage.previewing:
            self._previewed = ""
        if self._previewed:
            self.notice.say(self._previewed)
        elif snapshot and snapshot.read_only:
            self.notice.say(READ_ONLY)
        elif snapshot and snapshot.model == "none" and TOOLS[self.name].needs_learning:
            self.notice.say(
                "This tool steers a learned model, and this variant has none.", "caution"
            )
        else:
            blind = snapshot and snapshot.blind and not self._unasked
            medical = snapshot and snapshot.opened.evidence.modality
            self.notice.say(_ENDS_BLINDNESS if blind and not medical else "", "caution")

    def _enable(self) -> None:
        snapshot = self.desk.snapshot
        ready = bool(snapshot and not snapshot.read_only and not self.desk.jobs.title)
        self.apply.setEnabled(ready)
        self.preview.setEnabled(ready and self._sketches)


def _seed(text: str | None) -> int | None:
    if text is not None and not text.strip().isdecimal():
        raise InputError(f"the seed is a whole number, not {text!r}")
    return None if text is None else int(text)

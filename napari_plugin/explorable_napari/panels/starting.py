"""The form that starts a session from the evidence on the canvas."""

import getpass
import os
import re
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QVBoxLayout, QWidget

from explorable import InputError
from explorable.camera.choices import CHOICES, Choice
from explorable.coordinates import numbers
from explorable_audit.wording import visible
from explorable_models.catalogue import shipped
from explorable_napari import recent
from explorable_napari.desk import Desk
from explorable_napari.panels import entries
from explorable_napari.panels.entries import Form, Typed, typed_path
from explorable_napari.panels.marker import Crop, Place
from explorable_napari.panels.parts import Notice, button, column, fill, label, row, scrolling
from explorable_napari.sources import try_camera
from explorable_napari.wording import in_panel_words, sentence

_SCALES = range(2, 9)
_DEFAULT_SCALE = 4
_MARKED = {"edge": "line", "point": "point"}
"""Cameras that are measured at a place, and how that is marked."""
_LARGE = 1_000_000
"""Past this many pixels, a first variant is worth a warning."""
_TIPS = {
    "series": "Which series of the DICOM folder.",
    "frames": "Such as 12 or 10-20. Frames are tracked and fused on the first of them, which the "
    "crop refers to. Each slice gets variants of its own.",
    "crop": "X,Y,W,H to work on. Leave some room around your subject.",
    "scale": "How many times finer the variants are.",
    "camera": "The blur that made the evidence. Every guarantee is relative to it.",
    "camera_values": "The chosen camera's numbers. Lengths are in evidence pixels.",
    "camera_place": "Where on the picture the camera is measured.",
    "model": "The network that proposes detail. none has no learned part.",
    "case": "Your reference for the case.",
    "examiner": "Goes into every record.",
    "question": "What you were asked, for the report.",
    "session_file": "The file that will hold the whole case. The evidence is only read.",
    "tolerance": "Grey levels by which variants may miss noisy evidence. Every output then says so.",
    "fields": "Take each field of an interlaced clip as a frame.",
    "device": "cpu, or a GPU such as cuda or mps.",
}
_RARE = ("tolerance", "fields", "device")


def model_entry() -> entries.Choice:
    models = [("automatic", ""), ("none (nothing learned)", "none"), *((m, m) for m in shipped())]
    return entries.Choice(models, "", "Weights (*.safetensors)")


def _camera_words(choice: Choice) -> str:
    return f"{choice.name}: {choice.help}"


class StartForm(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, self._cameras = desk, {choice.label: choice for choice in CHOICES}
        self.title, self.summary, self.warnings = (
            label(kind="heading"),
            label(kind="hint"),
            Notice(70),
        )
        self.first = button("From here", lambda: self._bound(0), "Start at the one on screen.")
        self.last = button("To here", lambda: self._bound(1), "End at the one on screen.")
        self.crop, self.place = (
            Crop(desk),
            Place(desk, "source", "", "line"),
        )
        cameras = [("automatic", ""), *((_camera_words(c), c.label) for c in CHOICES)]
        self.form = Form(
            {
                "series": entries.Choice([("", "")], ""),
                "frames": Typed("", "", self.first, self.last),
                "crop": self.crop,
                "scale": entries.Choice([(f"x{n}", n) for n in _SCALES], _DEFAULT_SCALE),
                "camera": entries.Choice(
                    cameras, "", "Kernels (*.npy *.mat *.txt *.csv *.png *.tif)"
                ),
                "camera_values": Typed(),
                "camera_place": self.place,
                "model": model_entry(),
                "case": Typed(),
                "examiner": Typed("", getpass.getuser()),
                "question": Typed(),
                "session_file": entries.File("", "save", "Sessions (*.xsr)"),
                "tolerance": Typed("0"),
                "fields": entries.Switch(False),
                "device": Typed("cpu"),
            },
            _TIPS,
            _RARE,
        )
        self.start = button("Start the session", self._start, kind="main")
        self.hint, self.assessment = label(kind="hint"), Notice(10_000)
        tip = "See what it comes to and whether it fits, before a session is bound to it."
        self.assess = button("Try this camera", self._assess, tip)
        area = scrolling(
            column(
                self.title, self.summary, self.warnings, self.form, self.hint, self.assessment, None
            )
        )
        self.back = button("Back", desk.close)
        buttons = row(self.back, self.assess, self.start, grow=self.start)
        fill(QVBoxLayout(self), area, buttons, grow=area)
        self._path: Path | None = None
        self.form.changed.connect(self._edited)
        self.crop.draw.clicked.connect(self._to_first)
        desk.replaced.connect(self._present)
        desk.changed.connect(self._refresh)
        desk.drawing.changed.connect(self._refresh)
        desk.jobs.busy.connect(self._enable)

    def options(self) -> dict[str, Any]:
        """The arguments of `Session.create`."""
        look, given = self._desk.look, self.form.values()
        assert look
        self.crop.check()
        self.place.check()
        crop, tolerance = self.crop.mark, given.get("tolerance", "0").strip()
        if not tolerance.isdecimal():
            raise InputError(f"the tolerance is a whole number of grey levels, not {tolerance!r}")
        return {
            "scale": self.form["scale"].value,
            "kernel": self._kernel(),
            "model": given.get("model"),
            "frames": given.get("frames", look.place if look.count > 1 else None),
            "series": look.key,
            "fields": look.fields,
            "crop": crop and crop.bounds,
            "tolerance": int(tolerance),
            "case_id": given.get("case", ""),
            "examiner": given.get("examiner"),
            "question": given.get("question", ""),
        }

    def _kernel(self) -> str | None:
        chosen = self.form["camera"].value
        if not (choice := self._cameras.get(chosen)) or not choice.parameters:
            return str(chosen) or None
        if choice.name in _MARKED:
            mark = self._desk.drawing.marks["source"]
            values = [n for point in mark.points for n in point] if mark else []
        else:
            values = numbers(self.form["camera_values"].value)
        if len(values) != len(choice.parameters):
            wanted = ", ".join(parameter.name for parameter in choice.parameters)
            raise InputError(f"the camera {choice.name} needs {wanted}; type or mark them")
        return choice.text(*values)

    def _checked(self) -> dict[str, Any] | None:
        try:
            return self.options()
        except InputError as error:
            self._desk.say(sentence(error), "bad")
            return None

    def _assess(self) -> None:
        def show(found: tuple[bool, str]) -> None:
            self.assessment.say(
                in_panel_words(visible(found[1])), "plain" if found[0] else "caution"
            )

        if (look := self._desk.look) and (options := self._checked()):
            self._desk.run(lambda _: try_camera(look, options), show, title="Trying the camera")

    def _start(self) -> None:
        desk, given = self._desk, self.form.values()
        if not desk.look or not (options := self._checked()):
            return
        desk.examiner = given.get("examiner", "")
        path = typed_path(given.get("session_file") or str(_suggestion()))
        path = path if path.suffix or path.is_dir() else Path(f"{path}.xsr")
        desk.create(desk.look.path, path, device=given.get("device", "cpu"), **options)

    def _bound(self, end: int) -> None:
        """Make the frame on screen the first or the last."""
        if look := self._desk.look:
            ends = [*self.form["frames"].value.split("-", 1), ""][:2]
            ends[end] = str(look.place)
            self.form["frames"].set("-".join(filter(None, ends)))
            if end:
                self._to_first()
            self._refresh()

    def _to_first(self) -> None:
        """A clip's crop and marks refer to the first of its frames, so that is the one to see."""
        look, first = self._desk.look, re.match(r"\s*(\d+)", self.form["frames"].value)
        if look and first and look.noun != "slice" and int(first[1]) < look.count:
            self._desk.go_to(int(first[1]))

    def _edited(self, name: str) -> None:
        desk, form = self._desk, self.form
        self.assessment.say("")
        if name in ("series", "fields") and desk.look:
            desk.open(desk.look.path, **{name: form[name].value})
        elif name == "frames":
            self._to_first()
        elif name == "camera":
            choice = self._cameras.get(form["camera"].value)
            mode, wanted = choice and _MARKED.get(choice.name), choice.parameters if choice else ()
            form["camera_values"].set(", ".join(f"{each.default:g}" for each in wanted))
            form.show_entry("camera_values", bool(wanted) and not mode)
            form.show_entry("camera_place", bool(mode))
            form.caption("camera_values", ", ".join(f"{p.name} {p.unit}".strip() for p in wanted))
            desk.drawing.set_mark(None, "source")
            if mode:
                self.place.mode = mode
                desk.drawing.arm(mode, "source")
        self._refresh()

    def _present(self) -> None:
        if not (look := self._desk.look):
            self._path = None
            return
        form = self.form
        if look.path != self._path:
            self._path = look.path
            form.reset()
            form["examiner"].set(self._desk.examiner)
            form["session_file"].set(str(_suggestion()))
        series = form["series"]
        assert isinstance(series, entries.Choice)
        series.offer([*look.series] or [("", "")])
        series.default = look.key or ""
        series.set(series.default)
        form["fields"].set(bool(look.fields))
        form["frames"].set("")
        form.caption("frames", f"{look.noun}s")
        form.show_entry("series", len(look.series) > 1)
        form.show_entry("frames", look.count > 1)
        form.show_entry("fields", look.fields is not None)
        self.title.setText(visible(look.path.name, one_line=True))
        self.summary.setText(look.summary)
        self.warnings.say("\n".join(look.warnings), "caution")
        self._edited("camera")

    def _refresh(self) -> None:
        if not (look := self._desk.look):
            return
        self.form["frames"].native.setPlaceholderText(f"{look.place}, on screen")
        crop, (height, width) = self.crop.mark, look.sheet.pixels.shape[:2]
        frames, hints = self.form["frames"].value, list[str]()
        if look.noun != "slice" and "-" in frames:
            hints += [
                f"Mark the crop on {look.noun} {frames.partition('-')[0]}. It is tracked from there."
            ]
        if not crop and height * width > _LARGE:
            hints += ["The whole image can take minutes. A crop around your subject is quicker."]
        self.hint.setText(" ".join(hints))

    def _enable(self, title: str) -> None:
        self.start.setEnabled(not title)
        self.assess.setEnabled(not title)


def _suggestion() -> Path:
    """Never in the evidence's folder, and never named after it: it may name a patient."""
    return recent.free_name(Path.cwd() if os.access(".", os.W_OK) else Path.home(), "case.xsr")

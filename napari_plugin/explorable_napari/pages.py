"""The panel's widgets. `Workbench` connects them to the controller."""

import inspect
from pathlib import Path
from typing import Any

from magicgui import widgets
from magicgui.types import FileDialogMode
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy

from explorable.tools import TOOLS
from explorable_models.catalogue import shipped
from explorable_napari.controller import suggest_session
from explorable_napari.forms import ToolForm

_AUTOMATIC = "automatic"


def plain_label(text: str = "") -> widgets.Label:
    """A label that wraps, and never takes a user's text for markup."""
    label = widgets.Label(value=text)
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Minimum)
    label.native.setWordWrap(True)
    return label


def row(*members: widgets.Widget) -> widgets.Container[Any]:
    container = widgets.Container(widgets=members, layout="horizontal", labels=False)
    container.margins = (0, 0, 0, 0)
    return container


class CasePage(widgets.Container[Any]):
    def __init__(self) -> None:
        self.file = widgets.FileEdit(label="image or session", tooltip="An image is only read.")
        self.session = widgets.FileEdit(
            value=suggest_session(),
            mode=FileDialogMode.OPTIONAL_FILE,
            filter="*.xsr",
            label="new session",
        )
        self.case_id = widgets.LineEdit(label="case")
        self.examiner = widgets.LineEdit(label="examiner", tooltip="By default the login name.")
        self.question = widgets.LineEdit(
            label="question", tooltip="What you were asked, for the report."
        )
        self.crop = widgets.LineEdit(label="crop", tooltip="X,Y,W,H. By default the whole image.")
        self.scale = widgets.SpinBox(value=4, min=2, max=8, label="scale")
        self.kernel = widgets.LineEdit(
            value="bicubic",
            label="camera",
            tooltip="bicubic, box, bilinear, lanczos, gaussian:SIGMA, or the path of a kernel file.",
        )
        self.model = widgets.ComboBox(choices=[_AUTOMATIC, "none", *shipped()], label="model")
        self.open = widgets.PushButton(text="Open")
        self._for_images = (
            self.session,
            self.case_id,
            self.question,
            self.crop,
            self.scale,
            self.kernel,
            self.model,
        )
        super().__init__(widgets=[self.file, self.examiner, *self._for_images, self.open])
        self.file.changed.connect(self._adapt)

    def settings(self) -> dict[str, Any]:
        return {
            "session": self.session.value,
            "case_id": self.case_id.value,
            "examiner": self.examiner.value or None,
            "question": self.question.value,
            "crop": self.crop.value or None,
            "scale": self.scale.value,
            "kernel": self.kernel.value,
            "model": None if self.model.value == _AUTOMATIC else self.model.value,
        }

    def _adapt(self, file: Path) -> None:
        for widget in self._for_images:
            widget.enabled = Path(file).suffix.lower() != ".xsr"


class ExplorePage(widgets.Container[Any]):
    def __init__(self) -> None:
        choices = [(f"{tool.purpose}: {name}", name) for name, tool in TOOLS.items()]
        self.tool = widgets.ComboBox(choices=choices)
        self.about = plain_label()
        self.forms = {name: ToolForm(tool) for name, tool in TOOLS.items()}
        self.preview = widgets.PushButton(
            text="Preview", tooltip="A quick look, without making a variant."
        )
        self.apply = widgets.PushButton(text="Apply")
        self.buttons = row(self.preview, self.apply)
        """Not part of the page, so that they stay in view when it scrolls."""
        super().__init__(widgets=[self.tool, self.about, *self.forms.values()], labels=False)
        self.tool.changed.connect(self._choose)
        self._choose(self.tool.value)

    def _choose(self, chosen: str) -> None:
        purpose = inspect.cleandoc(TOOLS[chosen].__doc__ or "").partition("\n\n")[0]
        self.about.value = f"{purpose} Draw the region first."
        for name, form in self.forms.items():
            form.native.setVisible(name == chosen)

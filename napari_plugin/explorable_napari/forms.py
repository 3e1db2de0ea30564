"""Forms made from the tools' declarations."""

from pathlib import Path
from typing import Any

from magicgui import widgets
from qtpy.QtWidgets import QLabel

from explorable.tools import Tool
from explorable.tools.reference import Parameter, fields_of

_DRAWN = ("region", "polygon", "points", "shape", "filled")
"""Parameters that come from the canvas."""


class ToolForm(widgets.Container[Any]):
    def __init__(self, tool: type[Tool]) -> None:
        self._fields = {
            name: field for name, field in fields_of(tool).items() if name not in _DRAWN
        }
        inherited = set(Tool.model_fields)
        # What the tool itself declares comes before what every tool has.
        order = sorted(self._fields, key=lambda name: (name != "text", name in inherited))
        super().__init__(widgets=[_widget(name, self._fields[name]) for name in order])
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(2)
        for label in self.native.findChildren(QLabel):
            label.setMinimumWidth(105)

    def values(self) -> dict[str, Any]:
        """What was changed, as it was typed. The tool's own validation reads it."""
        values = {}
        for name, field in self._fields.items():
            value = self[name].value
            if value not in ("", Path(), field.default, field.shown_default):
                values[name] = value
        return values


def _widget(name: str, field: Parameter) -> widgets.Widget:
    common: dict[str, Any] = {"name": name, "tooltip": field.help}
    if "enum" in field.schema:
        return widgets.ComboBox(choices=field.schema["enum"], value=field.default, **common)
    if field.schema.get("type") == "boolean":
        return widgets.CheckBox(value=field.default, **common)
    if field.schema.get("format") == "path":
        return widgets.FileEdit(**common)
    # Numbers are typed too: a spin box would clamp or round them without saying so.
    return widgets.LineEdit(value=field.shown_default, **common)

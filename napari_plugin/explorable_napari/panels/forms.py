"""Forms made from declarations, and the page that lists some. Importing this imports the engine."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QStandardItem, QStandardItemModel
from qtpy.QtWidgets import QComboBox, QVBoxLayout, QWidget

from explorable import InputError
from explorable.declaration import Declaration
from explorable.tools.reference import Parameter, fields_of
from explorable.typefaces import TYPEFACES
from explorable_napari import marks
from explorable_napari.desk import Desk
from explorable_napari.panels import entries
from explorable_napari.panels.entries import Entry, Form
from explorable_napari.panels.marker import Marker, Place
from explorable_napari.panels.parts import button, column, label, row, tooltip
from explorable_napari.wording import sentence, words_for

_FIRST = ("text", "pattern", "colour")
_RARE = {
    *("mask", "map", "transparent", "source_region", "pixel_mm"),
    *("aspect", "angle", "edge_mm", "level", "head", "candidate_list"),
}
READ_ONLY = "The session is read-only. Allow changes on the Case tab to work in it."
_WIDEST_RING_MM = 1000
_NARROWEST_KNOB, _WIDEST_KNOB = 0.25, 720
"""Any other range is a pair of limits, not a scale to slide along."""


_fields = cache(fields_of)


def form_for(declaration: type[Declaration], desk: Desk, **extra: tuple[Entry, str]) -> Form:
    """``extra`` holds entries, each with its tooltip, for options that are not parameters."""
    fields = _fields(declaration)
    names = sorted(
        fields.keys() - marks.drawn(fields),
        key=lambda name: (name not in _FIRST, not fields[name].required, list(fields).index(name)),
    )
    made = {name: _entry(name, fields[name], desk) for name in names}
    tips = {name: fields[name].help for name in names} | {n: tip for n, (_, tip) in extra.items()}
    rare = _RARE - ({"source_region"} if "text" not in fields else set())
    rare -= {name for name in names if fields[name].required}
    form = Form(made | {n: entry for n, (entry, _) in extra.items()}, tips, {*rare, *extra})
    for name in names:
        if fields[name].required:
            form.explain(name, fields[name].description)
    return form


def _entry(name: str, field: Parameter, desk: Desk) -> Entry:
    schema, hint = field.schema, "required" if field.required else "optional"
    low = schema.get("minimum", schema.get("exclusiveMinimum"))
    high = schema.get("maximum", schema.get("exclusiveMaximum"))
    if name == "typeface":
        fonts = [
            (font or "automatic", font) for font in dict.fromkeys([field.default or "", *TYPEFACES])
        ]
        return entries.Choice(fonts, field.default or "", entries.ANY_FILE)
    if name == "variant":
        return entries.Choice([("", "")], "")
    if name == "source_region":
        return Place(desk, "source", "", "box")
    if name == "colour":
        return entries.Colour(field.shown_default)
    if "enum" in schema:
        values = dict.fromkeys([field.default or "", *schema["enum"]])
        return entries.Choice(
            [(value or "automatic", value) for value in values], field.default or ""
        )
    if schema.get("type") == "boolean":
        return entries.Switch(bool(field.default))
    if field.each:
        files = schema.get("items", {}).get("format") == "path"
        return entries.Lines(f"One {'file' if files else field.each} on each line", files=files)
    if schema.get("format") == "password":
        return entries.Secret()
    if schema.get("format") == "path":
        return entries.File(hint, schema.get("browsing", "open"), schema.get("kinds", ""))
    if (
        low is not None
        and high is not None
        and _NARROWEST_KNOB < high - low <= _WIDEST_KNOB
        and field.shown_default
    ):
        return entries.Knob(field.shown_default, low, high, whole=schema["type"] == "integer")
    # Not `shown_default`, which is in lower case.
    return entries.Typed(
        field.default if isinstance(field.default, str) else field.shown_default, hint
    )


def paragraphs(declaration: type[Declaration]) -> list[str]:
    text = inspect.cleandoc(declaration.__doc__ or "").replace("`", "")
    return [" ".join(paragraph.split()) for paragraph in text.split("\n\n")]


class FormPage(QWidget):
    """A list of declarations by purpose, and for the chosen one its description, marker and form."""

    def __init__(self, desk: Desk, declarations: Mapping[str, type[Declaration]]) -> None:
        super().__init__()
        self.desk, self.declarations = desk, declarations
        self._forms: dict[str, Form] = {}
        self.chooser = entries.shrinkable(QComboBox())
        self.chooser.setModel(self._listing())
        self.chooser.setCurrentIndex(self.chooser.findData(next(iter(declarations))))
        self.about, self.marker, self._holder = label(), Marker(desk), column()
        self._where = column(label("Where", "heading"), self.marker)
        self.reset = button("Reset", self._reset, "Put every setting back to its default.", "link")
        self._settings = row(label("Settings", "heading"), None, self.reset)
        self.body = column(self.chooser, self.about, self._where, self._settings, self._holder)
        self.setLayout(QVBoxLayout())
        self.chooser.currentIndexChanged.connect(self.present)
        desk.replaced.connect(self._forget)

    @property
    def name(self) -> str:
        return str(self.chooser.currentData())

    @property
    def declaration(self) -> type[Declaration]:
        return self.declarations[self.name]

    @property
    def form(self) -> Form:
        if self.name not in self._forms:
            form = self._forms[self.name] = self.make_form()
            form.changed.connect(self.edited)
            form.changed.connect(self._size_ring)
            self._holder.layout().addWidget(form)  # type: ignore[union-attr]
        return self._forms[self.name]

    def choose(self, name: str) -> None:
        self.chooser.setCurrentIndex(self.chooser.findData(name))

    def make_form(self) -> Form:
        return form_for(self.declaration, self.desk)

    def edited(self, name: str) -> None:
        """Called when the user has changed an entry."""

    def present(self) -> None:
        """Show the chosen declaration."""
        chosen, modes = self.form, marks.modes_for(self.declaration.model_fields)
        if self.isVisible() and self.desk.snapshot:
            self.desk.drawing.set_mark(None, "source")
        for form in self._forms.values():
            form.setVisible(form is chosen)
        self.about.setText(" ".join(paragraphs(self.declaration)[:1]))
        self.about.setToolTip(tooltip("\n".join(paragraphs(self.declaration))))
        self.marker.offer(modes, "Nothing marked yet" if self._needs_a_mark else "The whole image")
        self._where.setVisible(bool(modes))
        self._settings.setVisible(bool(chosen.entries))
        self.take_up()

    def take_up(self) -> None:
        """Make the mouse ready to mark a place for the chosen declaration, if none suits it."""
        drawing, fields = self.desk.drawing, self.declaration.model_fields
        modes = marks.modes_for(fields)
        if not self.isVisible() or not self.desk.snapshot or self.desk.stage.comparing:
            return
        self._size_ring()
        if (mark := drawing.marks["region"]) and modes and mark.suits(fields):
            drawing.arm("point" if mark.kind == "point" else "adjust")
        elif "brush" in modes and drawing.paint.marked:
            drawing.arm("brush")
        else:
            if mark and modes:
                drawing.set_mark(None)
            drawing.arm(modes[0] if modes else "pan")

    def parameters(self) -> dict[str, Any]:
        """What the form and the canvas say now. Nothing in it changes afterwards."""
        fields, typed = self.declaration.model_fields, self.form.values()
        if marks.modes_for(fields):
            self.marker.place.check()
        values = typed | self.desk.drawing.parameters(fields)
        if "mask" in typed:
            values["mask"] = typed["mask"]
        if self._needs_a_mark and not values.keys() & {"mask", *marks.drawn(fields)}:
            raise InputError("mark the place on the picture first")
        for name, field in _fields(self.declaration).items():
            if field.required and name not in values:
                raise InputError(f'fill in "{words_for(name)}" first')
        return values

    def checked(self) -> dict[str, Any] | None:
        """`parameters`, or None after saying what is wrong with them."""
        try:
            return self.parameters()
        except InputError as error:
            self.desk.say(sentence(error), "bad")
            return None

    @property
    def _needs_a_mark(self) -> bool:
        """A point, a stroke or corners, for which the whole image is no stand-in."""
        return bool(self.declaration.model_fields.keys() & {"at", "points", "quad"})

    def _size_ring(self) -> None:
        entry, across = self.form.entries.get("diameter_mm"), 0.0
        with suppress(ValueError):
            across = float(entry.value) if entry else 0
        self.desk.drawing.set_ring(across if 0 < across < _WIDEST_RING_MM else 0)

    def _listing(self) -> QStandardItemModel:
        model, groups = QStandardItemModel(self), dict[str, list[str]]()
        for name, declaration in self.declarations.items():
            groups.setdefault(getattr(declaration, "purpose", ""), []).append(name)
        for purpose, names in groups.items():
            if purpose:
                heading = QStandardItem(purpose.upper())
                heading.setEnabled(False)
                model.appendRow(heading)
            for name in names:
                declaration = self.declarations[name]
                item = QStandardItem(getattr(declaration, "title", name.capitalize()))
                item.setData(name, Qt.ItemDataRole.UserRole)
                item.setToolTip(paragraphs(declaration)[0])
                model.appendRow(item)
        return model

    def _reset(self) -> None:
        self.form.reset()
        self.present()

    def _forget(self) -> None:
        """One case's suspect must not be waiting in the form when the next is opened."""
        for form in self._forms.values():
            form.reset()
        self.present()

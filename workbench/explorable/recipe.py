"""Steps to take on any evidence: written by hand in TOML, or taken from a session."""

import hashlib
import json
import tomllib
from contextlib import chdir
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from explorable.camera import Camera
from explorable.coordinates import Rectangle
from explorable.declaration import read_back
from explorable.tools import TOOLS, Tool
from explorable.verdicts import QUESTIONS, Question
from explorable_audit.errors import InputError, first_fault
from explorable_audit.files import StrPath, reading, sha256_of
from explorable_audit.frozen import Frozen
from explorable_audit.history import History, Variant
from explorable_audit.store import Store
from explorable_models.catalogue import shipped

MAX_STEPS = 1000
_MAX_BYTES = 1 << 20


class Step(Frozen):
    action: Tool | Question
    parent: str | None = None
    """The name of an earlier step's variant, or ``first``. By default the current variant."""
    name: str | None = None
    seed: int | None = None


class Recipe(Frozen):
    """The options of `Session.create`, the steps that follow, and what to write of the result."""

    scale: int = Field(4, ge=2, le=8)
    kernel: str | Camera | None = None
    model: str | None = None
    frames: int | str | None = None
    crop: Rectangle | None = None
    tolerance: int = Field(0, ge=0, le=65535)
    case_id: str = ""
    question: str = ""
    export: Literal["png", "tif", "dcm"] | None = None
    report: Literal["html", "pdf", "json"] | None = None
    steps: tuple[Step, ...] = Field((), max_length=MAX_STEPS)
    select: str | None = None
    """The variant to leave current, and to export. By default the last step's."""

    @classmethod
    def read(cls, path: StrPath) -> Self:
        """A TOML file, or the way to a session's current variant together with its tests."""
        path = Path(path)
        with reading(path), path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        try:
            if data.startswith(b"\x89HDF"):
                with Store(path) as store:
                    return cls(**_from_session(store))
            if len(data) > _MAX_BYTES:
                raise InputError(f"it is over {_MAX_BYTES:,} bytes")
            # Files that a recipe names lie beside it, wherever it is run from.
            with chdir(path.parent):
                return cls(**_from_toml(tomllib.loads(data.decode("utf-8-sig"))))
        except UnicodeDecodeError:
            cause = "it is not UTF-8 text; save it as UTF-8"
        except ValidationError as error:
            cause = first_fault(error)
        except tomllib.TOMLDecodeError as error:
            cause = f"{error}; in TOML, text stands in straight quotes, and a Windows path in single ones"
        except InputError as error:
            cause = str(error)
        raise InputError(f"cannot use the recipe {path}: {cause}")

    @property
    def digest(self) -> str:
        """Changes with anything that decides the results, the named files' contents included."""
        files = [Path(v) for v in (self.kernel, self.model) if isinstance(v, str)]
        content = [
            self.model_dump(mode="json", exclude={"steps"}),
            [(s.action.request().model_dump(), s.parent, s.name, s.seed) for s in self.steps],
            [sha256_of(file) for file in files if file.is_absolute()],
        ]
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _from_toml(table: dict[str, Any]) -> dict[str, Any]:
    if not table:
        raise InputError("it is empty; for first variants alone, write the line scale = 4")
    options = _as_fields(table)
    for name in ("export", "report"):
        if isinstance(options.get(name), str):
            options[name] = options[name].strip(" .").lower()
    written = options.pop("step", [])
    if "steps" in options or not isinstance(written, list):
        raise InputError("start each step with a line [[step]]")
    for name in ("kernel", "model"):
        if isinstance(options.get(name), str) and Path(options[name]).is_file():
            options[name] = str(Path(options[name]).resolve())
    steps = []
    for number, step in enumerate(written, 1):
        try:
            steps.append(_step(_as_fields(step) if isinstance(step, dict) else {}))
        except InputError as error:
            raise InputError(f"step {number}: {error}") from None
    return options | {"steps": steps}


def _as_fields(table: dict[str, Any]) -> dict[str, Any]:
    """Keys may be spelled as the flags are."""
    return {key.replace("-", "_"): value for key, value in table.items()}


def _step(given: dict[str, Any]) -> Step:
    kinds = given.keys() & {"tool", "test"}
    if len(kinds) != 1:
        raise InputError('give either tool = "NAME" or test = "NAME"')
    known = TOOLS if "tool" in kinds else QUESTIONS
    if (name := str(given.pop(*kinds)).strip().lower()) not in known:
        raise InputError(f"there is no {min(kinds)} {name!r}; there are {', '.join(known)}")
    own = {"parent": given.pop("from", None), **{k: given.pop(k, None) for k in ("name", "seed")}}
    return Step(action=known[name](**given), **own)


def _from_session(store: Store) -> dict[str, Any]:
    history = store.history
    opened, current = history.opened, history.variant()
    first, *edits = _way_to(history, current)
    names, steps = {first.id: "first"}, list[Step]()

    for variant in {edit.record: edit for edit in edits}.values():
        made, name = variant.step, f"step {len(steps) + 1}"
        parameters = dict(made.request.parameters)
        if made.borrowed:
            parameters["variant"] = names[made.borrowed[0]]
        tool = read_back(TOOLS, made.request.tool, parameters, store)
        steps.append(Step(action=tool, parent=names[made.parent or ""], name=name, seed=made.seed))
        names |= {v.id: str(n) for v, n in zip(made.variants, tool.names(name), strict=True)}
    steps += [
        Step(action=read_back(QUESTIONS, t.request.tool, t.request.parameters, store), seed=t.seed)
        for t in (result.step for result in history.results.values())
        if history.variant(t.parent).step.frame == current.step.frame
    ]
    model, (height, width, _) = first.step.model, store.evidence().shape
    if model.weights and model.name not in shipped():
        raise InputError(f"its model {model.name} is not a shipped one; name it in a TOML recipe")
    borrowed = {"basis": "Taken over from another session, as part of a recipe.", "remarks": ()}
    camera = Camera.model_validate(opened.camera.model_dump() | borrowed)
    whole = (height, width) == opened.evidence.full_shape
    return {
        "scale": opened.camera.scale,
        # Millimetres make other taps in other pixels.
        "kernel": opened.camera.name if opened.camera.name.endswith("mm") else camera,
        "model": model.name,
        "crop": None if whole else (*opened.evidence.origin, width, height),
        "tolerance": opened.tolerance,
        "steps": steps,
        "select": names[current.id] if len(current.step.variants) > 1 else None,
    }


def _way_to(history: History, variant: Variant) -> list[Variant]:
    way = history.lineage(variant)
    if sum(each.step.parent is None for each in way) > 1:
        raise InputError(f"{variant.id} draws on two first variants, and a recipe makes one")
    return way

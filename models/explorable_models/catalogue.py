"""The shipped weights and their cards. Importing this does not import torch."""

import json
from functools import cache
from pathlib import Path

from pydantic import BaseModel

FOLDER = Path(__file__).parent / "weights"


class Entry(BaseModel, frozen=True):
    name: str
    sha256: str
    card: dict[str, str]
    """Purpose, data and terms, recipe, figures and limits, each as a paragraph."""

    @property
    def path(self) -> Path:
        return FOLDER / f"{self.name}.safetensors"


@cache
def shipped() -> dict[str, Entry]:
    cards = json.loads((FOLDER / "cards.json").read_text(encoding="utf-8"))
    return {name: Entry(name=name, **entry) for name, entry in cards.items()}

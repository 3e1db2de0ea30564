"""What a network is and how it was made. Importing this does not import torch."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Size = Literal["light", "paper"]
Domain = Literal["photo", "medical"]
Objective = Literal["pd", "ds", "ca"]


class Descriptor(BaseModel):
    """Everything needed to build a network before its weights are loaded."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    scale: int = Field(4, ge=2, le=8)
    size: Size = "light"
    domain: Domain = "photo"
    objective: Objective = "pd"
    """FxSR's variants: fidelity to perception, diverse styles, or compressed input."""

    @property
    def anchored(self) -> bool:
        """Whether neutral controls give the most faithful image. DS is perceptual at every T."""
        return self.objective != "ds"

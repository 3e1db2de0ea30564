"""What the two stages of training share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn

from explorable_models.networks import Network
from explorable_models.training.degrade import Degrader
from explorable_models.training.patches import Patches

Function = TypeVar("Function", bound=Callable[..., Any])


class Stage(nn.Module, ABC):
    """A network with its data and optimisers. Its state dict is a whole checkpoint."""

    def __init__(self, network: Network, patches: Patches, degrader: Degrader, batch: int) -> None:
        super().__init__()
        self.network, self.patches, self.degrader, self.batch = network, patches, degrader, batch
        self.device = next(network.parameters()).device
        self.pace = nn.Buffer(torch.zeros((), device=self.device))
        self.done = nn.Buffer(torch.zeros((), dtype=torch.long))

    @abstractmethod
    def step(self) -> dict[str, Tensor]:
        """Learn from one batch, and return its losses."""

    def fast(self, function: Function, *, fuse: bool = False) -> Function:
        """``function`` in bfloat16 where the hardware has it, with fused kernels on CUDA."""
        cuda = self.device.type == "cuda"
        native = cuda or (self.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported())
        if fuse and cuda and self.network.descriptor.size == "light":
            function = cast(Function, torch.compile(function, dynamic=False))
        mixed = torch.autocast(self.device.type, torch.bfloat16, native, cache_enabled=False)
        return cast(Function, mixed(function))

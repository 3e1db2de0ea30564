"""Networks as safetensors files that describe themselves."""

import json
from pathlib import Path

import torch
from safetensors.torch import load as load_tensors
from safetensors.torch import save_file

from explorable_models.descriptor import Descriptor
from explorable_models.networks import Network, build


def save(network: Network, path: Path) -> None:
    """Write the weights in half precision, with the descriptor as metadata."""
    tensors = {k: v.detach().cpu().half().contiguous() for k, v in network.state_dict().items()}
    save_file(tensors, path, {"descriptor": network.descriptor.model_dump_json()})


def load(source: Path | bytes) -> Network:
    """The network in a weight file or in its bytes, frozen for inference."""
    data = source if isinstance(source, bytes) else source.read_bytes()
    tensors = load_tensors(data)
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    with torch.random.fork_rng([]):
        network = build(Descriptor.model_validate_json(header["__metadata__"]["descriptor"]))
    network.load_state_dict(tensors)
    return network.requires_grad_(False).eval()


def warm_start(network: Network, source: Network) -> None:
    """Copy every tensor of ``source`` that fits: all but the last layers, across scales."""
    own = network.state_dict()
    fitting = {k: v for k, v in source.state_dict().items() if k in own and own[k].shape == v.shape}
    network.load_state_dict(fitting, strict=False)

"""Networks as safetensors files that describe themselves."""

import json
from pathlib import Path

import torch
from safetensors.torch import load as load_tensors
from safetensors.torch import save_file

from explorable_models.descriptor import Descriptor
from explorable_models.networks import Network, build, resize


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
    """Copy every tensor of ``source`` that fits. Across scales, output layers are resampled."""
    own, old, new = network.state_dict(), source.descriptor.scale, network.descriptor.scale
    for name, tensor in source.state_dict().items():
        if name not in own:
            continue
        if own[name].shape != tensor.shape and name.split(".")[1] in ("last", "direct"):
            cells = tensor.reshape(3, old, old, -1).permute(3, 0, 1, 2)
            cells = resize(cells, (new, new)).permute(1, 2, 3, 0)
            tensor = cells.reshape(3 * new**2, *tensor.shape[1:])
        if own[name].shape == tensor.shape:
            own[name].copy_(tensor)

"""Networks as safetensors files that describe themselves."""

from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file

from explorable_models.descriptor import Descriptor
from explorable_models.networks import Network, build


def save(network: Network, path: Path) -> None:
    """Write the weights in half precision, with the descriptor as metadata."""
    tensors = {k: v.detach().cpu().half().contiguous() for k, v in network.state_dict().items()}
    save_file(tensors, path, {"descriptor": network.descriptor.model_dump_json()})


def load(path: Path) -> Network:
    """The network in ``path``, frozen for inference."""
    with safe_open(path, "pt") as file:
        network = build(Descriptor.model_validate_json((file.metadata() or {})["descriptor"]))
    network.load_state_dict(load_file(path))
    return network.requires_grad_(False).eval()


def warm_start(network: Network, source: Network) -> None:
    """Copy every tensor of ``source`` that fits: all but the last layers, across scales."""
    own = network.state_dict()
    fitting = {k: v for k, v in source.state_dict().items() if k in own and own[k].shape == v.shape}
    network.load_state_dict(fitting, strict=False)

"""A network's weights as a safetensors file."""

from pathlib import Path

from safetensors.torch import save_file
from torch import nn


def save_weights(network: nn.Module, file: Path) -> None:
    """The format cannot hold channels-last tensors as they are."""
    save_file({key: value.contiguous() for key, value in network.state_dict().items()}, file)

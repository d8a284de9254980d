"""A network converted for OpenVINO, behind the call that diffusers' pipelines make."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from surgsynth.device import Compute


class _OnTensors(nn.Module):
    """Takes and gives only tensors, in float32. All else stays as in the example."""

    def __init__(self, network: nn.Module, example: Any) -> None:
        super().__init__()
        self.network = network
        self.leaves, self.inputs = tree_flatten(example)

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        given = iter(tensors)
        leaves = [next(given).to(x.dtype) if isinstance(x, Tensor) else x for x in self.leaves]
        arguments, keywords = tree_unflatten(leaves, self.inputs)
        results, self.outputs = tree_flatten(self.network.forward(*arguments, **keywords))
        return tuple(result.float() for result in results)


def _tensors(call: Any) -> list[Tensor]:
    return [leaf.float().contiguous() for leaf in tree_leaves(call) if isinstance(leaf, Tensor)]


def by_openvino(network: nn.Module, compute: Compute, *example: Any) -> Callable[..., Any]:
    """`example` is one call's arguments and keywords. Later calls have the same shapes."""
    import openvino

    flat, tensors = _OnTensors(network, example), _tensors(example)
    with warnings.catch_warnings(action="ignore"):  # Of shapes that the trace fixes.
        traced = torch.jit.trace(flat, tuple(tensors), check_trace=False)
    shapes = [list(tensor.shape) for tensor in tensors]
    model = openvino.convert_model(traced, example_input=tuple(tensors), input=shapes)
    settings = {
        "INFERENCE_PRECISION_HINT": "bf16" if compute.dtype == torch.bfloat16 else "f32",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
    }
    run = openvino.compile_model(model, "CPU", settings)

    def forward(*arguments: Any, **keywords: Any) -> Any:
        results = run([tensor.numpy() for tensor in _tensors((arguments, keywords))]).to_tuple()
        tensors = [torch.from_numpy(result).to(compute.dtype) for result in results]
        return tree_unflatten(tensors, flat.outputs)

    return forward

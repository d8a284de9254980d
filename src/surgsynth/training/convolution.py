"""Winograd's convolution with its gradients, for training in float32 on a CPU."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from surgsynth.device import Compute
from surgsynth.fast_layers import winograd
from surgsynth.fast_layers.kernels import follow_torch_threads

# With fewer, mixing the weights at every step costs what the products save.
FEWEST_TILES = 48
# The transpose of the output's mix. It passes over a tile's border.
GRADIENT_MIX = np.ascontiguousarray(np.pad(winograd.OUTPUT_MIX.T, ((0, 0), (1, 1))))


@contextmanager
def faster_convolutions(networks: Iterable[nn.Module], compute: Compute) -> Iterator[None]:
    applies = (compute.device.type, compute.dtype) == ("cpu", torch.float32)
    layers = {layer for one in networks for layer in one.modules() if applies and _suits(layer)}
    if layers:
        follow_torch_threads()
    for layer in layers:
        vars(layer)["forward"] = partial(_forward, layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def _suits(layer: Any) -> bool:
    if type(layer) is not nn.Conv2d or min(layer.weight.shape[:2]) < 64:
        return False
    shaped = (layer.kernel_size, layer.stride, layer.groups) == ((3, 3), (1, 1), 1)
    keeps_size = layer.padding == layer.dilation == layer.dilation[::-1]
    return shaped and keeps_size and layer.padding_mode == "zeros"


def _forward(layer: Any, features: Tensor) -> Tensor:
    step, (height, width) = layer.dilation[0], features.shape[2:]
    if height % step or width % step or winograd.tile_count(features) < FEWEST_TILES:
        return nn.Conv2d.forward(layer, features)
    # A dilated filter is a plain one on each of several interleaved grids.
    split = features.unflatten(3, (-1, step)).unflatten(2, (-1, step))
    grids = split.permute(0, 3, 5, 2, 4, 1).flatten(0, 2).permute(0, 3, 1, 2)
    result = _Convolution.apply(grids, layer.weight, layer.bias).unflatten(0, (-1, step, step))
    return result.permute(0, 4, 1, 5, 2, 3).flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(features, weight)
        return winograd.convolve(features, winograd.mixed_weights(weight).mT, bias).detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (features, weight), needed = context.saved_tensors, context.needs_input_grad
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        return (
            winograd.convolve(gradient, winograd.mixed_weights(weight, turned=True))
            if needed[0]
            else None,
            _weight_gradient(features, gradient) if needed[1] else None,
            gradient.sum((0, 2, 3)) if needed[2] else None,
        )


def _weight_gradient(features: Tensor, gradient: Tensor) -> Tensor:
    total = features.new_empty(36, gradient.shape[1], features.shape[1])
    sides = (
        winograd.tiles_of(gradient, GRADIENT_MIX),
        winograd.tiles_of(features, winograd.INPUT_MIX),
    )
    for number, (outputs, inputs) in enumerate(zip(*sides, strict=True)):
        total.baddbmm_(outputs.mT, inputs, beta=min(number, 1))
    return torch.tensordot(winograd.TAP_MIX.T, total, 1).unflatten(0, (3, 3)).permute(2, 3, 0, 1)

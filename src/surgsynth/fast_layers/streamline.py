"""A frozen network with its layers swapped for faster ones that compute the same."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from diffusers.models.upsampling import Upsample2D
from torch import Tensor, nn

from surgsynth.device import Compute, M
from surgsynth.fast_layers.kernels import follow_torch_threads
from surgsynth.fast_layers.winograd import WinogradConv, suits_winograd


class FoldedUpsample(nn.Module):
    """Nearest-neighbour doubling and a 3x3 convolution as one, at 4/9 of the arithmetic."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        padded = F.pad(convolution.weight.detach().float(), (1, 1, 1, 1))
        # An input pixel covers 2x2 doubled pixels, so it meets the sum of 2x2 taps.
        summed = F.avg_pool2d(padded, 2, stride=1, divisor_override=1)
        self.weight = nn.Parameter(summed.flip(2, 3).transpose(0, 1).contiguous())
        self.convolution = convolution

    def forward(self, features: Tensor, size: tuple[int, int] | None = None) -> Tensor:
        # A UNet asks for an odd size where its input's was not a multiple of its stride.
        if size is not None and (size[0] % 2 or size[1] % 2):
            return self.convolution(F.interpolate(features, size))
        return F.conv_transpose2d(features, self.weight, self.convolution.bias, 2, 1)


class DoubledThen(nn.Module):
    """Upsampling unfolded again, for a convolution that saves more than folding does."""

    def __init__(self, convolution: nn.Module) -> None:
        super().__init__()
        self.convolution = convolution

    def forward(self, features: Tensor, size: tuple[int, int] | None = None) -> Tensor:
        return self.convolution(F.interpolate(features, size, None if size else 2))


def streamlined(network: M, compute: Compute) -> M:
    _swap(network, _folded)
    network = compute.frozen(network)
    if compute.device.type == "cpu" and compute.dtype == torch.float32:
        follow_torch_threads()
        _swap(network, _for_float32_cpu)
    return network


def _swap(parent: nn.Module, better: Callable[[nn.Module], nn.Module | None]) -> None:
    for name, child in parent.named_children():
        if (replacement := better(child)) is None:
            _swap(child, better)
        else:
            setattr(parent, name, replacement)


def _folded(layer: Any) -> nn.Module | None:
    if isinstance(layer, Upsample2D) and layer.use_conv:
        return FoldedUpsample(layer.conv)
    return None


def _for_float32_cpu(layer: Any) -> nn.Module | None:
    if isinstance(layer, FoldedUpsample):
        if not suits_winograd(layer.convolution):
            return layer
        return DoubledThen(WinogradConv(layer.convolution))
    if isinstance(layer, nn.Conv2d) and suits_winograd(layer):
        return WinogradConv(layer)
    return None

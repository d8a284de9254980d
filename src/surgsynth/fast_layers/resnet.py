"""diffusers' residual block in float32, with each norm and its activation in two passes."""

import numpy as np
import torch
import torch.nn.functional as F
from diffusers.models.resnet import ResnetBlock2D
from numba import prange
from torch import Tensor, nn

from surgsynth.fast_layers.kernels import kernel, power_of_two

# Longer sums go on in float64.
PIXELS_AT_ONCE = 64
MINUS_LOG2_E = np.float32(-1 / np.log(2))


def suits_fusing(block: ResnetBlock2D) -> bool:
    usual = block.time_embedding_norm != "scale_shift" and isinstance(block.nonlinearity, nn.SiLU)
    return usual and block.output_scale_factor == 1 and not (block.up or block.down)


class FusedResnet(nn.Module):
    def __init__(self, block: ResnetBlock2D) -> None:
        super().__init__()
        self.block = block

    def forward(self, features: Tensor, temb: Tensor | None = None) -> Tensor:
        block = self.block
        hidden = block.conv1(activated(block.norm1, features))
        if block.time_emb_proj is not None and temb is not None:
            hidden += block.time_emb_proj(F.silu(temb))[..., None, None]
        skip = features if block.conv_shortcut is None else block.conv_shortcut(features)
        return block.conv2(activated(block.norm2, hidden)).add_(skip)


def activated(norm: nn.GroupNorm, features: Tensor) -> Tensor:
    """`silu(norm(features))`."""
    pixels = features.permute(0, 2, 3, 1).contiguous()
    out, weight, bias = torch.empty_like(pixels), norm.weight.numpy(), norm.bias.numpy()
    for image, result in zip(pixels.flatten(1, 2).numpy(), out.flatten(1, 2).numpy(), strict=True):
        scale, shift = _affine(_sums(image) / len(image), image[0], norm.num_groups, norm.eps)
        _activate(image, scale * weight, shift * weight + bias, result)
    return out.permute(0, 3, 1, 2)


@kernel(parallel=True)
def _sums(pixels: np.ndarray) -> np.ndarray:
    """Of differences from the first pixel, and of their squares, so that offsets lose nothing."""
    parts = np.zeros((-(-len(pixels) // PIXELS_AT_ONCE), 2, pixels.shape[1]), np.float32)
    for part in prange(len(parts)):
        first, total, squares = pixels[0], parts[part, 0], parts[part, 1]
        for n in range(part * PIXELS_AT_ONCE, min((part + 1) * PIXELS_AT_ONCE, len(pixels))):
            pixel = pixels[n]
            for c in range(len(pixel)):
                difference = pixel[c] - first[c]
                total[c] += difference
                squares[c] += difference * difference
    sums = np.zeros(parts.shape[1:])
    for part in range(len(parts)):
        for c in range(parts.shape[2]):
            sums[0, c] += parts[part, 0, c]
            sums[1, c] += parts[part, 1, c]
    return sums


@kernel()
def _affine(moments: np.ndarray, first: np.ndarray, groups: int, eps: float) -> tuple:
    scale, shift, size = np.empty_like(first), np.empty_like(first), len(first) // groups
    means, variances = first + moments[0], moments[1] - moments[0] ** 2
    for start in range(0, len(first), size):
        own = slice(start, start + size)
        factor = (variances[own].mean() + means[own].var() + eps) ** -0.5
        scale[own], shift[own] = factor, -factor * means[own].mean()
    return scale, shift


@kernel(parallel=True)
def _activate(pixels: np.ndarray, scale: np.ndarray, shift: np.ndarray, out: np.ndarray) -> None:
    for n in prange(len(pixels)):
        pixel, result = pixels[n], out[n]
        for c in range(len(pixel)):
            value = pixel[c] * scale[c] + shift[c]
            result[c] = value / (np.float32(1) + power_of_two(value * MINUS_LOG2_E))

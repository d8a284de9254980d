"""3x3 convolutions by Winograd's F(2x2, 3x3): 16 products for each 2x2 pixels, not 36.

Larger tiles save more, but their rounding errors are too great for bfloat16.
"""

import numpy as np
import torch
from numba import prange
from torch import Tensor, nn

from surgsynth.fast_layers.kernels import bits, kernel, narrow, widen
from surgsynth.fast_layers.packed import PackedLinear

# The transformed tiles of one pass should stay in the processor's cache.
TILES_AT_ONCE = 512
WEIGHT_MIX = torch.tensor([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])
# Along one axis, a tile's four values are each pixel[first] + sign * pixel[second].
FIRST, SECOND = np.array([0, 1, 2, 1]), np.array([2, 2, 1, 3])
SIGN = np.array([-1, 1, -1, -1], np.float32)


def is_plain(layer: nn.Conv2d) -> bool:
    return (layer.kernel_size, layer.stride, layer.padding) == ((3, 3), (1, 1), (1, 1))


def suits_winograd(layer: nn.Conv2d) -> bool:
    """With fewer channels, the transforms cost what the products save."""
    return is_plain(layer) and min(layer.in_channels, layer.out_channels) >= 256


class WinogradConv(nn.Module):
    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        taps = layer.weight.permute(2, 3, 0, 1).flatten(0, 1).contiguous()
        mixed = torch.kron(WEIGHT_MIX, WEIGHT_MIX).to(taps.dtype) @ taps.flatten(1)
        self.products = [PackedLinear(weight.view_as(taps[0])) for weight in mixed]
        bias = torch.zeros(layer.out_channels) if layer.bias is None else layer.bias
        self.offset = bias.float().numpy()

    def forward(self, features: Tensor) -> Tensor:
        pixels = features.permute(0, 2, 3, 1).bfloat16().contiguous()
        count, height, width, channels = pixels.shape
        out = pixels.new_empty(count, height, width, len(self.offset))
        total = count * -(-height // 2) * -(-width // 2)
        for start in range(0, total, TILES_AT_ONCE):
            tiles = pixels.new_empty(16, min(TILES_AT_ONCE, total - start), channels)
            _to_tiles(bits(pixels), start, bits(tiles))
            parts = zip(self.products, tiles, strict=True)
            products = tuple(bits(product.forward(rows)) for product, rows in parts)
            _from_tiles(products, self.offset, start, bits(out))
        return out.permute(0, 3, 1, 2)


@kernel(inline="always")
def corner(tile: int, height: int, width: int, side: int) -> tuple[int, int, int]:
    down, across = (height + side - 1) // side, (width + side - 1) // side
    return tile // (down * across), tile // across % down * side, tile % across * side


@kernel(parallel=True)
def _to_tiles(pixels: np.ndarray, start: int, tiles: np.ndarray) -> None:
    _, height, width, channels = pixels.shape
    for tile in prange(tiles.shape[1]):
        image, top, left = corner(start + tile, height, width, 2)
        patch = np.empty((4, 4, channels), np.float32)
        for i in range(4):
            for j in range(4):
                y, x = top + i - 1, left + j - 1
                inside = 0 <= y < height and 0 <= x < width
                for c in range(channels):
                    patch[i, j, c] = widen(pixels[image, y, x, c]) if inside else np.float32(0)
        for i in range(4):
            for j in range(4):
                y0, y1, x0, x1 = FIRST[i], SECOND[i], FIRST[j], SECOND[j]
                for c in range(channels):
                    upper = patch[y0, x0, c] + SIGN[j] * patch[y0, x1, c]
                    lower = patch[y1, x0, c] + SIGN[j] * patch[y1, x1, c]
                    tiles[4 * i + j, tile, c] = narrow(upper + SIGN[i] * lower)


@kernel(parallel=True)
def _from_tiles(products: tuple, offset: np.ndarray, start: int, out: np.ndarray) -> None:
    """Along one axis, the two pixels are p0 + p1 + p2, and p1 - p2 - p3."""
    _, height, width, channels = out.shape
    for tile in prange(len(products[0])):
        image, top, left = corner(start + tile, height, width, 2)
        across = np.empty((4, channels), np.float32)
        for j in range(min(2, width - left)):
            sign = np.float32(1 - 2 * j)
            for i in range(4):
                a, b, d = products[4 * i + j], products[4 * i + j + 1], products[4 * i + j + 2]
                for c in range(channels):
                    rest = widen(b[tile, c]) + widen(d[tile, c])
                    across[i, c] = widen(a[tile, c]) + sign * rest
            for i in range(min(2, height - top)):
                sign = np.float32(1 - 2 * i)
                for c in range(channels):
                    value = across[i, c] + sign * (across[i + 1, c] + across[i + 2, c])
                    out[image, top + i, left + j, c] = narrow(value + offset[c])

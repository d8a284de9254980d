"""3x3 convolutions in float32 by Winograd's F(4x4, 3x3): 36 products for 4x4 pixels, not 144."""

from collections.abc import Iterator

import numpy as np
import torch
from numba import prange
from torch import Tensor, nn

from surgsynth.fast_layers.kernels import kernel

TILES_AT_ONCE = 128
# Lavin and Gray's matrices, for the points 0, 1, -1, 2, -2 and infinity.
WEIGHT_MIX = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]])
TAP_MIX = torch.kron(WEIGHT_MIX, WEIGHT_MIX) / 24**2
INPUT_MIX = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ],
    np.float32,
)
OUTPUT_MIX = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]], np.float32
)


def suits_winograd(layer: nn.Conv2d) -> bool:
    """The weights grow fourfold, which the widest layers' small maps do not repay."""
    is_plain = (layer.kernel_size, layer.stride, layer.padding) == ((3, 3), (1, 1), (1, 1))
    return is_plain and layer.in_channels >= 64 and 64 <= layer.out_channels <= 640


class WinogradConv(nn.Module):
    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.mixed, self.offset = mixed_weights(layer.weight.transpose(0, 1)), layer.bias

    def forward(self, features: Tensor) -> Tensor:
        return convolve(features, self.mixed, self.offset)


def mixed_weights(weight: Tensor, turned: bool = False) -> Tensor:
    """From (a, b, 3, 3) to (36, a, b). `turned` rotates the filters by 180 degrees."""
    taps = weight.permute(2, 3, 0, 1).flatten(0, 1)
    return torch.tensordot(TAP_MIX.flip(1) if turned else TAP_MIX, taps, 1)


def convolve(features: Tensor, mixed: Tensor, bias: Tensor | None = None) -> Tensor:
    out = features.new_empty(len(features), *features.shape[2:], mixed.shape[2])
    offset = (torch.zeros(mixed.shape[2]) if bias is None else bias).detach().numpy()
    for number, tiles in enumerate(tiles_of(features, INPUT_MIX)):
        _from_tiles((tiles @ mixed).numpy(), offset, number * TILES_AT_ONCE, out.numpy())
    return out.permute(0, 3, 1, 2)


def tile_count(features: Tensor) -> int:
    return len(features) * -(-features.shape[2] // 4) * -(-features.shape[3] // 4)


def tiles_of(features: Tensor, matrix: np.ndarray) -> Iterator[Tensor]:
    """Each 4x4 pixels with their border, mixed along both axes, as (36, tiles, channels)."""
    pixels, total = features.detach().permute(0, 2, 3, 1).contiguous(), tile_count(features)
    for start in range(0, total, TILES_AT_ONCE):
        tiles = pixels.new_empty(min(TILES_AT_ONCE, total - start), 36, pixels.shape[3])
        _to_tiles(pixels.numpy(), matrix, start, tiles.numpy())
        yield tiles.transpose(0, 1)


@kernel(inline="always")
def _corner(tile: int, height: int, width: int) -> tuple[int, int, int]:
    down, across = (height + 3) // 4, (width + 3) // 4
    return tile // (down * across), tile // across % down * 4, tile % across * 4


@kernel()
def _mix(matrix: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        a, b, c, d, e, f = matrix[i]
        for n in range(rows.shape[1]):
            first = a * rows[0, n] + b * rows[1, n] + c * rows[2, n]
            out[i, n] = first + d * rows[3, n] + e * rows[4, n] + f * rows[5, n]


@kernel(parallel=True)
def _to_tiles(pixels: np.ndarray, matrix: np.ndarray, start: int, tiles: np.ndarray) -> None:
    _, height, width, channels = pixels.shape
    for tile in prange(len(tiles)):
        image, top, left = _corner(start + tile, height, width)
        patch, down = np.empty((6, 6, channels), np.float32), np.empty((6, 6, channels), np.float32)
        for i in range(6):
            for j in range(6):
                y, x = top + i - 1, left + j - 1
                if 0 <= y < height and 0 <= x < width:
                    pixel = pixels[image, y, x]
                    for c in range(channels):
                        patch[i, j, c] = pixel[c]
                else:
                    patch[i, j] = 0
        _mix(matrix, patch.reshape(6, -1), down.reshape(6, -1))
        for i in range(6):
            _mix(matrix, down[i], tiles[tile, 6 * i : 6 * i + 6])


@kernel(parallel=True)
def _from_tiles(products: np.ndarray, offset: np.ndarray, start: int, out: np.ndarray) -> None:
    _, height, width, channels = out.shape
    for tile in prange(products.shape[1]):
        image, top, left = _corner(start + tile, height, width)
        patch, down = np.empty((36, channels), np.float32), np.empty((4, 6, channels), np.float32)
        for n in range(36):
            for c in range(channels):
                patch[n, c] = products[n, tile, c]
        # Point 1 counts once in every pixel, so the bias can enter there.
        for c in range(channels):
            patch[7, c] += offset[c]
        _mix(OUTPUT_MIX, patch.reshape(6, -1), down.reshape(4, -1))
        for i in range(min(4, height - top)):
            _mix(OUTPUT_MIX, down[i], out[image, top + i, left : left + 4])

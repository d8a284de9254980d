"""The painter: a small UNet that adds a change to a scene. It never sees the scene's mask.

Given the mask, it writes the labels into the texture, and a segmenter learns to read them there.
It has no normalisation, so what it learns on crops holds on whole pictures.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from surgsynth.paint.looks import DARKEST, STYLE

NOISES, EMBEDDING = 2, 32


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.modulation = nn.Linear(EMBEDDING, 2 * width)
        nn.init.kaiming_normal_(self.first.weight)
        nn.init.zeros_(self.modulation.weight)

    def forward(self, features: Tensor, style: Tensor) -> Tensor:
        scale, shift = self.modulation(style)[..., None, None].chunk(2, 1)
        hidden = torch.addcmul(shift, self.first(features), 1 + scale)
        return features + self.second(F.silu(hidden, inplace=True))


class Level(nn.Module):
    """One resolution, and within it all the coarser ones."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        width, *coarser = widths
        self.noise = nn.Conv2d(NOISES, width, 1, bias=False)
        nn.init.normal_(self.noise.weight, std=0.05)
        self.before, self.after = Block(width), Block(width)
        self.inner = Level(coarser) if coarser else None
        if coarser:
            self.down = nn.Conv2d(width, coarser[0], 2, stride=2)
            self.up = nn.Conv2d(coarser[0], width, 1)

    def forward(self, features: Tensor, noise: Tensor, style: Tensor) -> Tensor:
        noise = 2 * F.avg_pool2d(noise, 2)
        features = self.before(features + self.noise(noise), style)
        if self.inner:
            coarse = self.up(self.inner(self.down(features), noise, style))
            features = features + F.interpolate(coarse, scale_factor=2, mode="bilinear")
        return self.after(features, style)


class Painter(nn.Module):
    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        self.stride = 2**levels
        self.embedding = nn.Sequential(nn.Linear(STYLE, EMBEDDING), nn.SiLU())
        self.entry = nn.Conv2d(3 + NOISES, width, 4, stride=2, padding=1)
        self.levels = Level([width * (level + 1) for level in range(levels)])
        self.exit = nn.Conv2d(width, 12, 3, padding=1)
        nn.init.zeros_(self.exit.weight)
        self.exit.get_parameter("bias").data.zero_()

    def forward(self, scenes: Tensor, noise: Tensor, style: Tensor) -> Tensor:
        """Scenes and results run from 0 to 1. The noise is white, with a value for each pixel."""
        height, width = scenes.shape[2:]
        both = torch.cat([(scenes - 0.4) * 4, noise], 1)
        if height % self.stride or width % self.stride:
            both = F.pad(both, (0, -width % self.stride, 0, -height % self.stride), "replicate")
        both = both.contiguous(memory_format=torch.channels_last)
        quiet = both.new_tensor([1, 1, 1, *[0.2] * NOISES]).view(1, -1, 1, 1)
        features = self.levels(self.entry(both * quiet), both[:, 3:], self.embedding(style))
        change = F.pixel_shuffle(self.exit(features), 2)[..., :height, :width]
        darkest, brightest = scenes.aminmax(dim=1, keepdim=True)
        is_lit = (darkest < brightest) | (brightest > DARKEST / 255)
        return scenes + change.float() * is_lit / 4

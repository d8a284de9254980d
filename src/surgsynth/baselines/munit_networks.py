"""MUNIT's networks (Huang et al. 2018)."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from surgsynth.baselines.networks import InstanceNorm, Residual, reflected

STYLE, BLOCKS, MLP_WIDTH, SCALES = 8, 4, 256, 3


def content_encoder(width: int) -> nn.Sequential:
    layers = [reflected(3, width, 7), InstanceNorm(), nn.ReLU()]
    for before in (width, 2 * width):
        layers += [reflected(before, 2 * before, 4, 2), InstanceNorm(), nn.ReLU()]
    return nn.Sequential(*layers, *(Residual(4 * width) for _ in range(BLOCKS)))


def style_encoder(width: int) -> nn.Sequential:
    layers = [reflected(3, width, 7), nn.ReLU()]
    for before, after in pairwise((1, 2, 4, 4, 4)):
        layers += [reflected(before * width, after * width, 4, 2), nn.ReLU()]
    pooled = nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*layers, *pooled, nn.Linear(4 * width, STYLE))


class Decoder(nn.Module):
    """With a style, each instance norm is scaled and shifted by it (AdaIN)."""

    def __init__(self, width: int, styled: bool) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(Residual(4 * width) for _ in range(BLOCKS))
        self.rise = nn.Sequential()
        for after in (2 * width, width):
            self.rise.extend([nn.Upsample(scale_factor=2), reflected(2 * after, after, 5)])
            self.rise.extend([nn.GroupNorm(1, after), nn.ReLU()])
        self.rise.extend([reflected(width, 3, 7), nn.Tanh()])
        if styled:
            hidden = nn.Linear(STYLE, MLP_WIDTH), nn.ReLU(), nn.Linear(MLP_WIDTH, MLP_WIDTH)
            self.mlp = nn.Sequential(*hidden, nn.ReLU(), nn.Linear(MLP_WIDTH, 16 * BLOCKS * width))

    def forward(self, content: Tensor, style: Tensor | None = None) -> Tensor:
        pairs = (
            None if style is None else iter(self.mlp(style)[..., None, None].chunk(2 * BLOCKS, 1))
        )
        for block in self.blocks:
            change = content
            for layer in block.children():
                change = layer(change)
                if pairs and isinstance(layer, InstanceNorm):
                    shift, scale = next(pairs).chunk(2, 1)
                    change = change * scale + shift
            content = content + change
        return self.rise(content)


class SceneToFrame(nn.Module):
    """The parts that translation needs. Without a style, it takes the mean one."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.content, self.style = content_encoder(width), style_encoder(width)
        self.decoder = Decoder(width, styled=True)

    def forward(self, scene: Tensor, style: Tensor | None = None) -> Tensor:
        style = torch.zeros(len(scene), STYLE, device=scene.device) if style is None else style
        return self.decoder(self.content(scene), style)


class MultiScaleDiscriminator(nn.ModuleList):
    def __init__(self, width: int) -> None:
        super().__init__()
        for _ in range(SCALES):
            scale = nn.Sequential()
            for before, after in pairwise([3, *(width * 2**n for n in range(4))]):
                scale.extend([reflected(before, after, 4, 2), nn.LeakyReLU(0.2)])
            self.append(scale.append(nn.Conv2d(8 * width, 1, 1)))

    def forward(self, image: Tensor) -> list[Tensor]:
        scores = []
        for scale in self:
            scores.append(scale(image))
            image = halved(image)
        return scores


def halved(image: Tensor) -> Tensor:
    """A padded mean that leaves the padding out. It is padded here, because torch 2.11 gives wrong
    gradients on CUDA for `avg_pool2d` with padding on channels-last (pytorch#188344)."""
    total, count = (
        F.avg_pool2d(F.pad(values, (1, 1, 1, 1)), 3, 2)
        for values in (image, torch.ones_like(image[:1, :1]))
    )
    return total / count

"""The generator and discriminator that CycleGAN, CUT and ConStructS share."""

from collections.abc import Callable
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

BLOCKS = 9


class InstanceNorm(nn.Module):
    """As batch norm on each image alone, which is far faster on channels-last tensors."""

    def forward(self, features: Tensor) -> Tensor:
        each = [F.batch_norm(one, None, None, training=True) for one in features.split(1)]
        return each[0] if len(each) == 1 else torch.cat(each)


def reflected(before: int, after: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(before, after, kernel, stride, (kernel - 1) // 2, padding_mode="reflect")


def initialised(network: nn.Module, initialise: Callable[[Tensor], object]) -> nn.Module:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            initialise(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    return network


def gaussian(weight: Tensor) -> None:
    nn.init.normal_(weight, std=0.02)


class Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        first, second = ([reflected(width, width, 3), InstanceNorm()] for _ in range(2))
        super().__init__(*first, nn.ReLU(), *second)

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class BlurDown(nn.Module):
    """Halving through the fixed filter 1, 2, 1 (Zhang 2019), which is two means of two."""

    def forward(self, features: Tensor) -> Tensor:
        return F.avg_pool2d(F.avg_pool2d(F.pad(features, (1, 1, 1, 1), "reflect"), 2, 1), 2, 2)


def resnet_generator(width: int, blurs: bool) -> nn.Sequential:
    """CycleGAN resamples by strides, and CUT by fixed blurs."""
    layers = [nn.ReflectionPad2d(3), nn.Conv2d(3, width, 7), InstanceNorm(), nn.ReLU()]
    for before in (width, 2 * width):
        layers += [nn.Conv2d(before, 2 * before, 3, 1 if blurs else 2, 1)]
        layers += [InstanceNorm(), nn.ReLU(), *([BlurDown()] if blurs else [])]
    layers += [Residual(4 * width) for _ in range(BLOCKS)]
    for after in (2 * width, width):
        if blurs:
            layers += [nn.Upsample(scale_factor=2, mode="bilinear")]
            layers += [nn.Conv2d(2 * after, after, 3, padding=1)]
        else:
            layers += [nn.ConvTranspose2d(2 * after, after, 3, 2, padding=1, output_padding=1)]
        layers += [InstanceNorm(), nn.ReLU()]
    return nn.Sequential(*layers, reflected(width, 3, 7), nn.Tanh())


def patch_discriminator(width: int, blurs: bool) -> nn.Sequential:
    layers: list[nn.Module] = []
    for depth, (before, after) in enumerate(pairwise([3, *(width * 2**n for n in range(4))])):
        halves = depth < 3
        layers += [nn.Conv2d(before, after, 4, 2 if halves and not blurs else 1, 1)]
        layers += [*([InstanceNorm()] if depth else []), nn.LeakyReLU(0.2)]
        layers += [BlurDown()] if halves and blurs else []
    return nn.Sequential(*layers, nn.Conv2d(8 * width, 1, 4, padding=1))


class History(nn.Module):
    """Earlier fakes for a discriminator. They are buffers, so a checkpoint keeps them."""

    images: Tensor
    count: Tensor

    def __init__(self, side: int, size: int = 50) -> None:
        super().__init__()
        self.register_buffer("images", torch.zeros(size, 3, side, side))
        self.register_buffer("count", torch.tensor(0))

    def forward(self, fakes: Tensor) -> Tensor:
        shown = fakes.detach().float().clone()
        for image in shown:
            if self.count < len(self.images):
                self.images[self.count] = image
                self.count += 1
            elif torch.rand(()) < 0.5:
                stored = self.images[int(torch.randint(len(self.images), ()))]
                earlier = stored.clone()
                stored.copy_(image)
                image.copy_(earlier)
        return shown

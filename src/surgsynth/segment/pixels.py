"""Pixels as pretrained networks expect them."""

from torch import Tensor

from surgsynth.segment.info import IMAGENET


def normalise(pixels: Tensor, colors: tuple[tuple[float, ...], ...] = IMAGENET) -> Tensor:
    mean, spread = (pixels.new_tensor(values).view(1, 3, 1, 1) for values in colors)
    return (pixels - mean) / spread

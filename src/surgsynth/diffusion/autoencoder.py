"""Pixels to latents and back."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from diffusers import AutoencoderKL
from diffusers.models.upsampling import Upsample2D
from torch import Tensor, nn

from surgsynth.device import Compute

LATENT_SCALE = 8


class FoldedUpsample(nn.Module):
    """Nearest-neighbour doubling and a 3x3 convolution as one, at 4/9 of the arithmetic."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        padded = F.pad(convolution.weight.detach(), (1, 1, 1, 1))
        # An input pixel covers 2x2 doubled pixels, so it meets the sum of 2x2 taps.
        summed = F.avg_pool2d(padded, 2, stride=1, divisor_override=1)
        self.weight = nn.Parameter(summed.flip(2, 3).transpose(0, 1).contiguous())
        self.bias = convolution.bias

    def forward(self, features: Tensor, *_: object) -> Tensor:
        return F.conv_transpose2d(features, self.weight, self.bias, stride=2, padding=1)


class Autoencoder:
    def __init__(self, vae: AutoencoderKL, compute: Compute) -> None:
        for block in vae.decoder.up_blocks:
            for number, layer in enumerate(block.upsamplers or ()):
                if isinstance(layer, Upsample2D):
                    block.upsamplers[number] = FoldedUpsample(layer.conv)
        self.vae, self.compute = compute.frozen(vae), compute
        self.scale = vae.config.scaling_factor

    @classmethod
    def load(cls, model: Path, compute: Compute) -> "Autoencoder":
        return cls(AutoencoderKL.from_pretrained(model / "vae"), compute)

    @torch.no_grad()
    def encode(self, images: np.ndarray) -> Tensor:
        """The posterior's mean: its spread is negligible beside the noise that is added next."""
        pixels = (2 * self.compute.pixels(images) - 1).to(self.compute.dtype)
        means = [self.vae.encode(part).latent_dist.mode() for part in self._parts(pixels)]
        return torch.cat(means).float() * self.scale

    @torch.no_grad()
    def decode(self, latents: Tensor) -> Tensor:
        """Bytes shaped (n, h, w, 3). An image with a NaN in it comes out black."""
        scaled = (latents / self.scale).to(self.compute.dtype, memory_format=torch.channels_last)
        pixels = torch.cat([self.vae.decode(part).sample for part in self._parts(scaled)]).float()
        finite = pixels.isfinite().flatten(1).all(1).view(-1, 1, 1, 1)
        levels = torch.where(finite, (pixels + 1) * 127.5, 0).round().clamp(0, 255)
        return levels.permute(0, 2, 3, 1).to(torch.uint8)

    def _parts(self, batch: Tensor) -> tuple[Tensor, ...]:
        # One image already fills a CPU's cores, and more only spill its cache.
        return batch.split(1) if batch.device.type == "cpu" else (batch,)


def inference_batch(compute: Compute, shape: tuple[int, int]) -> int:
    """As many images as suit the CPU, or fit the card with room for SD's decoder."""
    pixels = shape[0] * shape[1]
    if compute.device.type == "cpu":
        return int(np.clip(512 * 512 // pixels, 1, 16))
    free, _ = torch.cuda.mem_get_info(compute.device)
    bytes_per_pixel = 3000 * compute.dtype.itemsize
    return int(np.clip((free - 5e9) // (pixels * bytes_per_pixel), 1, 32))

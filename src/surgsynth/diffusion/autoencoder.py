"""Pixels to latents and back."""

from pathlib import Path

import numpy as np
import torch
from diffusers import AutoencoderKL
from torch import Tensor

from surgsynth.device import Compute, as_levels
from surgsynth.fast_layers.streamline import streamlined

LATENT_SCALE = 8
# This many pixels at a time keep any card busy.
BUSY_CARD = 16 * 512 * 512


class Autoencoder:
    def __init__(self, network: AutoencoderKL, compute: Compute) -> None:
        self.network, self.compute = streamlined(network, compute), compute
        self.scale = network.config.scaling_factor
        self._encode, self._decode = map(compute.compiled, (self._latents, self._levels))

    @classmethod
    def load(cls, model: Path, compute: Compute) -> "Autoencoder":
        return cls(AutoencoderKL.from_pretrained(model / "vae"), compute)

    @torch.no_grad()
    def encode(self, images: np.ndarray) -> Tensor:
        """The posterior's mean: its spread is negligible beside the noise that is added next."""
        parts = self._parts(self.compute.send(torch.as_tensor(images)))
        return torch.cat([self._encode(part) for part in parts])

    @torch.no_grad()
    def decode(self, latents: Tensor) -> Tensor:
        """Bytes shaped (n, h, w, 3)."""
        return torch.cat([self._decode(part) for part in self._parts(latents)])

    def _latents(self, images: Tensor) -> Tensor:
        pixels = (2 * self.compute.pixels(images) - 1).to(self.compute.dtype)
        moments = self.network.quant_conv(self.network.encoder(pixels))
        return moments.chunk(2, 1)[0].float() * self.scale

    def _levels(self, latents: Tensor) -> Tensor:
        scaled = (latents / self.scale).to(self.compute.dtype, memory_format=torch.channels_last)
        return as_levels(self.network.decode(scaled).sample)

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
    return int(np.clip(min((free - 5e9) / bytes_per_pixel, BUSY_CARD) // pixels, 1, 32))

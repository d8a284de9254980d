"""Pixels to latents and back, by the full VAE or by the light autoencoder."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from diffusers import AutoencoderKL, AutoencoderTiny
from torch import Tensor

from surgsynth.device import Compute, as_levels
from surgsynth.diffusion.folder import FIDELITY
from surgsynth.fast_layers.streamline import streamlined
from surgsynth.files import read_json
from surgsynth.progress import log

LATENT_SCALE = 8
# The light autoencoder reads and writes 2x2 pixels as one, and so never works at full size.
PATCH = 2
# This many pixels at a time keep any card busy.
BUSY_CARD = 16 * 512 * 512


def light_encode(network: AutoencoderTiny, pixels: Tensor) -> Tensor:
    return network.encoder(F.pixel_unshuffle(pixels, PATCH))


def light_decode(network: AutoencoderTiny, latents: Tensor) -> Tensor:
    return F.pixel_shuffle(network.decoder(latents), PATCH)


class Autoencoder:
    def __init__(self, network: AutoencoderKL | AutoencoderTiny, compute: Compute) -> None:
        self.network, self.compute = streamlined(network, compute), compute
        self.kind = "light" if isinstance(network, AutoencoderTiny) else "full"
        self.scale = network.config.scaling_factor
        self._encode, self._decode = map(compute.compiled, (self._latents, self._levels))

    @classmethod
    def load(cls, model: Path, compute: Compute, light: Path | None = None) -> "Autoencoder":
        """The light one if it passed its gate, and otherwise the model's VAE."""
        if light and not (failures := read_json(light / FIDELITY)["failures"]):
            return cls(AutoencoderTiny.from_pretrained(light), compute)
        if light:
            log.warning("Using the full VAE. The light autoencoder: %s.", "; ".join(failures))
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
        if self.kind == "light":
            return light_encode(self.network, pixels).float()
        return (
            self.network.quant_conv(self.network.encoder(pixels)).chunk(2, 1)[0].float()
            * self.scale
        )

    def _levels(self, latents: Tensor) -> Tensor:
        scaled = (latents / self.scale).to(self.compute.dtype, memory_format=torch.channels_last)
        if self.kind == "light":
            return as_levels(light_decode(self.network, scaled))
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

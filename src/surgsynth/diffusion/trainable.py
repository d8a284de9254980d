"""What fine-tuning, ControlNet training and distillation share."""

import copy
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers import UNet2DConditionModel
from torch import Tensor

from surgsynth.config.sections import DiffusionTraining
from surgsynth.data.arrays import RowFile
from surgsynth.device import choose_compute
from surgsynth.diffusion.base import FROZEN_PARTS, copy_parts
from surgsynth.diffusion.folder import PALETTES, PROMPTS, ModelInfo, save_network
from surgsynth.diffusion.latents import LatentSet
from surgsynth.diffusion.preview import Preview
from surgsynth.diffusion.schedule import TIMESTEPS, Schedule
from surgsynth.runtime import Runtime
from surgsynth.training.loop import Trainer
from surgsynth.training.task import Batch, Objective

LORA_LAYERS = ["to_q", "to_k", "to_v", "to_out.0", "proj_in", "proj_out", "ff.net.0.proj"]
LORA_LAYERS += ["ff.net.2", "conv1", "conv2", "time_emb_proj"]


class Workshop:
    """A model's frozen parts and the latents, set up on the device for one training stage."""

    def __init__(
        self,
        model: Path,
        latents: Path,
        controls: Path | None,
        settings: DiffusionTraining,
        seed: int,
        runtime: Runtime,
    ) -> None:
        self.model, self.latents, self.settings = model, latents, settings
        self.compute = choose_compute(runtime, float16_is_safe=True)
        self.schedule = Schedule.load(model, self.compute.device)
        pictures = RowFile(controls / "controls.bin").__getitem__ if controls else None
        self.data = LatentSet(latents, settings.crop, self.compute, pictures)
        self.info = ModelInfo.read(latents)
        side = min(settings.crop, *self.info.size)
        self.preview = Preview(model, side, self.schedule, self.compute)
        self.trainer = Trainer(settings, seed, self.compute, runtime)

    def load_unet(self) -> UNet2DConditionModel:
        return UNet2DConditionModel.from_pretrained(self.model / "unet")

    def objective(self, name: str, network: Any, loss: Any, average: bool = False) -> Objective:
        network = self.compute.trainable(network).train()
        if self.settings.gradient_checkpointing:
            network.enable_gradient_checkpointing()
        decay = self.settings.ema
        follower = copy.deepcopy(network).eval().requires_grad_(False) if decay or average else None
        rate = self.settings.learning_rate
        return Objective(name, network, loss, rate, average=follower, decay=decay)

    def noisy_example(self, rng: np.random.Generator) -> dict[str, object]:
        timestep = int(rng.integers(round(TIMESTEPS * self.settings.max_strength)))
        return self.data.example(rng) | {"t": timestep}

    def noised(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        noisy = self.schedule.add_noise(batch["latent"], batch["noise"], batch["t"])
        return noisy, batch["t"], self.data.prompts[batch["prompt"]]

    def denoising_loss(self, output: Tensor, batch: Batch) -> Tensor:
        target = self.schedule.target(batch["latent"], batch["noise"], batch["t"])
        return torch.nn.functional.mse_loss(output, target)

    def save_pipeline(self, unet: Any, out: Path) -> None:
        if hasattr(unet, "peft_config"):
            unet.fuse_lora()
            unet.unload_lora()
        save_network(unet, out / "unet")
        copy_parts(self.model, out, FROZEN_PARTS)
        for name in (PROMPTS, PALETTES):
            shutil.copyfile(self.latents / name, out / name)


def add_lora(unet: UNet2DConditionModel, rank: int) -> None:
    from peft import LoraConfig

    unet.requires_grad_(False)
    unet.add_adapter(LoraConfig(r=rank, lora_alpha=rank, target_modules=LORA_LAYERS))

"""Training steps, against a plain diffusers loop. Both sides have latents and prompt ready."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from diffusers import AutoencoderKL, DDPMScheduler, UNet2DConditionModel
from torch import Tensor
from transformers import CLIPTextModel, CLIPTokenizer

from surgsynth.bench.case import Case, Side
from surgsynth.config.prepare import Prepare
from surgsynth.config.sections import Distill, Finetune
from surgsynth.config.sources import Phantom, Source
from surgsynth.data.images import pngs_in, read_rgb
from surgsynth.data.prepare import prepare_frames
from surgsynth.device import choose_compute
from surgsynth.diffusion.base import embed_prompts
from surgsynth.diffusion.consistency import consistency_loss, guided
from surgsynth.diffusion.distill import Distillation
from surgsynth.diffusion.finetune import finetune_task
from surgsynth.diffusion.latents import encode_frames
from surgsynth.diffusion.schedule import embed_guidance, solver_timesteps
from surgsynth.diffusion.trainable import Workshop
from surgsynth.runtime import Runtime
from surgsynth.simulate.render import simulate_phantom
from surgsynth.training.task import Objective, Task

PROMPT = "an image"


def prepare_latents(base: Path, work: Path, side: int, runtime: Runtime) -> None:
    shape, phantom = (side, side), Phantom(videos=2, frames_per_video=2)
    if not (work / "latents").exists():
        simulate_phantom(phantom, shape, 0, work / "raw", runtime)
        prepare_frames(
            [Source(path=work / "raw")], None, shape, Prepare(), work / "frames", runtime
        )
        encode_frames(
            work / "frames", base, "random", PROMPT, False, False, work / "latents", runtime
        )


def training_case(base: Path, work: Path, settings: Finetune | Distill, runtime: Runtime) -> Case:
    """Both sides train the one network, each with a new optimiser in every round."""
    prepare_latents(base, work, settings.crop, runtime)
    shop = Workshop(base, work / "latents", None, settings, 0, runtime)
    compute, scheduler = shop.compute, DDPMScheduler.from_pretrained(base / "scheduler")
    vae = compute.frozen(AutoencoderKL.from_pretrained(base / "vae"))
    text: Any = compute.frozen(CLIPTextModel.from_pretrained(base / "text_encoder"))
    tokenizer = CLIPTokenizer.from_pretrained(base / "tokenizer")
    files = pngs_in(work / "frames" / "train" / "images")

    def embedded(prompt: str) -> Tensor:
        tokens = tokenizer(
            [prompt] * settings.batch_size, padding="max_length", return_tensors="pt"
        )
        return text(tokens.input_ids.to(compute.device)).last_hidden_state

    if isinstance(settings, Distill):
        job = Distillation(shop, settings, None)
        name, task = "distill", Task([job.student], job.example)
        teacher = compute.frozen(shop.load_unet())
        loss = _plain_distillation(shop, job.student, teacher, embedded(""))
    else:
        name, task = "finetune", finetune_task(shop, settings)
        task.preview, loss = None, _plain_finetuning(task.objectives[0].module, scheduler)
    objective = task.objectives[0]

    pixels = compute.pixels(np.stack([read_rgb(file) for file in files])) * 2 - 1
    encoded = vae.encode(pixels.to(compute.dtype)).latent_dist.mean.float()
    latents, prompt = encoded * vae.config.scaling_factor, embedded(PROMPT)

    def ours(_: Path) -> None:
        shop.trainer.losses.clear()
        shop.trainer.run(task, name)

    def peer(_: Path) -> None:
        pairs = zip(objective.module.parameters(), objective.result.parameters(), strict=True)
        trained = {weight: average for weight, average in pairs if weight.requires_grad}
        optimizer = torch.optim.AdamW(list(trained), settings.learning_rate, fused=True)
        for _step in range(settings.steps):
            chosen = np.random.choice(len(files), settings.batch_size)
            optimizer.zero_grad()
            with compute.autocast():
                value = loss(latents[chosen], prompt)
            value.backward()
            torch.nn.utils.clip_grad_norm_(list(trained), 1)
            optimizer.step()
            for weight, average in trained.items() if objective.average else ():
                average.lerp_(weight.detach(), 1 - objective.decay)
            value.item()

    return Case(name, Side(ours, settings.steps), "diffusers", Side(peer, settings.steps))


def encoding_case(base: Path, work: Path, side: int, runtime: Runtime) -> Case:
    """What each side pays once before it trains. Both load the VAE in their time."""
    prepare_latents(base, work, side, runtime)
    compute, files = choose_compute(runtime, True), pngs_in(work / "frames" / "train" / "images")

    def ours(out: Path) -> None:
        encode_frames(work / "frames", base, "random", PROMPT, False, False, out / "new", runtime)

    def peer(out: Path) -> None:
        vae = compute.frozen(AutoencoderKL.from_pretrained(base / "vae"))
        embed_prompts(base, ["", PROMPT])
        pixels = compute.pixels(np.stack([read_rgb(file) for file in files])) * 2 - 1
        torch.save(vae.encode(pixels.to(compute.dtype)).latent_dist.mean.cpu(), out / "latents.pt")

    return Case("encode", Side(ours, len(files)), "diffusers", Side(peer, len(files)))


def _plain_finetuning(unet: Any, scheduler: DDPMScheduler) -> Callable[[Tensor, Tensor], Tensor]:
    def loss(latents: Tensor, prompt: Tensor) -> Tensor:
        noise = torch.randn_like(latents)
        t = torch.randint(1000, (len(latents),), device=latents.device)
        output = unet(scheduler.add_noise(latents, noise, t), t, prompt).sample
        return F.mse_loss(output.float(), noise)

    return loss


def _plain_distillation(
    shop: Workshop, student: Objective, teacher: UNet2DConditionModel, empty: Tensor
) -> Callable[[Tensor, Tensor], Tensor]:
    def loss(latents: Tensor, prompt: Tensor) -> Tensor:
        t = latents.new_tensor(np.random.choice(solver_timesteps(1), len(latents))).long()
        guidance = 4.5 + 3 * torch.rand_like(t, dtype=torch.float32)
        noisy = shop.schedule.add_noise(latents, torch.randn_like(latents), t)

        def guided_teacher(x: Tensor, t: Tensor) -> Tensor:
            first, second = (teacher(x, t, text).sample.float() for text in (prompt, empty))
            return guided(first, second, guidance)

        def reading(unet: Any) -> Callable[[Tensor, Tensor], Tensor]:
            return lambda x, t: unet(x, t, prompt, timestep_cond=embed_guidance(guidance)).sample

        networks = reading(student.module), reading(student.result), guided_teacher
        return consistency_loss(shop.schedule, *networks, noisy, t)

    return loss

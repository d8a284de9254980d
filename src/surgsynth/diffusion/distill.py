"""The distill stage: a student that does in one to four steps what the teacher does in fifty."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers import ControlNetModel, LCMScheduler, UNet2DConditionModel
from torch import Tensor, nn

from surgsynth.config.sections import ControlKind, Distill
from surgsynth.diffusion.comparison import Comparison
from surgsynth.diffusion.consistency import consistency_loss, guided
from surgsynth.diffusion.denoiser import (
    FrozenControl,
    Steering,
    control_residuals,
    denoise,
    predict,
)
from surgsynth.diffusion.folder import CONTROLNET, write_pipeline_index
from surgsynth.diffusion.schedule import GUIDANCE_WIDTH, embed_guidance, solver_timesteps
from surgsynth.diffusion.trainable import Workshop, add_lora
from surgsynth.fast_layers.streamline import streamlined
from surgsynth.runtime import Runtime
from surgsynth.training.task import Batch, Task


def add_guidance_input(unet: UNet2DConditionModel) -> None:
    """The projection starts at zero, so that the student starts as the teacher."""
    embedding = unet.time_embedding
    embedding.cond_proj = nn.Linear(GUIDANCE_WIDTH, embedding.linear_1.in_features, bias=False)
    nn.init.zeros_(embedding.cond_proj.weight)
    # diffusers resets a key that is on record as defaulted when it loads from a config.
    defaulted = set(unet.config.get("_use_default_values", ())) - {"time_cond_proj_dim"}
    unet.register_to_config(time_cond_proj_dim=GUIDANCE_WIDTH, _use_default_values=list(defaulted))


class Distillation:
    def __init__(self, shop: Workshop, settings: Distill, controlnet: Path | None) -> None:
        self.shop, self.settings = shop, settings
        self.teacher = streamlined(shop.load_unet(), shop.compute)
        self.control = None
        if controlnet:
            network = ControlNetModel.from_pretrained(controlnet)
            self.control = FrozenControl(shop.compute.frozen(network))
        student = shop.load_unet()
        if settings.lora_rank:
            add_lora(student, settings.lora_rank)
        add_guidance_input(student)
        self.student = shop.objective("consistency", student, self.student_loss, average=True)

    def example(self, rng: np.random.Generator) -> dict[str, object]:
        timestep = int(rng.choice(solver_timesteps(self.settings.max_strength)))
        guidance = np.float32(rng.uniform(*self.settings.guidance))
        return self.shop.data.example(rng) | {"t": timestep, "guidance": guidance}

    def student_loss(self, batch: Batch) -> Tensor:
        noisy, t, prompt = self.shop.noised(batch)
        embedded = embed_guidance(batch["guidance"])
        with torch.no_grad():
            steerings = (
                self._steer(self.shop.compute.pixels(batch["picture"])) if self.control else []
            )
            # The teacher's two passes and the student's share one pass of the ControlNet.
            residuals = control_residuals(steerings, noisy, t, prompt)

        def teacher(x: Tensor, t: Tensor) -> Tensor:
            empty = self.shop.data.prompts[:1].expand_as(prompt)
            both = (predict(self.teacher, x, t, text, **residuals) for text in (prompt, empty))
            return guided(next(both), next(both), batch["guidance"])

        def student(x: Tensor, t: Tensor) -> Tensor:
            return predict(self.student.module, x, t, prompt, timestep_cond=embedded, **residuals)

        def target(x: Tensor, t: Tensor) -> Tensor:
            return self._average(x, t, prompt, embedded, steerings)

        return consistency_loss(self.shop.schedule, student, target, teacher, noisy, t)

    def _steer(self, image: Tensor) -> list[Steering]:
        return [self.control.steer(image)] if self.control else []

    def _average(
        self, x: Tensor, t: Tensor, prompt: Tensor, embedded: Tensor, steerings: list[Steering]
    ) -> Tensor:
        return denoise(self.student.result, x, t, prompt, steerings, embedded)


def distill(
    teacher: Path,
    latents: Path,
    settings: Distill,
    seed: int,
    out: Path,
    curves: Path,
    runtime: Runtime,
    controlnet: Path | None = None,
    controls: Path | None = None,
    control_kind: ControlKind | None = None,
) -> None:
    shop = Workshop(teacher, latents, controls, settings, seed, runtime)
    job = Distillation(shop, settings, controlnet)
    guidance = sum(settings.guidance) / 2
    seen = Comparison(shop, job.teacher, job.student.result, guidance, job.control, control_kind)
    shop.trainer.run(Task([job.student], job.example, seen.picture, seen.error), "distill")
    if not shop.trainer.is_main:
        return
    shop.save_pipeline(job.student.result, out)
    LCMScheduler.from_pretrained(teacher / "scheduler").save_pretrained(out / "scheduler")
    write_pipeline_index(out, "LatentConsistencyModelImg2ImgPipeline", "LCMScheduler")
    if controlnet:
        shutil.copytree(controlnet, out / CONTROLNET, ignore=shutil.ignore_patterns(".*"))
    learnt: dict[str, Any] = {"guidance": settings.guidance, "max_strength": settings.max_strength}
    shop.info.model_copy(update=learnt | {"trained_control": control_kind}).write(out)
    shop.trainer.write_curves(curves)

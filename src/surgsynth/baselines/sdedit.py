"""SDEdit (Meng et al. 2022) on the undistilled teacher, with DDIM or with DPM-Solver++."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from diffusers import DDIMScheduler, DPMSolverMultistepScheduler
from torch import Tensor

from surgsynth.config.rivals import Sdedit
from surgsynth.diffusion.consistency import guided
from surgsynth.diffusion.denoiser import Steering
from surgsynth.runtime import Runtime
from surgsynth.translate.latent import LatentTranslator


class TeacherTranslator(LatentTranslator):
    """Takes the last `executed` of a scheduler's `total` steps."""

    def schedule(self, scheduler: Any, total: int, executed: int, guidance: float) -> None:
        self.scheduler, self.total, self.guidance = scheduler, total, guidance
        self.facts["steps"] = self.executed = executed
        self.facts["timesteps"] = self.timesteps().tolist()

    def timesteps(self) -> Tensor:
        # This also clears a multistep solver's history.
        self.scheduler.set_timesteps(self.total, device=self.compute.device)
        if hasattr(self.scheduler, "set_begin_index"):
            self.scheduler.set_begin_index(self.total - self.executed)
        return self.scheduler.timesteps[-self.executed :]

    def guided(
        self, x: Tensor, t: Tensor, prompt: Tensor, guidance: float, steerings: Sequence[Steering]
    ) -> Tensor:
        times = t.expand(len(x))
        output = self.denoiser(x, times, prompt, steerings)
        if guidance == 1:
            return output
        unconditional = self.denoiser(x, times, self.empty_prompt.expand_as(prompt), steerings)
        return guided(output, unconditional, x.new_tensor(guidance))

    def denoise(
        self, latents: Tensor, names: list[str], prompt: Tensor, steerings: list[Steering]
    ) -> list[Tensor]:
        timesteps = self.timesteps()
        noise = self.noises(names, latents, 1)[0]
        x = self.scheduler.add_noise(latents, noise, timesteps[:1].expand(len(latents)))
        for t in timesteps:
            output = self.guided(x, t, prompt, self.guidance, steerings)
            x = self.scheduler.step(output, t, x).prev_sample
        return [x]


def ddim(
    teacher: Path,
    strength: float,
    settings: Sdedit,
    seed: int,
    runtime: Runtime,
    scene_latents: Path | None = None,
) -> TeacherTranslator:
    translator = TeacherTranslator(teacher, seed, runtime, scene_latents)
    scheduler = DDIMScheduler.from_pretrained(teacher / "scheduler")
    executed = int(settings.solver_steps * strength)
    translator.schedule(scheduler, settings.solver_steps, executed, settings.guidance)
    return translator


def dpmpp(
    teacher: Path,
    steps: int,
    settings: Sdedit,
    seed: int,
    runtime: Runtime,
    scene_latents: Path | None = None,
) -> TeacherTranslator:
    translator = TeacherTranslator(teacher, seed, runtime, scene_latents)
    scheduler = DPMSolverMultistepScheduler.from_pretrained(teacher / "scheduler")
    translator.schedule(scheduler, round(steps / settings.dpmpp_strength), steps, settings.guidance)
    return translator

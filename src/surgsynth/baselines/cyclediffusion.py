"""CycleDiffusion (Wu and De la Torre 2023), in its form with one model and two prompts."""

from pathlib import Path

import torch
from diffusers import DDIMScheduler
from torch import Tensor

from surgsynth.baselines.sdedit import TeacherTranslator
from surgsynth.config.rivals import CycleDiffusion
from surgsynth.diffusion.base import embed_prompts
from surgsynth.diffusion.denoiser import Steering
from surgsynth.diffusion.schedule import Schedule
from surgsynth.runtime import Runtime


class CycleTranslator(TeacherTranslator):
    def __init__(
        self,
        teacher: Path,
        settings: CycleDiffusion,
        seed: int,
        runtime: Runtime,
        scene_latents: Path | None = None,
    ) -> None:
        super().__init__(teacher, seed, runtime, scene_latents)
        scheduler, total = (
            DDIMScheduler.from_pretrained(teacher / "scheduler"),
            settings.solver_steps,
        )
        self.schedule(scheduler, total, max(1, int(total * settings.strength)), settings.guidance)
        self.settings, self.equations = settings, Schedule.load(teacher, self.compute.device)
        self.source = embed_prompts(teacher, [settings.source_prompt]).to(self.compute.device)

    def denoise(
        self, latents: Tensor, names: list[str], prompt: Tensor, steerings: list[Steering]
    ) -> list[Tensor]:
        """The scene's own chain `x` runs beside the translation's `y`, and lends it its noises."""
        timesteps, source, settings = self.timesteps(), self.source.expand_as(prompt), self.settings
        noises, none = self.noises(names, latents, len(timesteps)), torch.zeros_like(latents)

        def step(output: Tensor, t: Tensor, noisy: Tensor, noise: Tensor) -> Tensor:
            return self.scheduler.step(output, t, noisy, settings.eta, variance_noise=noise)[0]

        x = y = self.equations.add_noise(latents, noises[0], timesteps[:1])
        for done, t in enumerate(timesteps, 1):
            if done < len(timesteps):
                signal, spread = self.equations.scales(t)
                knowing = self.equations.target(latents, (x - signal * latents) / spread, t)
                earlier = step(knowing, t, x, noises[done])
            else:
                earlier = latents
            source_mean = step(self.guided(x, t, source, settings.source_guidance, ()), t, x, none)
            target_mean = step(self.guided(y, t, prompt, self.guidance, ()), t, y, none)
            x, y = earlier, target_mean + (earlier - source_mean)
        return [y]

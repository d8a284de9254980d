"""SDEdit with a latent consistency model, in several step counts at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from surgsynth.diffusion.denoiser import Denoiser, Steering
from surgsynth.diffusion.schedule import Schedule, embed_guidance, sampling_timesteps


def draw_noises(seeds: Sequence[int], shape: Sequence[int], count: int) -> Tensor:
    """Shaped (count, images, *shape), and drawn on the CPU so that devices agree."""
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]
    draws = [[torch.randn(*shape, generator=one) for one in generators] for _ in range(count)]
    return torch.stack([torch.stack(images) for images in draws])


@dataclass(frozen=True)
class ConsistencySampler:
    denoiser: Denoiser
    schedule: Schedule
    strength: float
    # None for a UNet that has no input for it.
    guidance: float | None

    @torch.no_grad()
    def sample(
        self,
        latents: Tensor,
        noises: Tensor,
        prompt: Tensor,
        steerings: Sequence[Steering],
        step_counts: Sequence[int],
    ) -> list[Tensor]:
        embedded = None
        if self.guidance is not None:
            guidance = torch.full((len(latents),), self.guidance, device=latents.device)
            embedded = embed_guidance(guidance)
        # Step counts whose timesteps begin alike share those steps.
        reached: dict[tuple[int, ...], Tensor] = {(): latents}
        results = []
        for steps in step_counts:
            path = tuple(sampling_timesteps(steps, self.strength))
            for done, timestep in enumerate(path):
                if path[: done + 1] not in reached:
                    t = torch.full((len(latents),), timestep, device=latents.device)
                    noisy = self.schedule.add_noise(reached[path[:done]], noises[done], t)
                    output = self.denoiser(noisy, t, prompt, steerings, embedded)
                    reached[path[: done + 1]] = self.schedule.consistent(noisy, output, t)
            results.append(reached[path])
        return results

"""The noise schedule, the DDIM solver and the consistency function, as equations."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from diffusers import DDIMScheduler
from torch import Tensor

TIMESTEPS, SOLVER_STEPS = 1000, 50
STRIDE = TIMESTEPS // SOLVER_STEPS
GUIDANCE_WIDTH = 256
# From noisy latents and their timesteps to a prediction.
Network = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Schedule:
    alphas_cumprod: Tensor
    predicts_v: bool

    @classmethod
    def load(cls, model: Path, device: torch.device) -> "Schedule":
        scheduler = DDIMScheduler.from_pretrained(model / "scheduler")
        predicts_v = {"epsilon": False, "v_prediction": True}[scheduler.config.prediction_type]
        return cls(scheduler.alphas_cumprod.to(device), predicts_v)

    def scales(self, t: Tensor) -> tuple[Tensor, Tensor]:
        alpha = self.alphas_cumprod[t].view(-1, 1, 1, 1)
        return alpha.sqrt(), (1 - alpha).sqrt()

    def add_noise(self, clean: Tensor, noise: Tensor, t: Tensor) -> Tensor:
        signal, spread = self.scales(t)
        return signal * clean + spread * noise

    def target(self, clean: Tensor, noise: Tensor, t: Tensor) -> Tensor:
        signal, spread = self.scales(t)
        return signal * noise - spread * clean if self.predicts_v else noise

    def clean(self, noisy: Tensor, output: Tensor, t: Tensor) -> Tensor:
        signal, spread = self.scales(t)
        if self.predicts_v:
            return signal * noisy - spread * output
        return (noisy - spread * output) / signal

    def ddim_step(self, noisy: Tensor, output: Tensor, t: Tensor, earlier: Tensor) -> Tensor:
        signal, spread = self.scales(t)
        clean = self.clean(noisy, output, t)
        return self.add_noise(clean, (noisy - signal * clean) / spread, earlier)

    def consistent(self, noisy: Tensor, output: Tensor, t: Tensor) -> Tensor:
        """The consistency function: the identity at t = 0, the predicted clean latent above."""
        s = 10.0 * t.view(-1, 1, 1, 1)
        c_skip, c_out = 0.25 / (s**2 + 0.25), s / (s**2 + 0.25).sqrt()
        return c_skip * noisy + c_out * self.clean(noisy, output, t)


def solver_timesteps(strength: float) -> list[int]:
    return [STRIDE * (i + 1) - 1 for i in range(int(SOLVER_STEPS * strength))]


def sampling_timesteps(steps: int, strength: float) -> list[int]:
    grid = solver_timesteps(strength)[::-1]
    return [grid[i * len(grid) // steps] for i in range(steps)]


def embed_guidance(guidance: Tensor) -> Tensor:
    """What the student reads: w = guidance - 1, in float32, as diffusers' pipelines embed it."""
    half = GUIDANCE_WIDTH // 2
    step = torch.log(torch.tensor(10000.0)) / (half - 1)
    frequencies = torch.exp(torch.arange(half) * -step).to(guidance.device)
    angles = ((guidance.float() - 1) * 1000)[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=1)

"""The losses of consistency distillation."""

import torch
from torch import Tensor, nn

from surgsynth.diffusion.schedule import STRIDE, Network, Schedule

HUBER_C = 0.001


def guided(conditional: Tensor, unconditional: Tensor, guidance: Tensor) -> Tensor:
    return conditional + (guidance - 1).view(-1, 1, 1, 1) * (conditional - unconditional)


def consistency_loss(
    schedule: Schedule,
    student: Network,
    target: Network,
    teacher: Network,
    noisy: Tensor,
    t: Tensor,
) -> tuple[Tensor, Tensor]:
    """The student at t should agree with the target one solver step on. Also gives its answer."""
    earlier = (t - STRIDE).clamp(min=0)
    with torch.no_grad():
        stepped = schedule.ddim_step(noisy, teacher(noisy, t), t, earlier)
        goal = schedule.consistent(stepped, target(stepped, earlier), earlier)
    answer = schedule.consistent(noisy, student(noisy, t), t)
    return (((answer - goal) ** 2 + HUBER_C**2).sqrt() - HUBER_C).mean(), answer


class LatentCritic(nn.Sequential):
    """Scores patches of a latent as real (1) or generated (0)."""

    def __init__(self, channels: int, width: int = 64) -> None:
        super().__init__(nn.Conv2d(channels, width, 3, padding=1), nn.LeakyReLU(0.2))
        for before, after, stride in ((1, 1, 1), (1, 2, 2), (2, 2, 1)):
            self.append(nn.Conv2d(before * width, after * width, 3, stride, padding=1))
            self.extend([nn.GroupNorm(4, after * width), nn.LeakyReLU(0.2)])
        self.append(nn.Conv2d(2 * width, 1, 1))

    def miss(self, latents: Tensor, wanted: float, t: Tensor) -> Tensor:
        scores = self(latents.contiguous(memory_format=torch.channels_last)).float()
        # At low noise the student's answer is all but the real latent, and teaches nothing.
        weights = (t / 400).square().clamp(max=1).view(-1, 1, 1, 1)
        return (weights * (scores - wanted).square()).mean()

"""The losses of consistency distillation."""

import torch
from torch import Tensor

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
) -> Tensor:
    """The student at t should agree with the target one solver step on."""
    earlier = (t - STRIDE).clamp(min=0)
    with torch.no_grad():
        stepped = schedule.ddim_step(noisy, teacher(noisy, t), t, earlier)
        goal = schedule.consistent(stepped, target(stepped, earlier), earlier)
    answer = schedule.consistent(noisy, student(noisy, t), t)
    return (((answer - goal) ** 2 + HUBER_C**2).sqrt() - HUBER_C).mean()

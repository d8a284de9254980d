"""What the training loop needs to know of a job."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import nn

Batch = dict[str, torch.Tensor]


@dataclass
class Objective:
    """A network and the loss that trains it. An adversarial task has two, stepped in turn."""

    name: str
    module: nn.Module
    loss: Callable[[Batch], torch.Tensor]
    learning_rate: float
    betas: tuple[float, float] = (0.9, 0.999)
    # A copy of the module that follows it as a moving average.
    average: nn.Module | None = None
    decay: float = 0
    # AdamW's decay of matrices and filters. Biases and norms are spared.
    weight_decay: float = 0
    # Adam's penalty on every weight instead, as the GANs are published.
    coupled_decay: bool = False
    # Parts of the module that learn at a multiple of `learning_rate`.
    rate_scales: Mapping[nn.Module, float] = field(default_factory=dict)
    # GANs are published without it.
    clip_gradients: bool = True

    @property
    def result(self) -> nn.Module:
        return self.module if self.average is None else self.average


@dataclass
class Task:
    objectives: list[Objective]
    # Draws one example, taking all its randomness from the generator that it is given.
    example: Callable[[np.random.Generator], Mapping[str, object]]
    preview: Callable[[], np.ndarray] | None = None
    # An error on held-out data. The weights with the lowest are the ones kept.
    validate: Callable[[], float] | None = None
    # Scales the learning rates at each step, beside the settings' warm-up and decay.
    rate_factor: Callable[[int], float] = lambda _: 1

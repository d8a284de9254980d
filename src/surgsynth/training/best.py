"""Keeping the weights that did best on held-out data."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass
class Best:
    # By step.
    errors: dict[int, float] = field(default_factory=dict)
    step: int = 0
    weights: list[Tensor] = field(default_factory=list)

    def consider(self, step: int, error: float, weights: Sequence[Tensor]) -> None:
        self.errors[step] = error
        # The first score is only the baseline: those weights have hardly been trained.
        if self.step <= 1 or error < self.errors[self.step]:
            self.step, self.weights = step, [w.detach().to("cpu", copy=True) for w in weights]

    @torch.no_grad()
    def restore(self, weights: Sequence[Tensor]) -> None:
        for weight, best in zip(weights, self.weights, strict=True):
            weight.copy_(best)

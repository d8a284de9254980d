"""An objective with its optimiser and its moving average."""

from typing import Any

import torch
from torch import Tensor, nn

from surgsynth.training.task import Batch, Objective


class Learner(nn.Module):
    """A module whose forward pass is the loss, which is what DDP wraps."""

    def __init__(self, objective: Objective, scaler: torch.GradScaler | None = None) -> None:
        """`scaler` keeps float16's gradients in range, and skips a step whose are not finite."""
        super().__init__()
        self.scaler = scaler or torch.GradScaler(enabled=False)
        self.objective, self.module = objective, objective.module
        self.weights = [weight for weight in self.module.parameters() if weight.requires_grad]
        followers = zip(self.module.parameters(), objective.result.parameters(), strict=True)
        self.averages = [follower for weight, follower in followers if weight.requires_grad]
        adam = torch.optim.Adam if objective.coupled_decay else torch.optim.AdamW
        groups = _parameter_groups(self.weights, objective)
        self.optimizer = adam(groups, betas=objective.betas, fused=True)

    def forward(self, batch: Batch) -> Tensor:
        return self.objective.loss(batch)

    @torch.no_grad()
    def update(self, step: int, rate_factor: float) -> None:
        self.scaler.unscale_(self.optimizer)
        if self.objective.clip_gradients:
            nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True)
        for group in self.optimizer.param_groups:
            group["lr"] = self.objective.learning_rate * rate_factor * group["scale"]
        self.scaler.step(self.optimizer)
        self.scaler.update()
        if self.objective.average is not None:
            # Early on, a slow average would mostly remember the starting weights.
            decay = min(self.objective.decay, (1 + step) / (10 + step))
            torch._foreach_lerp_([*self.averages], [*self.weights], 1 - decay)
            buffers = zip(self.objective.average.buffers(), self.module.buffers(), strict=True)
            for follower, statistic in buffers:
                if statistic.is_floating_point():
                    follower.lerp_(statistic, 1 - decay)
                else:
                    follower.copy_(statistic)

    def _tensors(self) -> list[Tensor]:
        average = self.objective.average
        averages = [] if average is None else [*self.averages, *average.buffers()]
        return [*self.weights, *averages, *self.module.buffers()]

    def snapshot(self) -> dict[str, Any]:
        state = self.optimizer.state_dict()
        tensors = [tensor.detach() for tensor in self._tensors()]
        return {"tensors": tensors, "optimizer": state, "scaler": self.scaler.state_dict()}

    @torch.no_grad()
    def restore(self, snapshot: dict[str, Any]) -> None:
        for tensor, saved in zip(self._tensors(), snapshot["tensors"], strict=True):
            tensor.copy_(saved)
        self.optimizer.load_state_dict(snapshot["optimizer"])
        if snapshot["scaler"]:
            self.scaler.load_state_dict(snapshot["scaler"])


def _parameter_groups(weights: list[nn.Parameter], objective: Objective) -> list[dict[str, Any]]:
    scales = {w: scale for part, scale in objective.rate_scales.items() for w in part.parameters()}
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for weight in weights:
        decays = objective.coupled_decay or weight.ndim > 1
        key = scales.get(weight, 1), objective.weight_decay * decays
        groups.setdefault(key, []).append(weight)
    return [
        {"params": members, "scale": scale, "weight_decay": decay}
        for (scale, decay), members in groups.items()
    ]

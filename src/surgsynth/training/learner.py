"""An objective with its optimisers and its moving average."""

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
        hidden = [w for w in self.weights if objective.muon and w.shape[:1] == w.shape[1:2]]
        self.matrices = {weight: _as_matrix(weight.detach()) for weight in hidden}
        rest = [weight for weight in self.weights if weight not in self.matrices]
        decay = objective.weight_decay
        adam = torch.optim.Adam if objective.coupled_decay else torch.optim.AdamW
        self.optimizers: list[torch.optim.Optimizer] = [
            adam(_parameter_groups(rest, objective), betas=objective.betas, fused=True)
        ]
        if hidden:
            matrices = list(self.matrices.values())
            muon = torch.optim.Muon(matrices, weight_decay=decay, adjust_lr_fn="match_rms_adamw")
            self.optimizers.append(muon)

    def forward(self, batch: Batch) -> Tensor:
        return self.objective.loss(batch)

    @torch.no_grad()
    def update(self, step: int, rate_factor: float) -> None:
        self.scaler.unscale_(self.optimizers[0])
        if self.objective.clip_gradients:
            nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True)
        for weight, matrix in self.matrices.items():
            matrix.grad = None if weight.grad is None else _as_matrix(weight.grad)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = self.objective.learning_rate * rate_factor * group.get("scale", 1)
            self.scaler.step(optimizer)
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
        states = [optimizer.state_dict() for optimizer in self.optimizers]
        tensors = [tensor.detach() for tensor in self._tensors()]
        return {"tensors": tensors, "optimizers": states, "scaler": self.scaler.state_dict()}

    @torch.no_grad()
    def restore(self, snapshot: dict[str, Any]) -> None:
        for tensor, saved in zip(self._tensors(), snapshot["tensors"], strict=True):
            tensor.copy_(saved)
        for optimizer, state in zip(self.optimizers, snapshot["optimizers"], strict=True):
            optimizer.load_state_dict(state)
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


def _as_matrix(kernels: Tensor) -> Tensor:
    """torch's Muon takes matrices only. This is a view of channels-last kernels, not a copy."""
    return kernels.permute(0, 2, 3, 1).view(len(kernels), -1)

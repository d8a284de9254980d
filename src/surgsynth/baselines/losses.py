"""The losses that several GANs share. Images run from -1 to 1."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchmetrics.functional.image import multiscale_structural_similarity_index_measure

SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
WINDOW = 11


def distance(first: Tensor, second: Tensor) -> Tensor:
    return F.l1_loss(first.float(), second.float())


def _least_squares(scores: Tensor | list[Tensor], wanted: float) -> Tensor:
    scales = scores if isinstance(scores, list) else [scores]
    return torch.stack([(scale.float() - wanted).square().mean() for scale in scales]).sum()


def fooling(discriminator: nn.Module, fake: Tensor) -> Tensor:
    # Its own gradients would only be thrown away.
    scores = discriminator.requires_grad_(False)(fake)
    discriminator.requires_grad_(True)
    return _least_squares(scores, 1)


def telling_apart(discriminator: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
    return _least_squares(discriminator(real), 1) + _least_squares(discriminator(fake.detach()), 0)


def brightness_change(first: Tensor, second: Tensor) -> Tensor:
    """1 - MS-SSIM of the channel means. Sides under 176 leave out the scales that do not fit."""
    side = min(first.shape[2:])
    weights = [weight for n, weight in enumerate(SCALE_WEIGHTS) if side >> n >= WINDOW]
    while side // max(1, len(weights) - 1) ** 2 < WINDOW:  # torchmetrics' own, stricter rule.
        weights.pop()
    betas = tuple(weight / sum(weights) for weight in weights)
    with torch.autocast(first.device.type, enabled=False):
        ours, theirs = ((image.float().mean(1, keepdim=True) + 1) / 2 for image in (first, second))
        return 1 - multiscale_structural_similarity_index_measure(
            ours, theirs, data_range=1.0, betas=betas, normalize="simple"
        )

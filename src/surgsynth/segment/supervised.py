"""Training a whole network on a mix of labelled images."""

from collections.abc import Callable, Sequence

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from surgsynth.config.rows import Augmentation
from surgsynth.data.images import IGNORE
from surgsynth.segment.augment import jitter_color, move
from surgsynth.segment.examples import LabelledImages
from surgsynth.segment.networks import logits_of
from surgsynth.training.loop import Trainer
from surgsynth.training.task import Batch

# Each source, with its share of the examples.
Mix = Sequence[tuple[LabelledImages, float]]


def masked_loss(logits: Tensor, mask: Tensor) -> Tensor:
    if logits.shape[2:] != mask.shape[1:]:
        mask = F.interpolate(mask[:, None], logits.shape[2:], mode="nearest-exact")[:, 0]
    total = F.cross_entropy(logits, mask.long(), ignore_index=IGNORE, reduction="sum")
    return total / (mask != IGNORE).sum().clamp(min=1)


def draw_example(
    mix: Mix, augmentation: Augmentation, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    shares = np.array([share for _, share in mix])
    data = mix[rng.choice(len(mix), p=shares / shares.sum())][0]
    image, mask = data[int(rng.integers(len(data.files)))]
    if augmentation != "none":
        image = jitter_color(image, rng)
    if augmentation == "spatial":
        image, mask = move(image, mask, rng)
    return {"image": image, "mask": mask}


def supervised_loss(model: nn.Module, trainer: Trainer) -> Callable[[Batch], Tensor]:
    pixels = trainer.compute.pixels
    return lambda batch: masked_loss(logits_of(model, pixels(batch["image"])), batch["mask"])

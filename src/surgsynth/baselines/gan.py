"""What the GANs share outside their losses: training on unpaired crops."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from surgsynth.config.rivals import Gan
from surgsynth.data.images import pngs_in, read_rgb, resize, shape_of
from surgsynth.device import as_levels, choose_compute
from surgsynth.diffusion.preview import SCENE
from surgsynth.files import write_json
from surgsynth.runtime import Runtime, named
from surgsynth.training.loop import Trainer
from surgsynth.training.task import Batch, Objective, Task
from surgsynth.training.weights import save_weights

WEIGHTS = "generator.safetensors"
ENLARGEMENT = 286 / 256


@dataclass
class Contest:
    """The objectives in the order of their updates, and the network that translates."""

    objectives: list[Objective]
    generator: nn.Module
    rate_factor: Callable[[int], float]


def player(
    name: str, module: nn.Module, loss: Callable[[Batch], Tensor], settings: Gan, decay: float = 0
) -> Objective:
    rate, betas = settings.learning_rate, (0.5, 0.999)
    return Objective(
        name,
        module,
        loss,
        rate,
        betas,
        weight_decay=decay,
        coupled_decay=True,
        clip_gradients=False,
    )


def constant_then_linear(steps: int) -> Callable[[int], float]:
    return lambda step: min(1, 2 - 2 * step / steps)


def signed(images: Tensor) -> Tensor:
    """Bytes shaped (n, h, w, 3), as the networks take them."""
    return images.permute(0, 3, 1, 2) / 127.5 - 1


def train_gan(
    recipe: str,
    scenes: Path,
    frames: Path,
    settings: Gan,
    seed: int,
    out: Path,
    curves: Path,
    runtime: Runtime,
) -> None:
    """`recipe` names the function that gives the method's `Contest`."""
    compute = choose_compute(runtime)
    trainer, contest = Trainer(settings, seed, compute, runtime), named(recipe)(settings)
    for objective in contest.objectives:
        compute.trainable(objective.module)
    files = {"scene": pngs_in(scenes / "images"), "frame": pngs_in(frames / "train" / "images")}

    def crop(file: Path, rng: np.random.Generator) -> np.ndarray:
        image = read_rgb(file)
        scale = settings.side * ENLARGEMENT / min(shape_of(image))
        image = resize(image, (round(image.shape[1] * scale), round(image.shape[0] * scale)))
        top, left = rng.integers(np.array(image.shape[:2]) - settings.crop + 1)
        part = image[top : top + settings.crop, left : left + settings.crop]
        return part[:, :: rng.choice([-1, 1])].copy()

    def example(rng: np.random.Generator) -> dict[str, object]:
        return {name: crop(some[int(rng.integers(len(some)))], rng) for name, some in files.items()}

    def preview() -> np.ndarray:
        scene = torch.from_numpy(resize(read_rgb(SCENE), (settings.crop, settings.crop)))
        return as_levels(contest.generator(signed(compute.send(scene[None]))))[0].cpu().numpy()

    task = Task(contest.objectives, example, preview, rate_factor=contest.rate_factor)
    trainer.run(task, "contest")
    trainer.write_curves(curves)
    out.mkdir(parents=True)
    save_weights(contest.generator, out / WEIGHTS)
    write_json(out / "settings.json", settings.model_dump())

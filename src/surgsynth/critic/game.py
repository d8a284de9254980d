"""The paint stage: the painter learns to fool the critic, while it holds on to the scene."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor
from torch.utils.data import default_collate

from surgsynth.config.paint import PainterTraining
from surgsynth.critic.examples import Examples
from surgsynth.critic.network import Critic, Eyes, miscalling, not_calling_fake
from surgsynth.data.images import Shape, fit, read_rgb
from surgsynth.datasets.credits import model_title
from surgsynth.device import Compute, as_levels, choose_compute
from surgsynth.diffusion.preview import SCENE
from surgsynth.files import read_json
from surgsynth.paint.folder import CRITIC, LOOKS, WEIGHTS, PainterInfo
from surgsynth.paint.looks import in_look, style_of
from surgsynth.paint.network import NOISES, Painter
from surgsynth.runtime import Runtime
from surgsynth.seeding import rng_for
from surgsynth.training.loop import Trainer
from surgsynth.training.task import Batch, Objective, Task
from surgsynth.training.weights import save_weights

BETAS, AVERAGING = (0.5, 0.99), 0.99
# The scene is held at this many places along the picture's shorter side. Finer detail is free.
HELD_PLACES = 32


def straying(painted: Tensor, scenes: Tensor, cell: int) -> Tensor:
    """How far the shapes and colours have moved, and how far past black or white."""
    moved = F.avg_pool2d(painted - scenes, cell, ceil_mode=True).abs().mean()
    return moved + 2 * (painted - painted.clamp(0, 1)).abs().mean()


class Game:
    def __init__(self, data: Examples, settings: PainterTraining, compute: Compute) -> None:
        self.data, self.settings, self.compute = data, settings, compute
        self.painter = compute.trainable(Painter(settings.width, settings.levels))
        self.eyes = compute.frozen(Eyes(settings.critic))
        some = default_collate([data.draw(rng_for("moments", number)) for number in range(16)])
        with compute.autocast():
            views = self.eyes(compute.pixels(some["frame"]))
        self.critic = compute.trainable(Critic(views, data.classes))
        self.weights = torch.from_numpy(data.weights).to(compute.device)

    def example(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        noise = rng.standard_normal((NOISES, self.data.crop, self.data.crop), np.float32)
        return self.data.draw(rng) | {"noise": noise}

    def painter_loss(self, batch: Batch) -> Tensor:
        scenes, style = self.compute.pixels(batch["scene"]), batch["scene_style"]
        painted = self.painter(scenes, batch["noise"], style)
        views = self.eyes(painted)
        # The critic learns from these same pictures, which saves a pass through the eyes.
        batch["painted"], batch["views"] = painted.detach(), torch.stack(views).detach()
        fooling = miscalling(self.critic(views, painted, style), batch["scene_mask"], self.weights)
        cell = max(1, min(self.data.shape) // HELD_PLACES)
        return fooling + self.settings.hold * straying(painted, scenes, cell)

    def critic_loss(self, batch: Batch) -> Tensor:
        frames = self.compute.pixels(batch["frame"])
        real = self.critic(self.eyes(frames), frames, batch["frame_style"])
        fake = self.critic(list(batch["views"]), batch["painted"], batch["scene_style"])
        return miscalling(real, batch["frame_mask"], self.weights) + not_calling_fake(fake)

    def preview(self, painter: Painter) -> np.ndarray:
        look, side = self.data.looks.mean(0), self.data.crop
        scene = self.compute.pixels(in_look(fit(read_rgb(SCENE), (side, side)), look)[None])
        noise = rng_for("preview").standard_normal((NOISES, side, side), np.float32)
        given = (self.compute.send(torch.from_numpy(one[None])) for one in (noise, style_of(look)))
        return as_levels(2 * painter(scene, *given) - 1)[0].cpu().numpy()


def train_painter(
    scenes: Path,
    frames: Path,
    shape: Shape,
    settings: PainterTraining,
    seed: int,
    out: Path,
    curves: Path,
    runtime: Runtime,
    drafts: Path | None = None,
    start: Path | None = None,
) -> None:
    """A finisher starts from a painter, and learns on `drafts`, which have their colours."""
    compute = choose_compute(runtime)
    trainer, classes = Trainer(settings, seed, compute, runtime), read_json(scenes / "classes.json")
    data = Examples(drafts or scenes, classes, frames, shape, settings.crop, not drafts)
    game = Game(data, settings, compute)
    if start:
        game.painter.load_state_dict(load_file(start / WEIGHTS))
        game.critic.load_state_dict(load_file(start / CRITIC))
    average, rate = deepcopy(game.painter).requires_grad_(False), settings.learning_rate
    objectives = [
        Objective("painter", game.painter, game.painter_loss, rate, BETAS, average, AVERAGING),
        Objective("critic", game.critic, game.critic_loss, rate, BETAS),
    ]
    task = Task(objectives, game.example, lambda: game.preview(average))
    task.rate_factor = lambda step: min(1, 3 - 3 * step / settings.steps)
    trainer.run(task, "paint")
    if not trainer.is_main:
        return
    out.mkdir(parents=True)
    trainer.write_curves(curves)
    critic = model_title(settings.critic)
    PainterInfo(size=shape, width=settings.width, levels=settings.levels, critic=critic).write(out)
    np.save(out / LOOKS, data.looks)
    save_weights(average, out / WEIGHTS)
    save_weights(game.critic, out / CRITIC)

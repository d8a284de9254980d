import copy

import numpy as np
import pytest
import torch
from diffusers import DDIMScheduler, DiffusionPipeline
from helpers import CPU
from safetensors.torch import load_file
from scipy.stats import wasserstein_distance
from torch import nn

from surgsynth.config.sections import Distill, Finetune, Training
from surgsynth.data.arrays import RowFile
from surgsynth.device import choose_compute
from surgsynth.diffusion.base import SD_NOISE
from surgsynth.diffusion.consistency import consistency_loss, guided
from surgsynth.diffusion.distill import distill
from surgsynth.diffusion.finetune import finetune
from surgsynth.diffusion.latents import LatentSet
from surgsynth.diffusion.schedule import STRIDE, Schedule, solver_timesteps
from surgsynth.training.loop import Trainer
from surgsynth.training.task import Objective, Task

SCHEDULE = Schedule(DDIMScheduler(**SD_NOISE).alphas_cumprod, predicts_v=True)
SPREAD, WEIGHTS = 0.2, "unet/diffusion_pytorch_model.safetensors"


def exact_teacher(x, t):
    """The best possible v prediction for an even mixture of Gaussians at -1 and 1."""
    signal, noise = SCHEDULE.scales(t)
    variance = (signal * SPREAD) ** 2 + noise**2
    centre = torch.tanh(signal * x / variance)
    clean = centre + signal * SPREAD**2 / variance * (x - signal * centre)
    return (signal * x - clean) / noise


class ToyStudent(nn.Module):
    """Starts as the teacher, as the real student does."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(3, 48), nn.SiLU(), nn.Linear(48, 48), nn.SiLU(), nn.Linear(48, 1, bias=False)
        )
        nn.init.zeros_(self.layers[-1].weight)

    def forward(self, x, t):
        time = (t.view(-1, 1, 1, 1) / 250 - 2).expand_as(x)
        features = torch.stack([x, torch.tanh(5 * x), time], -1)
        return exact_teacher(x, t) + self.layers(features)[..., 0]


def test_one_step_of_the_student_matches_the_teachers_many():
    settings = Training(steps=1500, batch_size=16, learning_rate=1e-2, cosine_decay=True)
    trainer = Trainer(settings, 0, choose_compute(CPU), CPU)
    student = ToyStudent()
    target = copy.deepcopy(student).requires_grad_(False)

    def example(rng):
        clean = rng.choice([-1, 1], (1, 4, 4)) + SPREAD * rng.normal(size=(1, 4, 4))
        noise = rng.standard_normal((1, 4, 4), np.float32)
        return {"x": clean.astype(np.float32), "noise": noise, "t": rng.choice(solver_timesteps(1))}

    def loss(batch):
        noisy = SCHEDULE.add_noise(batch["x"], batch["noise"], batch["t"])
        return consistency_loss(SCHEDULE, student, target, exact_teacher, noisy, batch["t"])

    trainer.run(
        Task([Objective("toy", student, loss, 1e-2, average=target, decay=0.5)], example), ""
    )
    start, top = torch.randn(1, 1, 60, 60), torch.tensor([999])
    many = start
    for t in torch.tensor(solver_timesteps(1)[::-1])[:, None]:
        many = SCHEDULE.ddim_step(many, exact_teacher(many, t), t, (t - STRIDE).clamp(min=0))
    assert many.abs().mean() == pytest.approx(1, abs=0.05)
    theirs, ours = (
        wasserstein_distance(SCHEDULE.consistent(start, net(start, top), top).ravel(), many.ravel())
        for net in (exact_teacher, target)
    )
    assert ours < theirs / 5


def test_guidance_is_diffusers_guidance_scale():
    conditional, unconditional = torch.randn(2, 1, 4, 2, 2)
    expected = unconditional + 7.5 * (conditional - unconditional)
    torch.testing.assert_close(guided(conditional, unconditional, torch.tensor([7.5])), expected)


def test_lora_models_are_saved_merged_and_load_in_stock_diffusers(trained, tmp_path):
    brief = {"steps": 2, "batch_size": 2, "learning_rate": 1e-2, "lora_rank": 2, "accumulate": 2}
    brief["gradient_checkpointing"] = True
    teacher, student, latents = tmp_path / "teacher", tmp_path / "student", trained / "latents"
    finetune(trained / "base", latents, Finetune(**brief), 0, teacher, tmp_path, CPU)
    distill(teacher, latents, Distill(**brief), 0, student, tmp_path, CPU)
    before, tuned, distilled = (
        load_file(f / WEIGHTS) for f in (trained / "base", teacher, student)
    )
    assert before.keys() == tuned.keys() == distilled.keys() - {"time_embedding.cond_proj.weight"}
    assert distilled["time_embedding.cond_proj.weight"].any()
    for old, new in ((before, tuned), (tuned, distilled)):
        assert torch.equal(old["conv_in.weight"], new["conv_in.weight"])
        adapted = "mid_block.resnets.0.conv1.weight"
        assert 0 < (old[adapted] - new[adapted]).abs().max() < 0.1
    assert DiffusionPipeline.from_pretrained(student).unet.config.time_cond_proj_dim == 256


def test_saved_models_hold_no_path(trained):
    for file in (trained / "student").rglob("*.json"):
        assert str(trained) not in file.read_text()


def test_control_crops_line_up_with_latent_crops(trained, rng):
    controls = RowFile(trained / "controls" / "controls.bin").read()
    data = LatentSet(trained / "latents", 32, choose_compute(CPU), controls.__getitem__)
    latents = data.rows.read().astype(np.float32)
    for _ in range(20):
        example = data.example(rng)
        windows = np.lib.stride_tricks.sliding_window_view(latents, (4, 4, 4), (2, 3, 4))
        [(frame, view, _, top, left)] = np.argwhere((windows == example["latent"]).all((5, 6, 7)))
        whole = np.fliplr(controls[frame]) if view else controls[frame]
        assert (example["picture"] == whole[8 * top : 8 * top + 32, 8 * left : 8 * left + 32]).all()

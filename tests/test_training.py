"""The training loop loses nothing, and gives one answer however it is run."""

import os
import signal
import sys
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import CPU, run
from safetensors.torch import load_file
from torch import nn

from surgsynth.config.sections import Finetune, Training
from surgsynth.device import Compute, choose_compute
from surgsynth.diffusion.finetune import finetune
from surgsynth.errors import Interrupted, UserError
from surgsynth.files import atomic
from surgsynth.runtime import Runtime
from surgsynth.training.convolution import faster_convolutions
from surgsynth.training.learner import Learner
from surgsynth.training.loop import Trainer
from surgsynth.training.task import Objective, Task


class Killed(Exception):
    pass


def train(runtime=CPU, at_call=None, action=None, rate=1e-2):
    """A model with dropout, batch norm and a moving average: everything that has state."""
    settings = Training(
        steps=10, batch_size=4, learning_rate=rate, warmup_steps=2, cosine_decay=True
    )
    trainer = Trainer(settings, 0, choose_compute(runtime), runtime)
    model = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.Linear(8, 1))
    average = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.Linear(8, 1))
    calls = []

    def loss(batch):
        calls.append(None)
        if len(calls) == at_call:
            action()
        return (model(batch["x"]) - 1).square().mean()

    objective = Objective("loss", model, loss, rate, average=average, decay=0.9)
    trainer.run(Task([objective], lambda rng: {"x": rng.random(3, np.float32)}), "toy")
    tensors = [*model.state_dict().values(), *average.state_dict().values()]
    return torch.cat([tensor.flatten().float() for tensor in tensors]), trainer.losses, len(calls)


def kill():
    raise Killed


def test_sigterm_saves_and_a_rerun_ends_with_the_same_weights(tmp_path):
    runtime = replace(CPU, checkpoints=tmp_path)
    with pytest.raises(Interrupted):
        train(runtime, 4, lambda: os.kill(os.getpid(), signal.SIGTERM))
    weights, losses, steps_run = train(runtime)
    unbroken = train()
    assert torch.equal(weights, unbroken[0])
    assert (losses, steps_run) == (unbroken[1], 6)


@pytest.mark.parametrize("damage", ["none", "cut short", "bit rot"])
def test_resumes_after_a_kill_from_the_last_whole_checkpoint(tmp_path, damage):
    runtime = replace(CPU, checkpoints=tmp_path, checkpoint_seconds=0)
    with pytest.raises(Killed):
        train(runtime, 7, kill)
    _, newest = sorted(tmp_path.iterdir())
    content = newest.read_bytes()
    weight = torch.load(newest)["learners"][0]["tensors"][0].numpy().tobytes()
    damaged = {"cut short": content[:2000], "bit rot": content.replace(weight, bytes(len(weight)))}
    newest.write_bytes(damaged.get(damage, content))
    weights, _, steps_run = train(runtime)
    assert torch.equal(weights, train()[0])
    assert steps_run == (4 if damage == "none" else 5)


def test_the_average_follows_batch_norms_statistics():
    model = nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 1))
    average = deepcopy(model)
    objective = Objective(
        "", model, lambda b: model(b["x"]).mean(), 1e-3, average=average, decay=0.9
    )
    trainer = Trainer(Training(steps=120, learning_rate=1), 0, choose_compute(CPU), CPU)
    trainer.run(Task([objective], lambda rng: {"x": 7 + rng.random(3, np.float32)}), "toy")
    assert average[0].running_mean.tolist() == pytest.approx([7.5] * 3, abs=0.05)
    assert average[0].running_var.tolist() == pytest.approx([1 / 12] * 3, abs=0.02)


def test_the_learner_equals_adamw_with_parameter_groups():
    ours, x = nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 1)), torch.rand(5, 3)
    stock = deepcopy(ours)
    options = {"weight_decay": 0.5, "rate_scales": {ours[1]: 3}, "clip_gradients": False}
    learner = Learner(Objective("", ours, lambda _: ours(x).square().mean(), 0.01, **options))
    groups = [
        {"params": [weight], "lr": rate, "weight_decay": decay}
        for layer, rate in zip(stock, (0.01, 0.03), strict=True)
        for weight, decay in ((layer.weight, 0.5), (layer.bias, 0))
    ]
    optimizer = torch.optim.AdamW(groups)
    for step in range(5):
        for model in (ours, stock):
            model.zero_grad()
            model(x).square().mean().backward()
        learner.update(step, 1)
        optimizer.step()
    torch.testing.assert_close(ours.state_dict(), stock.state_dict())


def test_divergence_is_reported():
    with pytest.raises(UserError, match="learning_rate"):
        train(rate=1e30)


TWO_PROCESSES = """
import sys
from pathlib import Path
from surgsynth.config.sections import Distill
from surgsynth.diffusion.distill import distill
from surgsynth.runtime import Runtime
from surgsynth.workflow.processes import run_in_processes

trained, out = map(Path, sys.argv[1:])
settings = Distill(steps=3, batch_size=4, learning_rate=1e-3)
given = dict(teacher=trained / "teacher", latents=trained / "latents", settings=settings, seed=0)
for count in (2, 1):
    folder = out / str(count)
    where = dict(out=folder, curves=folder, runtime=Runtime("cpu", "float32", 1))
    run_in_processes(distill, given | where, count)
"""


def assert_same_training(start, first, second):
    weights = "unet/diffusion_pytorch_model.safetensors"
    tensors = [load_file(folder / weights) for folder in (start, first, second)]
    start, first, second = (torch.cat([t[key].flatten() for key in tensors[0]]) for t in tensors)
    # Adam blows rounding up where a gradient is all but zero, so single weights may differ.
    assert (first - second).abs().median() < (first - start).abs().median() / 1000
    assert (first - second).abs().mean() < (first - start).abs().mean() / 100


def test_two_processes_train_as_one(trained, tmp_path):
    run([sys.executable, "-c", TWO_PROCESSES, trained, tmp_path], tmp_path)
    assert_same_training(trained / "teacher", tmp_path / "1", tmp_path / "2")


def test_accumulation_and_gradient_checkpointing_change_no_result(trained, tmp_path):
    plain = Finetune(steps=3, batch_size=4, learning_rate=1e-3)
    frugal = plain.model_copy(update={"accumulate": 2, "gradient_checkpointing": True})
    for name, settings in (("plain", plain), ("frugal", frugal)):
        finetune(trained / "base", trained / "latents", settings, 0, tmp_path / name, tmp_path, CPU)
    assert_same_training(trained / "base", tmp_path / "plain", tmp_path / "frugal")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_a_job_with_a_gpu_never_falls_back_to_the_cpu(monkeypatch):
    assert choose_compute(Runtime("auto", threads=1)).device.type == "cpu"
    with pytest.raises(UserError, match="no CUDA"):
        choose_compute(Runtime("cuda", threads=1))
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    with pytest.raises(UserError, match="no CUDA"):
        choose_compute(Runtime("auto", threads=1))
    assert choose_compute(CPU).device.type == "cpu"


def test_a_cpu_without_bfloat16_computes_in_float32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)
    assert choose_compute(Runtime("cpu", threads=1)).dtype == torch.float32


def test_a_full_disk_leaves_nothing_that_passes_for_whole(tmp_path, pictures):
    with pytest.raises(OSError, match="No space"), atomic(tmp_path / "shard") as partial:
        (partial / "masks").mkdir(parents=True)
        (partial / "masks" / "picture0.png").symlink_to("/dev/full")
        pictures[0].write(partial)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("dilation", "shape"), [(1, (3, 29, 38)), (2, (8, 8, 14)), (2, (9, 9, 9))])
@pytest.mark.parametrize("bias", [True, False])
def test_faster_convolutions_have_the_same_gradients(dilation, shape, bias):
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(64, 72, 3, padding=dilation, dilation=dilation, bias=bias)
    features = torch.randn(shape[0], 64, *shape[1:], requires_grad=True)

    def results():
        out = layer(features).mul_(2)
        return out, *torch.autograd.grad(out.sin().sum(), [features, *layer.parameters()])

    with faster_convolutions([layer], Compute(torch.device("cpu"), torch.float32)):
        ours = results()
    stock = results()
    assert torch.equal(ours[0], stock[0]) == bool(shape[1] % dilation)
    assert all((a - b).norm() < 2e-5 * b.norm() for a, b in zip(ours, stock, strict=True))


def test_the_weights_with_the_lowest_validation_error_are_kept_across_a_stop(tmp_path):
    errors, seen = {1: 0.1, 2: 0.9, 4: 0.3, 6: 0.5, 8: 0.4, 10: 0.6}, {}

    def attempt():
        runtime = replace(CPU, checkpoints=tmp_path)
        settings = Training(steps=10, batch_size=2, learning_rate=0.1)
        trainer = Trainer(settings, 0, choose_compute(CPU), runtime)
        network = torch.nn.Linear(3, 1)

        def validate():
            seen[step := len(trainer.losses)] = network.weight.clone()
            if step == 6:
                signal.raise_signal(signal.SIGTERM)
            return errors[step]

        objective = Objective("toy", network, lambda batch: network(batch["x"]).sum(), 0.1)
        trainer.run(
            Task([objective], lambda rng: {"x": rng.random(3, np.float32)}, None, validate), ""
        )
        return network, trainer

    with pytest.raises(Interrupted):
        attempt()
    network, trainer = attempt()
    assert (trainer.best.errors, trainer.best.step) == (errors, 4)
    assert torch.equal(network.weight, seen[4])

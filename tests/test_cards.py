"""Cards that torch cannot use, cards without bfloat16, and cards that run out of memory."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import CPU, images_in
from safetensors.torch import load_file

from surgsynth import cards
from surgsynth.baselines.munit_networks import halved
from surgsynth.config.sections import Finetune, Sampling, Training
from surgsynth.device import Compute, choose_compute
from surgsynth.diffusion.finetune import finetune
from surgsynth.errors import UserError
from surgsynth.hub import WEIGHTS
from surgsynth.memory import shrinking
from surgsynth.runtime import Runtime
from surgsynth.training.loop import Trainer
from surgsynth.training.task import Objective, Task
from surgsynth.translate.latent import LatentTranslator
from surgsynth.translate.shard import translate_shard

FLOAT16 = replace(CPU, precision="float16")


@pytest.fixture
def node(tmp_path, monkeypatch):
    """A mock of a node's nvidia-smi, and of what a CUDA 13 build of torch says there."""

    def with_card(name, capability, driver):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{name}, {capability}, {driver}.1'")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.version, "cuda", "13.0")
        answers = {
            "is_available": driver >= 580,
            "get_device_capability": tuple(map(int, str(capability).split("."))),
            "get_device_name": name,
            "get_arch_list": ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "compute_120"],
            "is_bf16_supported": capability >= 8,
            "set_device": None,
        }
        for function, answer in answers.items():
            monkeypatch.setattr(torch.cuda, function, lambda *_, answer=answer, **__: answer)

    return with_card


@pytest.mark.parametrize(
    ("card", "remedy"),
    [
        (("Tesla V100", 7.0, 580), "whl/cu126"),
        (("Tesla P100", 6.0, 535), "whl/cu126"),
        (("A100", 8.0, 550), "whl/cu126"),
        (("A100", 8.0, 470), "driver 525 or newer"),
        (("B200", 10.0, 570), "driver 580 or newer"),
        (("Tesla K80", 3.7, 470), "No build of torch"),
    ],
)
def test_a_card_that_torch_cannot_use_is_named_with_what_it_needs(node, card, remedy):
    node(*card)
    with pytest.raises(UserError, match=rf"(?s){card[0]}.*{remedy}"):
        choose_compute(Runtime(threads=1))
    assert choose_compute(CPU).device.type == "cpu"


def test_the_builds_cover_the_cards_that_torch_says_they_do():
    table = getattr(torch.cuda, "PYTORCH_RELEASES_CODE_CC", None) or pytest.skip("an older torch")
    for build in cards.BUILDS:
        kernels = table[f"{build.name[2:4]}.{build.name[4:]}"]["x86_64"]
        assert min(kernels) == build.generations[0]
        assert max(kernels) // 10 == build.generations[-1] // 10


@pytest.mark.parametrize(
    ("capability", "types"),
    [(7.5, (torch.float16, torch.float32)), (8.9, (torch.bfloat16, torch.bfloat16))],
)
def test_without_bfloat16_only_stable_diffusion_runs_in_float16(node, capability, types):
    node("A card", capability, 580)
    assert tuple(choose_compute(Runtime(threads=1), safe).dtype for safe in (True, False)) == types


def translate(trained, scenes, out, runtime):
    options = {"pretrained": {}, "settings": Sampling(), "steps": 2, "seed": 0}
    builder, student = "translate.consistency:translator", trained / "student"
    translate_shard(scenes, (0, 6), builder, options, out, runtime, student=student)
    return np.array(list(images_in(out).values()))


def tuned(trained, out, runtime):
    settings = Finetune(steps=3, batch_size=6, learning_rate=1e-3)
    finetune(trained / "base", trained / "latents", settings, 0, out, out / "curves", runtime)
    before, after = (load_file(model / "unet" / WEIGHTS) for model in (trained / "base", out))
    return torch.cat([(after[key] - before[key]).flatten() for key in before])


def test_float16_translates_and_trains_as_float32_does(trained, scenes, tmp_path):
    half, full = (translate(trained, scenes, tmp_path / r.precision, r) for r in (FLOAT16, CPU))
    assert 0 < np.abs(half - full).mean() < 1
    half, full = (tuned(trained, tmp_path / f"tuned {r.precision}", r) for r in (FLOAT16, CPU))
    assert F.cosine_similarity(half, full, 0) > 0.95


def test_gradients_that_overflow_float16_reach_no_weight():
    network = torch.nn.Linear(3, 1)
    objective = Objective(
        "steep", network, lambda batch: 50 * network(batch["x"]).float().sum(), 0.1
    )
    settings = Training(steps=20, batch_size=2, learning_rate=0.1)
    trainer = Trainer(settings, 0, Compute(torch.device("cpu"), torch.float16), CPU)
    trainer.run(Task([objective], lambda _: {"x": np.ones(3, np.float32)}), "toy")
    assert trainer.losses[0] == trainer.losses[3]
    assert trainer.losses[-1] < trainer.losses[0]


def limited(monkeypatch, owner, method, size_of, most):
    """A mock of a card that holds `most` images."""
    original, seen = getattr(owner, method), []

    def checked(*arguments):
        seen.append(size_of(*arguments))
        if seen[-1] > most:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return original(*arguments)

    monkeypatch.setattr(owner, method, checked)
    return seen


def test_a_full_card_halves_the_batch(trained, scenes, tmp_path, monkeypatch):
    roomy = translate(trained, scenes, tmp_path / "roomy", runtime := replace(CPU, batch_size=6))
    seen = limited(monkeypatch, LatentTranslator, "translate", lambda _, batch: len(batch), 3)
    tight = shrinking(lambda own: translate(trained, scenes, tmp_path / "tight", own), runtime)
    assert seen == [6, 3, 3]
    assert np.abs(tight - roomy).max() <= 1


def test_a_full_card_accumulates_until_nothing_is_smaller(trained, tmp_path, monkeypatch):
    def largest_part(_, step, rate, batches, *rest):
        return max(len(batch["t"]) for batch in batches)

    roomy = tuned(trained, tmp_path / "roomy", CPU)
    seen = limited(monkeypatch, Trainer, "_step", largest_part, 1)
    tight = shrinking(lambda own: tuned(trained, tmp_path / "tight", own), CPU)
    assert seen == [6, 3, 1, 1, 1]
    assert F.cosine_similarity(tight, roomy, 0) > 0.99
    seen = limited(monkeypatch, Trainer, "_step", largest_part, 0)
    with pytest.raises(UserError, match="even for the smallest batch"):
        shrinking(lambda own: tuned(trained, tmp_path / "none", own), CPU)
    assert seen == [6, 3, 1]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_halving_has_the_gradients_of_a_padded_mean(device):
    image = torch.rand(2, 3, 9, 12, requires_grad=True)
    wanted = F.avg_pool2d(image, 3, 2, 1, count_include_pad=False)
    ours = halved(image.to(device, memory_format=torch.channels_last)).cpu()
    gradients = [torch.autograd.grad(one.square().sum(), image) for one in (ours, wanted)]
    torch.testing.assert_close((ours, gradients[0]), (wanted, gradients[1]))

"""The GANs' networks and losses, against their published sizes and known values."""

import math
import os
import signal
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import CPU, images_in, save
from torch import nn

from surgsynth.baselines import cut, cyclegan
from surgsynth.baselines.gan import WEIGHTS, train_gan
from surgsynth.baselines.losses import brightness_change
from surgsynth.baselines.munit_networks import Decoder, SceneToFrame
from surgsynth.baselines.networks import (
    BlurDown,
    History,
    InstanceNorm,
    patch_discriminator,
    resnet_generator,
)
from surgsynth.baselines.painting import StyledTranslator
from surgsynth.config.rivals import ConStructS, Cut, Gan, LapMunit
from surgsynth.errors import Interrupted
from surgsynth.runtime import Runtime
from surgsynth.translate.runner import run_translator, shard_of

NARROW = {"steps": 3, "width": 2, "side": 64, "crop": 64}


@pytest.fixture
def train(trained, scenes, tmp_path):
    def run(module, settings, name, runtime=CPU):
        recipe, out = f"baselines.{module}:contest", tmp_path / name
        train_gan(recipe, scenes, trained / "frames", settings, 0, out, tmp_path, runtime)
        return (out / WEIGHTS).read_bytes()

    return run


@pytest.mark.parametrize("blurs", [False, True])
@torch.no_grad()
def test_the_published_sizes(blurs):
    networks = resnet_generator(64, blurs), patch_discriminator(64, blurs)
    assert [sum(w.numel() for w in n.parameters()) for n in networks] == [11_378_179, 2_764_737]
    assert patch_discriminator(2, blurs)(torch.zeros(1, 3, 256, 256)).shape == (1, 1, 30, 30)
    if blurs:
        taps, image = cut.tapped(networks[0], torch.rand(1, 3, 16, 20), whole=True)
        assert [tap.shape[1] for tap in taps] == [3, 128, 256, 256, 256]
        assert image.shape == (1, 3, 16, 20)


def test_layers_equal_their_definitions():
    features, line = torch.randn(2, 1, 9, 8), torch.tensor([1.0, 2, 1]) / 4
    torch.testing.assert_close(InstanceNorm()(features), F.instance_norm(features))
    padded = F.pad(features, (1, 1, 1, 1), "reflect")
    torch.testing.assert_close(
        BlurDown()(features), F.conv2d(padded, line.outer(line)[None, None], stride=2)
    )


def test_the_history_fills_and_then_swaps_half_the_time():
    torch.manual_seed(0)
    history = History(1)
    shown = [int(history(torch.full((1, 3, 1, 1), n))[0, 0]) for n in range(850)]
    assert shown[:50] == list(range(50))
    assert np.mean(np.array(shown[50:]) < np.arange(50, 850)) == pytest.approx(0.5, abs=0.06)


def test_identity_generators_have_no_cycle_or_identity_loss():
    same, (scene, frame) = nn.Identity(), torch.rand(2, 1, 3, 4, 4)
    assert cyclegan.keeping_loss(same, same, scene, scene, frame) == 0
    assert cyclegan.keeping_loss(lambda x: x + 1, same, scene, scene + 1, frame) == pytest.approx(
        15
    )


def test_patch_nce_at_its_two_ends():
    alike, distinct = F.normalize(torch.ones(1, 256, 256), dim=2), torch.eye(256)[None]
    assert cut.patch_nce(alike, alike) == pytest.approx(math.log(256))
    assert cut.patch_nce(distinct, distinct) == pytest.approx(1.6e-4, rel=0.05)


@pytest.mark.parametrize("side", [64, 96, 176, 256])
def test_only_brightness_counts_as_structure(side):
    image = torch.rand(1, 3, side, side) * 2 - 1
    assert brightness_change(image, image.flip(1)) == pytest.approx(0, abs=1e-5)
    assert 0.3 < brightness_change(image, -image) <= 1


def test_constructs_without_its_term_is_cut(train):
    plain = train("cut", Cut(**NARROW), "cut")
    assert train("cut", ConStructS(**NARROW, structure_weight=0), "zero") == plain
    assert train("cut", ConStructS(**NARROW), "constructs") != plain


def test_cyclegan_resumes_with_its_history(train, tmp_path, monkeypatch):
    monkeypatch.setattr(cyclegan, "History", lambda side: History(side, size=1))
    settings, runtime = (
        Gan(**NARROW | {"steps": 8}),
        replace(CPU, checkpoints=tmp_path / "saved"),
    )
    unbroken = train("cyclegan", settings, "unbroken")
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(
            cyclegan,
            "constant_then_linear",
            lambda _: lambda step: (step == 2 and os.kill(os.getpid(), signal.SIGTERM)) or 1,
        )
        train("cyclegan", settings, "broken", runtime)
    assert train("cyclegan", settings, "resumed", runtime) == unbroken


@torch.no_grad()
def test_only_frames_have_a_style():
    there, back = SceneToFrame(2).eval(), Decoder(2, styled=False).eval()
    scene, styles = torch.rand(1, 3, 32, 32), torch.randn(2, 1, 8)
    assert not torch.allclose(there(scene, styles[0]), there(scene, styles[1]))
    assert torch.equal(back(there.content(scene)), back(there.content(scene)))
    assert not hasattr(back, "mlp")


def test_lapmunit_gives_several_styles_or_a_real_frames(train, scenes, pictures, tmp_path):
    train("lapmunit", LapMunit(**NARROW), "model")

    def translated(name, seed=0, store=None, **style):
        settings = LapMunit(**NARROW, **style)
        translator = StyledTranslator(tmp_path / "model", settings, seed, CPU, store)
        run_translator(translator, *shard_of(scenes, (0, 1)), [tmp_path / name], 1)
        return images_in(tmp_path / name)

    first, second = translated("two", styles=2).values()
    assert (first != second).any()
    assert (first == translated("one")["scene000000"]).all()
    frames = [save(tmp_path / f"{n}.png", pictures[n].image) for n in (0, 0, 1)]
    real = [translated(str(n), n, style_image=file)["scene000000"] for n, file in enumerate(frames)]
    assert (real[0] == real[1]).all()
    assert (real[0] != real[2]).any()
    for number, split in enumerate(("train", "train", "val")):
        save(tmp_path / f"store/{split}/images/{number}.png", pictures[number].image)
    drawn = translated("drawn", store=tmp_path / "store", styles=12).values()
    assert {image.tobytes() for image in drawn} == {real[0].tobytes(), real[2].tobytes()}


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("module", "kind"), [("cyclegan", Gan), ("cut", ConStructS), ("lapmunit", LapMunit)]
)
def test_cuda_trains_each_gan(train, tmp_path, module, kind):
    from accelerate.state import AcceleratorState

    losses = []
    for name, runtime in {"cuda": Runtime("cuda"), "cpu": CPU}.items():
        AcceleratorState._reset_state(reset_partial_state=True)
        train(module, kind(**NARROW), name, runtime)
        losses.append(np.loadtxt(tmp_path / "losses.csv", delimiter=",", skiprows=1))
    assert losses[0] == pytest.approx(losses[1], rel=0.5)

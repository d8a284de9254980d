import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import CPU, SHAPE, images_in, write_labelled
from safetensors.torch import load_file

from surgsynth.config.load import BadSettings, validated
from surgsynth.config.paint import PainterTraining, Painting
from surgsynth.config.rows import ROWS
from surgsynth.config.study import Study
from surgsynth.critic.examples import Examples
from surgsynth.critic.game import train_painter
from surgsynth.critic.network import Eyes, miscalling
from surgsynth.data.labelled import Scene
from surgsynth.paint.looks import in_look, look_of, transport
from surgsynth.paint.network import NOISES, Painter
from surgsynth.segment.backbone import load_vit
from surgsynth.segment.pixels import normalise
from surgsynth.simulate.classes import CLASSES
from surgsynth.translate.painted import PaintTranslator
from surgsynth.translate.runner import run_translator, shard_of

CRITIC = "random-dinov2-critic"
TINY = PainterTraining(steps=3, batch_size=2, width=4, levels=2, crop=32, critic=CRITIC)


def train(scenes, frames, out, settings=TINY, runtime=CPU, **more):
    train_painter(scenes, frames, SHAPE, settings, 0, out, out / "curves", runtime, **more)
    return out


def paint(model, scenes, out, runtime=CPU, **settings):
    translator = PaintTranslator(model, Painting(**settings), 0, runtime)
    run_translator(translator, *shard_of(scenes, (0, 99)), [out], 1)
    return images_in(out)


@pytest.fixture(scope="module")
def frames(tmp_path_factory, pictures):
    toolless = [replace(one, mask=one.mask * (one.mask != CLASSES["tool"])) for one in pictures]
    return write_labelled(tmp_path_factory.mktemp("frames"), toolless)


@pytest.fixture(scope="module")
def painter(tmp_path_factory, scenes, frames):
    settings = TINY.model_copy(update={"learning_rate": 0.02})
    return train(scenes, frames, tmp_path_factory.mktemp("painter") / "model", settings)


def test_a_look_is_reached_by_the_least_change_and_black_stays_black(pictures):
    for one, other in zip(pictures[:8], pictures[8:], strict=False):
        own, wanted = look_of(one.image), look_of(other.image)
        matrix = transport(own, wanted)
        assert np.allclose(matrix @ own @ matrix.T, wanted)
        # Brenier: the cheapest map is the gradient of a convex function.
        assert np.allclose(matrix, matrix.T)
        assert np.linalg.eigvalsh(matrix).min() > 0
        assert not in_look(one.image, wanted)[one.image.max(2) == 0].any()
    assert np.isfinite(transport(look_of(np.zeros((8, 8, 3), np.uint8)), wanted)).all()


def test_tissue_takes_the_looks_colour_and_grey_instruments_do_not(pictures):
    def chroma(color):
        return color / color.sum(-1, keepdims=True)

    scene, grey = pictures[0].image, np.full((1, 1, 3), 120, np.uint8)
    for other in pictures[1:9]:
        look = look_of(other.image)
        mean, wanted = (chroma(one.sum(0)) for one in (look_of(in_look(scene, look)), look))
        assert np.abs(mean - wanted).max() < 0.015
        assert np.ptp(chroma(in_look(grey, look, look_of(scene)))) < 0.04


def test_the_network_starts_as_no_change_and_paints_crops_as_it_paints_wholes():
    torch.manual_seed(0)
    network, style = Painter(4, 2), torch.randn(1, 6)
    scene, noise = torch.rand(1, 3, 101, 150), torch.randn(1, NOISES, 101, 150)
    assert torch.equal(network(scene, noise, style), scene)
    torch.nn.init.normal_(network.exit.weight, std=0.1)
    whole, crop = network(scene, noise, style), network(scene[..., 20:], noise[..., 20:], style)
    assert (whole - scene).abs().mean() > 0.01
    assert torch.allclose(whole[..., 70:], crop[..., 50:], atol=1e-5)


def test_the_eyes_give_the_backbones_own_tokens():
    pixels = torch.rand(2, 3, 28, 42)
    states = load_vit(CRITIC)(normalise(pixels), output_hidden_states=True).hidden_states
    wanted = torch.nn.functional.layer_norm(states[1][:, 1:], (16,))
    assert torch.allclose(Eyes(CRITIC)(pixels)[-1].flatten(2).mT, wanted, atol=1e-5)


def test_the_loss_is_weighted_cross_entropy_and_an_unknown_class_may_be_any_real_one():
    torch.manual_seed(0)
    calls, masks = torch.randn(2, 4, 3, 3).log_softmax(1), torch.randint(3, (2, 3, 3))
    weights = torch.tensor([0.5, 2, 3, 1])
    each = torch.nn.functional.nll_loss(calls, masks, weights, reduction="none")
    assert torch.isclose(miscalling([calls], masks, weights), each.mean())
    not_fake = -(1 - calls[:, 3].exp()).log().mean()
    assert torch.isclose(miscalling([calls], torch.full_like(masks, 3), weights), not_fake)


def test_a_class_that_no_frame_shows_is_not_asked_for(scenes, frames):
    data = Examples(scenes, CLASSES, frames, SHAPE, 112, True)
    wanted = [CLASSES["liver"], CLASSES["gallbladder"], CLASSES["tool"], 255]
    assert data.from_scenes[wanted].tolist() == [*wanted[:2], len(CLASSES), len(CLASSES)]
    assert data.draw(np.random.default_rng(0))["scene"].shape == (48, 48, 3)


def test_it_learns_each_class_its_own_texture(tmp_path):
    """Real frames are grainy in one class and smooth in the other. Scenes are smooth in both."""
    rng = np.random.default_rng(0)

    def picture(name, grain):
        mask = np.zeros((48, 64), np.uint8)
        mask[:, rng.integers(20, 44) :] = 1
        mask = mask[:, :: rng.choice([-1, 1])].copy()
        image = np.array([[170, 80, 80], [90, 130, 150]])[mask]
        image = image + (mask * rng.normal(0, grain, mask.shape))[..., None]
        return Scene(name, image.clip(0, 255).astype(np.uint8), mask)

    classes = {"smooth": 0, "grainy": 1}
    scenes = write_labelled(tmp_path / "scenes", [picture(f"s{n}", 0) for n in range(8)], classes)
    frames = write_labelled(tmp_path / "frames", [picture(f"f{n}", 20) for n in range(32)], classes)
    settings = TINY.model_copy(update={"steps": 150, "width": 8, "learning_rate": 3e-3})
    model = train(scenes, frames, tmp_path / "model", settings)
    image = paint(model, scenes, tmp_path / "out")["s0"]
    ends = image[8:40, 2:14], image[8:40, 50:62]
    grainy, smooth = sorted(ends, key=lambda part: part[..., 0].mean())
    assert grainy.std((0, 1)).mean() > max(8, 2 * smooth.std((0, 1)).mean())
    assert np.abs(smooth.mean((0, 1)) - [170, 80, 80]).max() < 20


def test_the_mask_changes_no_pixel_unless_it_is_blended(painter, scenes, pictures, tmp_path):
    folders = [
        write_labelled(tmp_path / str(n), [replace(pictures[0], mask=pictures[n].mask)])
        for n in (0, 1)
    ]
    for blend in (False, True):
        first, second = (paint(painter, f, f / str(blend), blend=blend) for f in folders)
        assert (first["picture0"] == second["picture0"]).all() != blend


def test_what_lies_outside_the_lens_stays_as_it_is(painter, scenes, tmp_path):
    before, after = images_in(scenes), paint(painter, scenes, tmp_path)
    outside = {
        name: (image == image[0, 0]).all(2) & (image.max(2) < 17) for name, image in before.items()
    }
    assert sum(where.sum() for where in outside.values()) > 100
    assert all((after[name] == before[name])[where].all() for name, where in outside.items())


def test_each_look_differs_and_none_depends_on_batches_or_other_looks(painter, scenes, tmp_path):
    one = paint(painter, scenes, tmp_path / "one")
    three = paint(painter, scenes, tmp_path / "three", replace(CPU, batch_size=4), looks=3)
    assert len(three) == 3 * len(one)
    assert all(np.abs(one[name] - three[name]).max() <= 1 for name in one)
    assert np.median([np.abs(one[name] - three[f"{name}~look2"]).mean() for name in one]) > 3


def test_a_finisher_starts_from_the_painter_and_keeps_a_drafts_colours(
    painter, scenes, frames, pictures, tmp_path
):
    settings = TINY.model_copy(update={"learning_rate": 1e-9})
    model = train(scenes, frames, tmp_path / "model", settings, drafts=scenes, start=painter)
    before, after = (load_file(folder / "model.safetensors") for folder in (painter, model))
    assert all(torch.allclose(before[key], after[key], atol=1e-6) for key in before)
    draft = pictures[0].image[..., ::-1].copy()
    finished = PaintTranslator(model, Painting(), 0, CPU).repaint(pictures[0], draft)
    assert np.abs(finished.mean((0, 1)) - draft.mean((0, 1))).max() < 10
    assert list(pd.read_csv(model / "curves/losses.csv")) == ["step", "painter", "critic"]


def study(**values):
    return validated(Study, {"name": "a", "frames": "videos", **values}, "study.yaml")


@pytest.mark.parametrize(
    "asked", [{"methods": ["painted"]}, {"methods": ["cd2"], "translate": {"finish": True}}]
)
def test_no_study_scores_a_generator_with_its_critics_kind(asked, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "dinov2"}))
    for judge in ("facebook/dinov2-small", "facebook/dinov2-large", str(tmp_path)):
        networks = {"evaluate": {"networks": {"mmd": judge}}}
        with pytest.raises(BadSettings, match=r"evaluate\.networks\.mmd: .* against DINOv2"):
            study(**asked, **networks)
        assert not study(**networks).paints
    assert study(**asked, evaluate={"networks": {"mmd": "google/vit-base-patch16-224"}}).paints
    assert "painted" in study().methods


def test_the_sets_share_falls_as_labels_grow():
    mixed, alone = (ROWS[name].phase for name in ("painted_then_mixed", "painted_only"))
    assert [mixed.share_beside(n) for n in (1, 3, 27)] == [0.75, 0.5, 0.1]
    assert (alone.share_beside(0), ROWS["painted_then_real"].phase.share_beside(3)) == (1, 0)


@pytest.mark.cuda
def test_a_card_trains_and_paints_as_a_cpu_paints(scenes, frames, tmp_path):
    card = replace(CPU, device="cuda", precision="auto")
    model = train(scenes, frames, tmp_path / "model", runtime=card)
    ours, cpus = (paint(model, scenes, tmp_path / one.device, one) for one in (card, CPU))
    assert max(np.abs(ours[name] - cpus[name]).mean() for name in cpus) < 1

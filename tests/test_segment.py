"""Segmenters and the labeller learn what they are shown, and nothing else."""

import json
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import CPU, load, write_labelled
from safetensors.torch import load_file
from shapes import BOXES, SIZE, box_scene

from surgsynth.cli import main
from surgsynth.config.rows import Phase
from surgsynth.config.sections import Segmenter
from surgsynth.config.segment import Encoding, FastTraining, SelfTraining
from surgsynth.config.sources import ClassMatch, Source
from surgsynth.data.images import IGNORE, pngs_in
from surgsynth.data.prepare import prepare_labelled
from surgsynth.datasets.card import write_first_card
from surgsynth.device import choose_compute
from surgsynth.segment.bank import Bank, encode_set, spread_over
from surgsynth.segment.deliver import deliver_model
from surgsynth.segment.downstream import train_row
from surgsynth.segment.examples import LabelledImages, held_out_images
from surgsynth.segment.fast import save_fast, train_fast
from surgsynth.segment.info import WEIGHTS, SegmenterInfo
from surgsynth.segment.label_space import label_space, membership
from surgsynth.segment.labeller import snapped
from surgsynth.segment.masks import mask_at
from surgsynth.segment.model_labelled import label_frames
from surgsynth.segment.networks import build_network
from surgsynth.segment.predictor import load_predictor
from surgsynth.segment.props import Props
from surgsynth.segment.rare import odds_gains, with_gains
from surgsynth.segment.self_training import source_shares, train_labeller
from surgsynth.segment.snap import Snapper
from surgsynth.segment.supervised import draw_example

pytestmark = pytest.mark.xdist_group("segment")
ENCODING = Encoding(backbone="random-dinov2", snap=None)
SCORED = {"gallbladder": ClassMatch(), "tool": ClassMatch(), "duct": ClassMatch(scenes=[])}
MEMBERS = [[name] for name in SCORED]
# Its patches are as large as the boxes.
LARGER = (168, 112)


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """Scenes without a duct, and real frames with one: patients 0 to 3 train, and 4 validates."""
    work = tmp_path_factory.mktemp("segment")
    known = {name: index for name, index in BOXES.items() if name != "duct"}
    write_labelled(work / "scenes", [box_scene(f"s{n}", n, known) for n in range(24)], known)
    real = [box_scene(f"op{n // 6}_{n}", 100 + n) for n in range(30)]
    source = Source(path=write_labelled(work / "real", real, BOXES), split={"val": ["op4"]})
    prepare_labelled(source, SIZE, 0.2, work / "labelled", CPU)
    encode_set(work / "labelled", "frames", ENCODING, 99, LARGER, work / "frames", CPU)
    encode_set(work / "scenes", "synthetic", ENCODING, 99, LARGER, work / "synthetic", CPU)
    arguments = ENCODING, 99, LARGER, work / "rest", CPU, work / "frames"
    encode_set(work / "labelled", "labelled", *arguments)
    return work


def labeller(work, out, patients, labelled=None, scored=SCORED, uses_scenes=True, **settings):
    tokens = [work / name for name in ("frames", "synthetic", "rest")]
    settings = SelfTraining(**{"steps": 60, "rounds": 1, "learning_rate": 5e-3} | settings)
    common = scored, ENCODING, LARGER, settings, 0, out, CPU
    labelled = None if patients == 0 else labelled or work / "labelled"
    train_labeller(tokens, work / "scenes", uses_scenes, patients, *common, labelled)
    return out


def row(work, out, phase, patients=None, labelled=None, steps=2, rate=1e-2, **inputs):
    settings = Segmenter(steps=steps, encoder="test_resnet", pretrained=False, learning_rate=rate)
    classes = list(SCORED), MEMBERS, [*MEMBERS[:2], []]
    labelled = labelled or work / "labelled"
    train_row(labelled, "fast", phase, patients, *classes, SIZE, settings, 0, out, CPU, **inputs)
    save_fast(build_network(info := SegmenterInfo.read(out), False, out), info, out)
    return out


def dice(work, model):
    predictor, (truth, _) = (
        load_predictor(model, CPU),
        held_out_images(work / "labelled", "val", MEMBERS),
    )
    images, masks = map(np.array, zip(*(truth[n] for n in range(len(truth.files))), strict=True))
    found = np.array([mask_at(predictor(image), SIZE) for image in images])
    return {
        name: 2 * (ours & true).sum() / (ours.sum() + true.sum())
        for index, name in enumerate(SCORED, 1)
        for ours, true in [(found == predictor.info.classes.get(name, -1), masks == index)]
    }


@pytest.fixture(scope="module")
def unsupervised(work):
    return labeller(work, work / "unsupervised", 0, scored={})


@pytest.fixture(scope="module")
def model_labelled(work, unsupervised):
    label_frames(unsupervised, work / "labelled", work / "frames", work / "private", CPU)
    write_first_card(work / "private/dataset.json", [], work / "private/README.md")
    return work / "private"


def test_a_segmenter_learns_and_another_starts_from_its_weights(work, tmp_path):
    first = row(work, tmp_path / "first", Phase(augmentation="none"), steps=80)
    assert min(dice(work, first).values()) > 0.7
    assert (
        min(dice(work, row(work, tmp_path / "on", Phase(), rate=1e-9, start=first)).values()) > 0.6
    )
    assert max(dice(work, row(work, tmp_path / "anew", Phase(), rate=1e-9)).values()) < 0.4


@pytest.mark.parametrize("share", [0, 0.25, 1])
def test_sources_are_mixed_as_told(work, rng, share):
    files = pngs_in(work / "scenes" / "images")
    first, second = (LabelledImages(files, np.full(256, n, np.uint8), SIZE) for n in (1, 2))
    mix = [(first, share), (second, 1 - share)]
    drawn = Counter(draw_example(mix, "none", rng)["mask"].max() for _ in range(400))
    assert drawn[1] / 400 == pytest.approx(share, abs=0.06 * (0 < share < 1))


def test_only_a_row_with_real_examples_learns_the_real_class(work, tmp_path):
    manifest = work / "scenes" / "manifest.csv"
    phases = {share: Phase("simulated", share, "none") for share in (1, 0.5)}
    alone, mixed = (
        dice(work, row(work, tmp_path / str(share), phase, steps=80, manifest=manifest))
        for share, phase in phases.items()
    )
    assert alone["duct"] == 0
    assert min(alone["tool"], mixed["tool"], mixed["duct"]) > 0.6


def test_with_no_label_the_labeller_knows_the_scenes_classes(work, unsupervised):
    info, scores = SegmenterInfo.read(unsupervised), dice(work, unsupervised)
    assert info.classes == json.loads((work / "scenes/classes.json").read_text())
    assert info.labelled_patients == 0
    assert min(scores["gallbladder"], scores["tool"]) > 0.6


@pytest.mark.parametrize("uses_scenes", [True, False])
def test_a_class_that_only_real_masks_have_is_learnt(work, tmp_path, uses_scenes):
    model = labeller(work, tmp_path / "model", 3, uses_scenes=uses_scenes)
    assert min(dice(work, model).values()) > 0.6


def test_no_mask_outside_the_budget_is_read(work, model_labelled, tmp_path):
    """With the other patients' masks gone, every model still trains, to the same weights."""
    cut = shutil.copytree(work / "labelled", tmp_path / "cut")
    shutil.rmtree(cut / "val")
    for mask in pngs_in(cut / "train/masks")[12:]:
        mask.unlink()
    fast = FastTraining(steps=2, encoder="test_resnet", pretrained=False)
    manifest = model_labelled / "manifest.csv"
    weights = []
    for source in (work / "labelled", cut):
        out = tmp_path / str(len(weights))
        labeller(work, out / "labeller", 2, source, steps=3)
        row(work, out / "row", Phase(), 2, source, steps=8)
        train_fast(
            manifest,
            work / "scenes",
            2,
            {n: SCORED[n] for n in ("gallbladder", "tool")},
            SIZE,
            fast,
            0,
            out / "fast",
            CPU,
            source,
        )
        weights.append([file.read_bytes() for file in sorted(out.rglob(WEIGHTS))])
    assert weights[0] == weights[1]
    with pytest.raises(Exception, match=r"0000012\.png"):
        labeller(work, tmp_path / "beyond", 3, cut, steps=1)


def test_the_fast_segmenter_learns_from_the_labellers_frames(work, model_labelled, tmp_path):
    settings = FastTraining(
        steps=120, encoder="test_resnet", pretrained=False, learning_rate=5e-3, warmup_steps=5
    )
    train_fast(
        model_labelled / "manifest.csv",
        work / "scenes",
        0,
        {},
        SIZE,
        settings,
        0,
        tmp_path / "run",
        CPU,
    )
    deliver_model(tmp_path / "run", ["A <b>source</b>"], tmp_path / "model")
    scores, card = dice(work, tmp_path / "model"), (tmp_path / "model/README.md").read_text()
    assert min(scores["gallbladder"], scores["tool"]) > 0.55
    assert all(words in card for words in ("For research only", "no real mask", "not scored"))
    assert "<b>" not in card
    variances = [
        v for k, v in load_file(tmp_path / "model" / WEIGHTS).items() if "running_var" in k
    ]
    assert all(not torch.equal(variance, torch.ones_like(variance)) for variance in variances)


def test_what_is_pasted_is_labelled_as_it_is_scored(work, rng):
    scored = {"duct": ClassMatch(scenes=[]), "instrument": ClassMatch(scenes=["tool"])}
    space = label_space(json.loads((work / "scenes/classes.json").read_text()), scored, ())
    props = Props(work / "scenes", ["tool", "gallbladder", "absent"], space, SIZE)
    blank = {"image": np.zeros((*SIZE[::-1], 3), np.uint8), "mask": np.ones(SIZE[::-1], np.uint8)}
    pasted = [props.paste(blank, rng) for _ in range(40)]
    images, masks = (np.array([one[part] for one in pasted]) for part in ("image", "mask"))
    green, untouched, grey = (images[masks == index].mean(0) for index in range(3))
    assert green[1] > 2 * green[2] and untouched.max() < 2 and grey.min() > 150


def test_model_labelled_frames_say_what_they_are(model_labelled, tmp_path):
    manifest = pd.read_csv(model_labelled / "manifest.csv")
    assert (len(manifest), manifest["patient"].nunique()) == (24, 4)
    assert manifest["confidence"].between(0.5, 1).all()
    assert load(model_labelled / manifest["mask"][0]).shape == SIZE[::-1]
    out = tmp_path / "coco"
    assert main(["export", str(model_labelled), "--format", "coco", "--out", str(out)]) == 0
    card = (out / "README.md").read_text()
    assert "patients" in card.splitlines()[0]
    assert "model-labelled" in card.lower()
    assert len(json.loads((out / "annotations.json").read_text())["images"]) == 24


def test_a_frame_in_two_sets_is_encoded_once(work):
    counts = [len(json.loads((work / n / "keys.json").read_text())) for n in ("frames", "rest")]
    assert counts == [24, 6]
    assert len(Bank([work / "frames"]).known(pngs_in(work / "labelled/train/images"))) == 24


def test_a_long_video_does_not_crowd_out_the_others():
    cases = np.repeat([0, 1, 2], [70_000, 5, 400])
    assert Counter(cases[spread_over(cases, 105)]) == {0: 50, 1: 5, 2: 50}


def test_scenes_give_way_to_real_masks():
    names = ["synthetic", "real", "own"]
    shares = np.array([source_shares(names, count) for count in (1, 10, 100, 1000)])
    assert np.allclose(shares.sum(1), 1)
    assert (np.diff(shares[:, 0]) < 0).all()
    assert (np.diff(shares[:, 1]) > 0).all()


def test_the_head_keeps_the_classes_that_are_not_scored():
    scenes = {"background": 0, "fat": 3, "grasper": 5, "hook": 9}
    scored = {"tool": ClassMatch(scenes=["grasper", "hook"]), "duct": ClassMatch(scenes=[])}
    space = label_space(scenes, scored, ["gallbladder", "tool"])
    assert space.names == ["other", "tool", "duct"]
    assert (space.counts_as, space.objects) == ([0, 0, 1, 1, 2], [[2, 3]])
    assert space.from_scenes[[0, 3, 5, 9, 4, IGNORE]].tolist() == [0, 1, 2, 3, IGNORE, IGNORE]


def test_masks_equal_the_argmax_of_enlarged_probabilities(rng):
    coarse = torch.from_numpy(rng.normal(0, 3, (1, 5, 4, 6))).float()
    probabilities = torch.nn.functional.interpolate(coarse, (20, 30), mode="bicubic").softmax(1)
    enlarged = torch.nn.functional.interpolate(probabilities, (97, 151), mode="bilinear")
    ours = mask_at(probabilities[0].numpy(), (151, 97))
    assert (ours != enlarged[0].argmax(0).numpy()).mean() < 0.005


@pytest.fixture(scope="module")
def snapper(tmp_path_factory):
    """SAM 2.1's own architecture, with random weights."""
    from transformers import Sam2Config, Sam2Model

    Sam2Model(Sam2Config()).save_pretrained(folder := tmp_path_factory.mktemp("sam"))
    return Snapper(str(folder), choose_compute(CPU))


def test_sam_gives_three_masks_for_each_region(snapper):
    scene = box_scene("scene", 0)
    [edges] = snapper.embed(scene.image[None])
    proposals = snapper._propose(edges, [scene.mask == 1, scene.mask == 2])
    assert [one.shape for one in proposals] == [(3, *SIZE[::-1])] * 2


def test_an_outline_moves_only_to_a_proposal_that_overlaps_it(snapper, monkeypatch):
    objects, near, far = np.zeros((3, 40, 40), np.uint8)
    objects[5:15, 5:15], objects[25:35, 25:35] = 1, 2
    near[6:16, 5:15], far[20:28, 20:28] = 1, 1
    proposals = [np.array([far, near, far], bool), np.array([far] * 3, bool)]
    monkeypatch.setattr(snapper, "_propose", lambda *_: proposals)
    wanted = near + 2 * (objects == 2)
    assert np.array_equal(snapper.snap(None, objects)[0], wanted)
    sure = (0.1 + 0.7 * (objects == np.arange(3)[:, None, None])).astype(np.float32)
    moved = snapped(sure, membership([[1], [2]], 3), snapper, None, 0.7)
    assert np.array_equal(moved.argmax(0), wanted)
    assert np.allclose(moved.sum(0), 1, atol=1e-5)


@pytest.mark.cuda
def test_the_labeller_trains_on_a_gpu(work, tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "CPU", replace(CPU, device="cuda", precision="auto"))
    assert min(dice(work, labeller(work, tmp_path / "model", 3)).values()) > 0.6


def test_a_small_class_is_raised_to_its_share_unless_it_is_absent(rng):
    logits = rng.normal(0, 2, (4, 100, 100)) + np.array([0, 0, -7, -40])[:, None, None]
    probabilities = np.exp(logits) / np.exp(logits).sum(0)
    gains = odds_gains(probabilities.reshape(4, -1), np.array([0.1, 0.8, 0.05, 0.05]), [0, 2, 3])
    shares = np.bincount(with_gains(probabilities, gains).argmax(0).ravel(), minlength=4) / 100**2
    assert gains[0] == gains[1] == 1
    assert shares[2:] == pytest.approx([0.05, 0], abs=0.001)

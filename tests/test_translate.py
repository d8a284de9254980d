import json
import shutil
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from diffusers import ControlNetModel
from helpers import CPU, SHAPE, images_in, load, train_tiny_models, write_labelled
from scipy.stats import kstest

from surgsynth.cli import main
from surgsynth.config.sections import Sampling
from surgsynth.data.images import as_bytes
from surgsynth.data.labelled import Scene
from surgsynth.device import Compute
from surgsynth.diffusion.control_images import scene_control
from surgsynth.diffusion.folder import ModelInfo
from surgsynth.errors import UserError
from surgsynth.runtime import Runtime
from surgsynth.simulate.render import render_scene
from surgsynth.translate.blend import blend
from surgsynth.translate.consistency import ConsistencyTranslator
from surgsynth.translate.encode import ModelView, encode_shard
from surgsynth.translate.plain import PlainTranslator
from surgsynth.translate.runner import run_translator, shard_of

EVERYTHING = (0, 100)


def translate(model, scenes, outs, steps=(2,), runtime=CPU, seed=0, nets=None, **settings):
    translator = ConsistencyTranslator(
        model, nets or {}, Sampling(**settings), steps, None, seed, runtime
    )
    run_translator(translator, *shard_of(scenes, EVERYTHING), outs, 1)
    return images_in(outs[0])


def translate_encoded(model, scenes, latents, span, steps, out):
    translator = ConsistencyTranslator(model, {}, Sampling(), [steps], None, 0, CPU, latents)
    run_translator(translator, *shard_of(scenes, span), [out], 1)


def largest_difference(first, second):
    assert first.keys() == second.keys()
    return max(np.abs(first[name] - second[name]).max() for name in first)


def test_batches_shards_and_shared_steps_change_nothing(trained, scenes, tmp_path):
    model = trained / "student"
    alone = translate(model, scenes, [tmp_path / "alone"], runtime=replace(CPU, batch_size=1))
    outs = [tmp_path / name for name in ("two", "one", "four")]
    together = translate(model, scenes, outs, (2, 1, 4), replace(CPU, batch_size=4))
    sharded = {}
    for span in [(0, 1), (1, 6)]:
        latents, out = tmp_path / f"latents{span}", tmp_path / f"shard{span}"
        encode_shard(scenes, trained / "base", span, SHAPE, 0, latents, CPU)
        translate_encoded(model, scenes, latents, span, 2, out)
        sharded |= images_in(out)
    assert largest_difference(alone, together) <= 1
    assert largest_difference(alone, sharded) <= 1
    assert largest_difference(alone, images_in(tmp_path / "one")) > 5
    assert largest_difference(alone, translate(model, scenes, [tmp_path / "seed"], seed=1)) > 5


def test_the_command_takes_any_sizes(trained, tmp_path):
    shapes = [(226, 128), (301, 170), (61, 77)]
    originals = [render_scene(f"scène [{n}]", shape, 0) for n, shape in enumerate(shapes)]
    scenes, out = write_labelled(tmp_path / "scenes", originals), tmp_path / "out"
    command = ["translate", "--model", str(trained / "student"), "--scenes", str(scenes)]
    assert main([*command, "--out", str(out), "--steps", "1", "4"]) == 0
    for method in ("cd1", "cd4"):
        manifest = pd.read_csv(out / method / "manifest.csv")
        for scene, row in zip(originals, manifest.itertuples(), strict=True):
            assert load(out / method / row.image).shape == scene.image.shape
            assert (load(out / method / row.mask) == scene.mask).all()
        assert "Not audited" in (out / method / "README.md").read_text()
    before = images_in(out / "cd1")
    assert main([*command, "--out", str(out)]) == 2
    assert largest_difference(before, images_in(out / "cd1")) == 0


@pytest.mark.parametrize("shape", [(452, 256), (854, 480), (301, 333)])
def test_the_way_to_the_working_size_and_back_shifts_nothing(tmp_path, shape):
    mask = np.zeros(shape[::-1], np.uint8)
    mask[-90:-30, -120:-20] = 1
    scene = Scene("box", np.dstack([50 + mask * 200] * 3), mask)
    scenes = write_labelled(tmp_path / "scenes", [scene], {"background": 0, "box": 1})
    identity = PlainTranslator(None, 0)
    identity.prepare = ModelView(PlainTranslator(None, 0), (224, 128))
    run_translator(identity, *shard_of(scenes, EVERYTHING), [tmp_path / "out"], 1)
    box = images_in(tmp_path / "out")["box"][..., 0] > 150
    assert np.argwhere(box).mean(0) == pytest.approx(np.argwhere(mask).mean(0), abs=0.55)


def test_nan_never_reaches_a_data_set(trained, scenes, tmp_path):
    latents, out = tmp_path / "latents", tmp_path / "out"
    encode_shard(scenes, trained / "base", EVERYTHING, SHAPE, 0, latents, CPU)
    call = trained / "student", scenes, latents, EVERYTHING, 1
    np.save(latents / "scene000002.npy", np.full((4, 6, 8), np.nan, np.float32))
    translate_encoded(*call, out)
    assert len(images_in(out)) == len(list((out / "masks").iterdir())) == 5
    assert json.loads((out / "summary.json").read_text())["blank"] == ["scene000002"]
    for file in latents.glob("*.npy"):
        np.save(file, np.full((4, 6, 8), np.nan, np.float32))
    with pytest.raises(UserError, match="6 of 6 images came out blank or NaN"):
        translate_encoded(*call, tmp_path / "none")


def test_pretrained_controlnets_work_alone_and_together(trained, scenes, tmp_path):
    model = shutil.copytree(trained / "student", tmp_path / "student")
    ModelInfo.read(model).model_copy(update={"trained_control": None}).write(model)
    network = ControlNetModel.from_pretrained(trained / "controlnet")
    for weight in network.controlnet_down_blocks.parameters():
        torch.nn.init.normal_(weight)
    network.save_pretrained(tmp_path / "net")
    nets = dict.fromkeys(["edges", "depth"], str(tmp_path / "net"))
    choices = [{}, {"edges": 0.5}, {"depth": 0.65}, {"edges": 0.5, "depth": 0.65}, None]
    *distinct, default = (
        translate(model, scenes, [tmp_path / str(n)], nets=nets, control=control)
        for n, control in enumerate(choices)
    )
    assert largest_difference(default, distinct[1]) == 0
    for n, first in enumerate(distinct):
        assert all(largest_difference(first, second) > 2 for second in distinct[:n])


def test_blending_gives_each_class_one_share_of_the_translation(pictures):
    shares = []
    for picture in pictures:
        scene = replace(picture, image=np.zeros_like(picture.image))
        mixed = blend(scene, np.full_like(scene.image, 200), 0)[..., 0] / 200
        for label in np.unique(scene.mask):
            inner = cv2.erode((scene.mask == label).astype(np.uint8), np.ones((7, 7))) > 0
            if inner.any():
                assert np.ptp(mixed[inner]) <= 0.005
                shares.append(mixed[inner][0])
    assert kstest(shares, "arcsine").pvalue > 0.01


def test_edges_come_from_labels_and_depth_unless_given():
    mask, depth = np.zeros((64, 64), np.uint8), np.full((64, 64), 0.2, np.float32)
    mask[:, 20:], mask[:10, 50:], depth[40:] = 1, 255, 0.6
    scene = Scene("a", np.zeros((64, 64, 3), np.uint8), mask, depth)
    edges = scene_control("edges", scene, scene.image)[..., 0]
    assert min(edges[25, 20], edges[40, 45]) > 200
    assert edges[:30, 30:].max() == 0
    nearness = scene_control("depth", scene, scene.image)[..., 0]
    assert (nearness[0, 0], nearness[-1, 0]) == (255, 0)
    own = scene_control("edges", replace(scene, edges=depth), scene.image)[..., 0]
    assert (own == as_bytes(depth)).all()


def test_the_command_names_mistakes(trained, scenes, tmp_path, capsys):
    command = ["translate", "--scenes", str(scenes), "--out", str(tmp_path / "out"), "--model"]
    for rest, message in [
        ([tmp_path], "not a trained model"),
        ([trained / "teacher"], "This is a teacher"),
        ([trained / "student", "--steps", 0], "steps must be from 1 to 25"),
    ]:
        assert main([*command, *map(str, rest)]) == 2
        assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_what_a_gpu_compiles_traces_whole(trained, scenes, tmp_path, monkeypatch):
    """A break in the graph would also break the CUDA graph."""
    monkeypatch.setattr("surgsynth.fast_layers.streamline._for_float32_cpu", lambda _: None)
    plain, graphs = translate(trained / "student", scenes, [tmp_path / "plain"]), []
    traced = partial(torch.compile, backend=lambda g, _: graphs.append(g) or g, fullgraph=True)
    monkeypatch.setattr(Compute, "compiled", lambda _, function: traced(function, dynamic=False))
    compiled = translate(trained / "student", scenes, [tmp_path / "traced"])
    assert (largest_difference(plain, compiled), len(graphs)) == (0, 3)


@pytest.mark.cuda
def test_cuda_translates_as_the_cpu_does(trained, scenes, tmp_path):
    exact = translate(trained / "student", scenes, [tmp_path / "cpu"])
    for precision, compiled, tolerance in (
        ("float32", False, 1),
        ("auto", False, 5),
        ("auto", True, 5),
    ):
        runtime, out = (
            Runtime("cuda", precision, batch_size=2, compile=compiled),
            tmp_path / f"{precision}{compiled}",
        )
        result = translate(trained / "student", scenes, [out], runtime=runtime)
        assert max(np.abs(result[name] - exact[name]).mean() for name in exact) < tolerance


@pytest.mark.cuda
def test_cuda_trains_as_the_cpu_does(trained, tmp_path):
    from accelerate.state import AcceleratorState

    AcceleratorState._reset_state(reset_partial_state=True)
    on_gpu = train_tiny_models(tmp_path, Runtime("cuda"))
    AcceleratorState._reset_state(reset_partial_state=True)
    ours, theirs = (pd.read_csv(folder / "curves" / "losses.csv") for folder in (on_gpu, trained))
    assert ours.to_numpy() == pytest.approx(theirs.to_numpy(), rel=0.3)

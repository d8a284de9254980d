import shutil

import numpy as np
import pytest
import torch
from helpers import CPU, SHAPE, load

from surgsynth.bench.converted import by_openvino
from surgsynth.bench.feed import feed_case
from surgsynth.bench.memory import watch_memory
from surgsynth.bench.painted import painted_case
from surgsynth.bench.predict import predict_case
from surgsynth.bench.read_video import read_video_case
from surgsynth.bench.recolor import recolor_case
from surgsynth.bench.run import measure
from surgsynth.bench.training import encoding_case, training_case
from surgsynth.bench.translation import translation_cases
from surgsynth.config.sections import Distill, Finetune, Recolor
from surgsynth.data.arrays import RowFile
from surgsynth.device import choose_compute
from surgsynth.diffusion.base import tiny_vae


def test_both_sides_do_the_same_work(trained, tmp_path, monkeypatch):
    from diffusers import UNet2DConditionModel

    shutil.copytree(trained / "teacher", tmp_path / "sd15")
    shutil.copytree(trained / "controlnet", tmp_path / "controlnet")
    seen, forward = [], UNet2DConditionModel.forward
    monkeypatch.setattr(
        UNet2DConditionModel, "forward", lambda *a, **k: seen.append(len(a[1])) or forward(*a, **k)
    )
    exact, together = translation_cases(tmp_path, tmp_path, SHAPE, CPU)
    expected = [
        (exact.ours, 1, 1),
        (exact.peer, 1, 1),
        (together.ours, 7, 3),
        (together.peer, 7, 3),
    ]
    for number, (side, steps, outputs) in enumerate(expected):
        seen.clear()
        (out := tmp_path / str(number)).mkdir()
        side.run(out)
        assert sum(seen) == steps * side.count
        shapes = [load(file).shape for file in out.rglob("*.png") if file.parent.name != "masks"]
        assert shapes == [(48, 64, 3)] * outputs * side.count


@pytest.mark.parametrize(("kind", "passes"), [(Finetune, 1), (Distill, 4)])
def test_both_sides_train_on_as_many_examples(trained, tmp_path, monkeypatch, kind, passes):
    from diffusers import UNet2DConditionModel

    case = training_case(trained / "base", tmp_path, kind(steps=2, batch_size=3, crop=64), CPU)
    seen, forward = [], UNet2DConditionModel.forward
    monkeypatch.setattr(
        UNet2DConditionModel, "forward", lambda *a, **k: seen.append(a[1].shape) or forward(*a, **k)
    )
    for side in (case.ours, case.peer, case.ours):
        seen.clear()
        side.run(tmp_path)
        assert seen == [(3, 4, 8, 8)] * 2 * passes


def test_working_memory_counts_only_the_work():
    held = np.ones(2**25)
    peak_mb = watch_memory()
    assert np.ones(2**23).sum() < held.sum()
    assert 60 < peak_mb() < 200


def test_the_table_has_the_fixed_columns(tmp_path):
    row = measure(
        recolor_case(tmp_path, SHAPE, 3, Recolor(maps=1, samples=16), CPU), tmp_path, 1, CPU
    )
    assert list(row)[:6] == ["case", "ours_s", "peer", "peer_s", "ratio", "device"]
    assert np.isclose(row["ratio"], row["peer_s"] / row["ours_s"])


def test_both_video_readers_give_the_same_frames(tmp_path):
    case, frames = read_video_case(tmp_path, (160, 96), 30, 6), []
    for side in (case.ours, case.peer):
        (out := tmp_path / str(len(frames))).mkdir()
        side.run(out)
        frames.append(np.load(out / "frames.npy").astype(int))
    assert len(frames[0]) == 6
    assert np.abs(frames[0] - frames[1]).mean() < 1


def test_both_sides_predict_the_same_masks(tmp_path):
    case, masks = predict_case(tmp_path, CPU, (284, 160), 3), []
    for side in (case.ours, case.peer):
        (out := tmp_path / str(len(masks))).mkdir()
        side.run(out)
        masks.append(np.array([load(file) for file in sorted(out.rglob("*.png"))]))
    assert masks[0].shape == (3, 160, 284)
    assert np.mean(masks[0] == masks[1]) > 0.8


def test_both_sides_feed_every_scene(tmp_path):
    case = feed_case(tmp_path, SHAPE, 3, CPU)
    for number, side in enumerate((case.ours, case.peer)):
        (out := tmp_path / str(number)).mkdir()
        side.run(out)
        shapes = [load(file).shape for file in out.rglob("*.png") if file.parent.name != "masks"]
        assert shapes == [(48, 64, 3)] * 3


def test_the_painter_and_its_peer_write_the_same_files(tmp_path):
    case = painted_case(tmp_path, SHAPE, 3, tiny_vae(), CPU)
    for number, side in enumerate((case.ours, case.peer)):
        side.run(out := tmp_path / str(number))
        shapes = [load(file).shape for file in sorted(out.rglob("*.png"))]
        assert shapes == [(48, 64, 3)] * side.count + [(48, 64)] * side.count


def test_both_sides_encode_the_same_latents(trained, tmp_path):
    case = encoding_case(trained / "base", tmp_path, 64, CPU)
    for side in (case.ours, case.peer):
        side.run(tmp_path)
    ours, peers = (
        RowFile(tmp_path / "new/latents.bin")[0][0],
        torch.load(tmp_path / "latents.pt")[0],
    )
    assert np.allclose(ours, peers * tiny_vae().config.scaling_factor, atol=1e-3)


def test_openvino_computes_what_torch_does(trained):
    from diffusers import UNet2DConditionModel

    compute = choose_compute(CPU)
    unet = compute.frozen(UNet2DConditionModel.from_pretrained(trained / "base/unet"))

    def call(step):
        prompt = torch.randn(2, 5, unet.config.cross_attention_dim)
        keywords = {"encoder_hidden_states": prompt, "timestep_cond": None, "return_dict": False}
        return (torch.randn(2, 4, 8, 8), torch.tensor(step)), keywords

    converted = by_openvino(unet, compute, *call(999))
    arguments, keywords = call(259)
    [theirs], [exact] = converted(*arguments, **keywords), unet(*arguments, **keywords)
    assert torch.allclose(theirs, exact, atol=1e-3)

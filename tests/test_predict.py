"""`surgsynth predict` and `suggest`, and the ONNX file by itself."""

import json
import re
import sys
import tracemalloc
from collections import Counter

import av
import numpy as np
import pytest
import torch
from helpers import CPU, ROOT, load, run, save
from pycocotools.coco import COCO

from surgsynth.cli import main
from surgsynth.config.sources import Source
from surgsynth.data.catalog import list_labelled
from surgsynth.data.images import resize
from surgsynth.data.labelled import read_scene
from surgsynth.data.sheet import overlay
from surgsynth.segment.choice import choose_frames
from surgsynth.segment.fast import save_fast
from surgsynth.segment.info import SegmenterInfo
from surgsynth.segment.networks import build_network, logits_of, torch_network
from surgsynth.segment.predictor import load_predictor

pytestmark = pytest.mark.xdist_group("predict")
CLASSES = {"background": 0, "gallbladder": 1, "tool": 2}


@pytest.fixture(scope="module")
def model(tmp_path_factory, pictures):
    """Random weights, with statistics that make every class appear."""
    info = SegmenterInfo(architecture="fast", encoder="test_resnet", classes=CLASSES, size=(56, 32))
    torch.manual_seed(0)
    network = build_network(info, pretrained=False)
    images = torch.from_numpy(np.array([resize(p.image, info.size) for p in pictures]))
    with torch.no_grad():
        for _ in range(30):
            logits_of(network, images.permute(0, 3, 1, 2) / 255)
        for weight in network.exit.parameters():
            weight.copy_(8 * weight[::4].repeat_interleave(4, 0))
    save_fast(network, info, folder := tmp_path_factory.mktemp("model"))
    return folder


def write_video(path, images, rate=5):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", rate)
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = *images[0].shape[:2], "bgr0"
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        container.mux(stream.encode())
    return path


def command(name, model, source, out, *more):
    return main([name, "--model", str(model), str(source), "--out", str(out), *map(str, more)])


@pytest.mark.parametrize("shape", [(56, 32), (45, 71)])
def test_onnx_equals_torch_at_any_size(model, pictures, shape):
    images = np.array([resize(picture.image, shape) for picture in pictures[:3]])
    ours, theirs = load_predictor(model, CPU).network(images), torch_network(model, CPU)(images)
    assert np.abs(ours - theirs).max() < 1e-4


def test_the_pages_example_needs_onnx_runtime_alone(model, pictures, tmp_path):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/segmenter.md").read_text(), re.DOTALL)
    (tmp_path / "segmenter").symlink_to(model)
    save(tmp_path / "frame.png", pictures[0].image)
    barred = "import sys; sys.modules.update(torch=None, surgsynth=None, cv2=None)\n"
    run([sys.executable, "-c", barred + code], tmp_path)
    assert command("predict", model, tmp_path / "frame.png", tmp_path / "out") == 0
    ours = load(tmp_path / "out/masks/frame.png")
    assert len(np.unique(ours)) > 1
    assert (load(tmp_path / "mask.png") == ours).mean() > 0.97


def test_every_image_gets_a_mask_of_its_own_size(model, pictures, tmp_path, capsys):
    shapes = {"a.png": (224, 128), "a.jpg": (90, 201), "op 1/ü.1.png": (301, 40)}
    for name, shape in shapes.items():
        save(tmp_path / "in" / name, resize(pictures[0].image, shape))
    save(tmp_path / "in/black.png", np.zeros((20, 30, 3), np.uint8))
    (tmp_path / "in/broken.png").write_bytes(b"no picture")
    assert command("predict", model, tmp_path / "in", tmp_path / "out") == 2
    assert "broken.png" in capsys.readouterr().err
    masks = tmp_path / "out/masks"
    found = {str(f.relative_to(masks)): load(f).shape[::-1] for f in masks.rglob("*.png")}
    names = ["a.png.png", "a.jpg.png", "op 1/ü.1.png"]
    assert found == dict(zip(names, shapes.values(), strict=True)) | {"black.png": (30, 20)}
    assert json.loads((tmp_path / "out/classes.json").read_text()) == CLASSES


def test_a_video_gives_its_frames_masks_and_an_overlay(model, pictures, tmp_path):
    images = [resize(picture.image, (161, 91)) for picture in pictures[:7]]
    for number, image in enumerate(images):
        save(tmp_path / f"stills/{number:06d}.png", image)
    assert command("predict", model, write_video(tmp_path / "op.mkv", images), tmp_path / "a") == 0
    assert command("predict", model, tmp_path / "stills", tmp_path / "b") == 0
    of_video, of_stills = (sorted((tmp_path / out).glob("masks/*")) for out in "ab")
    assert [f.name for f in of_video] == [f.name for f in of_stills]
    assert all(np.array_equal(load(a), load(b)) for a, b in zip(of_video, of_stills, strict=True))
    with av.open(tmp_path / "a/overlay.mp4") as film:
        assert [frame.time for frame in film.decode()] == pytest.approx(np.arange(7) / 5)


def test_length_costs_no_memory(model, pictures, tmp_path):
    peaks = []
    for count in (20, 20, 300):
        video = write_video(tmp_path / f"{len(peaks)}.mkv", [pictures[0].image] * count)
        tracemalloc.start()
        assert command("predict", model, video, video.with_suffix("")) == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 20 * pictures[0].image.nbytes


@pytest.mark.parametrize("name", ["predict", "suggest"])
def test_mistakes_are_named_and_leave_nothing(model, pictures, tmp_path, capsys, name):
    frame, out = save(tmp_path / "frame.png", pictures[0].image), tmp_path / "out"
    (tmp_path / "empty.mp4").touch()
    for arguments, words in [
        ((tmp_path, frame, out), "is not a segmenter or a labeller"),
        ((model, tmp_path / "none", out), "no such file or folder"),
        ((model, tmp_path / "empty.mp4", out), "empty.mp4"),
        ((model, frame, tmp_path), "already holds something"),
    ]:
        assert command(name, *arguments, *(["--count", 1] if name == "suggest" else [])) == 2
        assert words in capsys.readouterr().err
    assert sorted(file.name for file in tmp_path.iterdir()) == ["empty.mp4", "frame.png"]


def test_suggestions_cover_the_patients_and_come_back_as_labels(model, pictures, tmp_path):
    images, out = [picture.image for picture in pictures], tmp_path / "out"
    write_video(tmp_path / "in/op1_part1.mkv", images[:6], 1)
    write_video(tmp_path / "in/op1_part2.mkv", images[6:12], 1)
    for number, image in enumerate([*images[12:18], np.zeros_like(images[0])]):
        save(tmp_path / f"in/op{2 + number % 2}/{number}.png", image)
    assert command("suggest", model, tmp_path / "in", out, "--count", 6) == 0
    assert command("predict", model, out / "images/default", tmp_path / "masks") == 0
    coco, catalog = (
        COCO(out / "annotations/instances_default.json"),
        list_labelled(Source(path=out)),
    )
    assert sorted(Counter(item.patient for item in catalog.items).values()) == [2, 2, 2]
    assert (catalog.table.classes, catalog.errors, catalog.skipped) == (CLASSES, [], [])
    for item in catalog.items:
        name = item.relative.removeprefix("images/default/")
        predicted = load(tmp_path / "masks/masks" / name)
        assert np.array_equal(read_scene(catalog, item).mask, predicted)
        [image] = [one for one in coco.imgs.values() if one["file_name"] == name]
        drawn = sum(one["category_id"] * coco.annToMask(one) for one in coco.imgToAnns[image["id"]])
        assert np.array_equal(drawn + 0 * predicted, predicted)


@pytest.mark.parametrize("seed", range(5))
def test_patients_get_equal_shares_as_far_as_they_have_frames(seed):
    rng = np.random.default_rng(seed)
    patients, count = rng.choice(list("abbccccddddddddd"), 40).tolist(), int(rng.integers(1, 50))
    chosen = choose_frames(patients, count, rng)
    assert len(set(chosen)) == min(count, 40)
    taken, held = Counter(patients[n] for n in chosen), Counter(patients)
    assert all(taken[name] >= min(held[name], max(taken.values()) - 1) for name in held)


def test_an_overlay_shows_each_class_on_tissue_in_a_colour_that_follows_its_name():
    tissue = np.full((1, 3, 3), (170, 70, 50), np.uint8)
    mask = np.arange(3, dtype=np.uint8)[None]
    one = overlay(tissue, mask, {"other": 0, "gallbladder": 1, "tool": 2})
    other = overlay(tissue, mask, {"other": 0, "tool": 1, "gallbladder": 2})
    assert (one[0, [0, 2, 1]] == other[0]).all() and (one[0, 0] == tissue[0, 0]).all()
    assert np.abs(one.astype(int) - tissue)[0, 1:].max(1).min() > 40

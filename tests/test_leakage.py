"""Held-out patients reach no training, and training frames reach no data set."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import CPU, SHARED, images_in, needs_shared, save, write_labelled

from surgsynth.config.prepare import Prepare
from surgsynth.config.sources import Source
from surgsynth.data.images import read_rgb, resize
from surgsynth.data.prepare import prepare_frames, prepare_labelled
from surgsynth.data.splits import divide_frames
from surgsynth.datasets.assembly import collect_shards
from surgsynth.datasets.privacy import PrivacyAudit
from surgsynth.errors import UserError
from surgsynth.evaluate.segmenter import real_images
from surgsynth.translate.runner import Translator, run_translator, shard_of

SIZE = (224, 128)
DISGUISES = {
    "copy": lambda image: image,
    "mirrored": np.fliplr,
    "upside down": np.flipud,
    "recoloured": lambda image: (255 * (image / 255) ** 0.7 * [0.8, 1, 0.9]).astype(np.uint8),
    "mirrored and swapped": lambda image: np.fliplr(image)[..., ::-1],
    "larger": lambda image: resize(image, (854, 480)),
}


def touch(folder, *names):
    for name in names:
        save(folder / name, np.zeros((4, 4), np.uint8))
    return folder


def training_videos(frames, labelled):
    return [item.video.partition("/")[2] for item in divide_frames([frames], labelled, 0.2).train]


def test_cholecseg8k_test_patients_are_kept_from_cholec80_and_cholect50(tmp_path):
    runs = [f"video{n}/video{n}_00080/frame_1_endo" for n in ("01", "20", "48")]
    files = [run + ending for run in runs for ending in (".png", "_watershed_mask.png")]
    labelled = Source(path=touch(tmp_path / "seg", *files), layout="cholecseg8k")
    c80 = touch(
        tmp_path / "c80", "video01/video01_1.png", "video20/video20_1.png", "video50/video50_1.png"
    )
    t50 = touch(tmp_path / "t50", "VID01/0.png", "VID48/0.png", "VID49/0.png")
    assert training_videos(Source(path=c80, layout="cholec80"), labelled) == ["video01"]
    assert training_videos(Source(path=t50, layout="cholect50"), labelled) == ["VID01", "VID49"]
    assert training_videos(Source(path=c80), labelled) == ["video01", "video50"]


def test_endoscapes_numbers_its_patients_differently(tmp_path):
    files = [f"{folder}/{video}_1.png" for folder in ("images", "masks") for video in (4, 121, 127)]
    labelled = Source(path=touch(tmp_path / "endoscapes", *files), layout="endoscapes")
    t50 = touch(tmp_path / "t50", "VID66/0.png", "VID68/0.png", "VID103/0.png", "VID121/0.png")
    assert training_videos(Source(path=t50, layout="cholect50"), labelled) == ["VID68", "VID121"]


@pytest.fixture
def labelled(tmp_path, pictures):
    frames = [
        replace(picture, name=f"op{8 + n // 2}_{n}") for n, picture in enumerate(pictures[:10])
    ]
    return Source(path=write_labelled(tmp_path / "labelled", frames), split={"test": "op12"})


@pytest.mark.parametrize("disguise", ["copy", "mirrored", "larger"])
def test_a_renamed_copy_of_a_test_frame_is_refused(tmp_path, pictures, labelled, disguise):
    save(tmp_path / "frames" / "fine" / "1.png", pictures[20].image)
    save(tmp_path / "frames" / "other" / "1.jpg", DISGUISES[disguise](pictures[9].image))
    frames = Source(path=tmp_path / "frames")
    with pytest.raises(UserError, match=r"other/1.jpg: is a copy of the held-out .*op12_9.png"):
        prepare_frames([frames], labelled, SIZE, Prepare(), tmp_path / "out", CPU)
    mended = frames.model_copy(update={"exclude": ["other"]})
    prepare_frames([mended], labelled, SIZE, Prepare(), tmp_path / "mended", CPU)
    assert len(images_in(tmp_path / "mended" / "train")) == 1


def test_a_copy_inside_the_labelled_set_is_refused(tmp_path, pictures, labelled):
    replace(pictures[8], name="op1_0").write(labelled.path)
    with pytest.raises(UserError, match=r"op1_0\.png: is a copy"):
        prepare_labelled(labelled, SIZE, 0.2, tmp_path / "out", CPU)


def test_the_label_budget_takes_the_first_training_videos(tmp_path, pictures, labelled):
    prepare_labelled(labelled, SIZE, 0.2, tmp_path / "out", CPU)
    for videos, count in ((3, 6), (None, 8)):
        data = real_images(tmp_path / "out", "train", [["tool"]], SIZE, videos)
        assert np.array_equal(
            [read_rgb(f) for f in data.files], [p.image for p in pictures[:count]]
        )


def test_a_split_that_names_no_video_is_an_error(tmp_path, labelled):
    mistyped = Source(path=labelled.path, split={"test": "opp12"})
    with pytest.raises(UserError, match="names `opp12`"):
        prepare_labelled(mistyped, SIZE, 0.2, tmp_path / "out", CPU)


def test_planted_copies_stay_out_of_the_data_set(tmp_path, pictures):
    for n, picture in enumerate(pictures[:12]):
        save(tmp_path / "raw" / f"Jane Doe {n // 2}" / f"{n}.png", picture.image)
    frames, shard, out = tmp_path / "frames", tmp_path / "shard", tmp_path / "out"
    prepare_frames([Source(path=tmp_path / "raw")], None, SIZE, Prepare(), frames, CPU)
    planted = [
        replace(pictures[0], name=name, image=resize(disguise(image.astype(np.uint8)).copy(), SIZE))
        for (name, disguise), image in zip(
            DISGUISES.items(), images_in(frames / "train").values(), strict=False
        )
    ]
    scenes = write_labelled(tmp_path / "scenes", planted + pictures[12:])
    run_translator(Translator(), *shard_of(scenes, (0, 100)), [shard], 1)
    collect_shards([shard], scenes, frames, "cd1", {}, out, CPU)
    honest = {picture.name for picture in pictures[12:]}
    assert set(images_in(out)) == set(pd.read_csv(out / "manifest.csv")["scene"]) == honest
    assert json.loads((out / "dataset.json").read_text())["privacy"]["near_copies"] == len(
        DISGUISES
    )
    assert not any("Jane" in file.read_text() for file in out.glob("*.*"))


@needs_shared
def test_disguised_real_frames_are_caught_and_other_patients_are_not(tmp_path):
    source = Source(path=SHARED / "data" / "endoscapes", layout="endoscapes")
    prepare_frames([source], None, SIZE, Prepare(), tmp_path / "frames", CPU)
    audit = PrivacyAudit(tmp_path / "frames")
    originals = sorted((tmp_path / "frames" / "train" / "images").iterdir())[::10]
    copies = [
        save(tmp_path / name / f"{file.stem}.jpg", disguise(read_rgb(file)), quality=75)
        for name, disguise in DISGUISES.items()
        for file in originals
    ]
    assert audit.similarities(copies, 1).min() > audit.threshold
    strangers = sorted((SHARED / "data" / "cholect50").glob("*/*"))[::10]
    assert audit.similarities(strangers, 1).max() < audit.threshold

"""Held-out patients reach no training, and training frames reach no data set."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from disguises import NEAR_COPIES, audit_of, caught_shares, moved, square
from footage import colour_bars, write_video
from helpers import CPU, SHARED, images_in, needs_shared, save, write_labelled

from surgsynth.config.prepare import Prepare
from surgsynth.config.sources import Domain, Source
from surgsynth.data.check import survey_domains
from surgsynth.data.images import fit, read_rgb, resize
from surgsynth.data.lens import is_blank
from surgsynth.data.prepare import prepare_frames, prepare_labelled
from surgsynth.data.splits import divide_frames
from surgsynth.data.store import FrameStore
from surgsynth.datasets.assembly import collect_shards
from surgsynth.datasets.privacy import PrivacyAudit
from surgsynth.errors import UserError
from surgsynth.segment.examples import real_images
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


def test_near_copies_are_caught_and_other_pictures_are_not(tmp_path, pictures, rng):
    images = [picture.image for picture in pictures]
    audit = audit_of(tmp_path / "frames", images[:12], images[12:16])
    assert caught_shares(audit, images[:4], tmp_path, rng) == dict.fromkeys(NEAR_COPIES, 1)
    honest = [save(tmp_path / f"{n}.png", image) for n, image in enumerate(images[16:])]
    blank = save(tmp_path / "blank.png", np.zeros((8, 8, 3), np.uint8))
    assert audit.similarities([*honest, blank], 1).max() < audit.threshold - 0.2


def test_frames_stored_by_0_2_0_are_audited_alike(tmp_path, pictures):
    images = [picture.image for picture in pictures]
    files = [save(tmp_path / f"{n}.png", square(images[n])) for n in (0, 9)]
    now = audit_of(tmp_path / "frames", images[:4], images[4:6]).similarities(files, 1)
    for file in tmp_path.glob("frames/*/sketches.bin*"):
        file.unlink()
    assert np.array_equal(PrivacyAudit(tmp_path / "frames").similarities(files, 1), now)


@needs_shared
def test_disguised_real_frames_are_caught_and_other_patients_are_not(tmp_path, rng):
    def frames(split, step):
        files = sorted((SHARED / "data" / "endoscapes" / split / "images").iterdir())[::step]
        return [image for f in files if not is_blank(image := fit(read_rgb(f), (448, 256)))]

    train = frames("train", 4)
    audit = audit_of(tmp_path / "frames", train, frames("val", 4))
    assert min(caught_shares(audit, train[::8], tmp_path, rng).values()) >= 0.99
    strangers = sorted((SHARED / "data" / "cholect50").glob("*/*"))[::20]
    assert audit.similarities(strangers, 1).max() < audit.threshold


def film(pictures):
    """Each picture for half a second, with the camera drifting."""
    return [moved(picture.image, (6 * step, 0)) for picture in pictures for step in range(5)]


@pytest.mark.parametrize("caps", [{"max_frames_per_video": 1}, {"frames_per_second": 0.01}])
def test_a_renamed_video_is_found_under_any_cap(tmp_path, pictures, labelled, caps):
    shots = [square(moved(image, zoom=1.1)) for image in film([pictures[20], pictures[9]])]
    write_video(tmp_path / "frames" / "tuesday.avi", shots, "MJPG")
    frames = [Source(path=tmp_path / "frames")]
    with pytest.raises(UserError, match=r"tuesday.avi at 0.50 s: is a copy of .*op12_9.png"):
        prepare_frames(frames, labelled, SIZE, Prepare(**caps), tmp_path / "out", CPU)


@pytest.mark.parametrize("is_exact", [True, False])
def test_a_backup_leaves_the_validation_split_whole(tmp_path, pictures, is_exact):
    raw, out = tmp_path / "raw", tmp_path / "out"
    shots = [picture.image for picture in pictures[:3]]
    write_video(raw / "op1.mp4", shots, rate=1)
    write_video(raw / "op2.mp4", [picture.image for picture in pictures[3:6]], rate=1)
    if is_exact:
        shutil.copy(raw / "op1.mp4", raw / "from the stick.mp4")
    else:
        write_video(raw / "from the stick.avi", shots[1:], "MJPG", rate=1)
    source = Source(path=raw, split={"val": "op1"})
    prepare_frames([source], None, SIZE, Prepare(), out, CPU)
    for split, file in (("train", "op2.mp4"), ("val", "op1.mp4")):
        assert [file in origin for origin in FrameStore(out / split).origins()] == [True] * 3
    assert "is a copy of the held-out" in (out / "dropped.csv").read_text()
    [survey] = survey_domains({"own": Domain(frames=[source])}, Prepare(), 1).values()
    assert (survey.items, survey.errors) == (3, [])


def test_shared_colour_bars_are_no_leak(tmp_path, pictures):
    for n in range(2):
        shots = [colour_bars(), *(picture.image for picture in pictures[2 * n : 2 * n + 2])]
        write_video(tmp_path / "raw" / f"op{n}.mp4", shots, rate=1)
    prepare_frames([Source(path=tmp_path / "raw")], None, SIZE, Prepare(), tmp_path / "out", CPU)
    assert len(FrameStore(tmp_path / "out" / "train")) == 3

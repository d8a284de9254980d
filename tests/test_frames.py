"""Unlabelled frames and videos, as they really arrive."""

import json
import shutil
import struct
import unicodedata
import zlib

import cv2
import numpy as np
import pandas as pd
import pytest
from footage import write_video
from helpers import CPU, SHARED, needs_shared, save
from PIL import Image

from surgsynth.cli import main
from surgsynth.config.prepare import Prepare
from surgsynth.config.sources import Domain, Source
from surgsynth.data import check as checking
from surgsynth.data.catalog import list_frames
from surgsynth.data.frames import FrameReader
from surgsynth.data.images import read_rgb, resize
from surgsynth.data.lens import inside_lens, lens_colors, lens_square
from surgsynth.data.prepare import prepare_frames
from surgsynth.data.store import FrameStore

SIZE = (224, 128)


def read(folder, **settings):
    reader = FrameReader(SIZE, Prepare(**settings), 1)
    return list(reader.read(list_frames(Source(path=folder)).items)), reader


def check(capsys, *arguments):
    code = main(["check", *map(str, arguments), "--json"])
    return code, json.loads(capsys.readouterr().out)


def test_a_messy_folder_reads_as_a_clean_one(tmp_path, pictures):
    clean, messy = tmp_path / "clean", tmp_path / "Données [2024] (copie)"
    first, second = messy / unicodedata.normalize("NFD", "opération 1"), tmp_path / "elsewhere"
    for n, suffix in enumerate([".JPG", ".jpeg", ".jpg"]):
        for video, (name, folder) in enumerate([("a", first), ("b", second)]):
            original = save(clean / name / f"00003{n}.jpg", pictures[2 * n + video].image)
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(original, folder / f"00003{n}{suffix}")
    (messy / "opération 2").symlink_to(second)
    (first / "loop").symlink_to(messy)
    shutil.copy(first / "000030.JPG", first / "000030 (1).JPG")
    for litter in (".DS_Store", "._000030.JPG", "Thumbs.db"):
        (first / litter).write_bytes(b"litter")
    (expected, _), (frames, reader) = read(clean), read(messy)
    assert np.array_equal([f.image for f in frames], [f.image for f in expected])
    assert [frame.item.video for frame in frames] == ["opération 1"] * 3 + ["opération 2"] * 3
    [skipped] = reader.skipped
    assert skipped.file.endswith("000030 (1).JPG")
    assert skipped.reason == f"duplicate of {first / '000030.JPG'}"


def test_grey_alpha_16_bit_rotated_and_large_frames(tmp_path, pictures):
    image = pictures[0].image
    grey = image[..., 0]
    assert (read_rgb(save(tmp_path / "grey.png", grey)) == grey[..., None]).all()
    for name in ("deep.png", "deep.tif"):
        assert (
            read_rgb(save(tmp_path / name, grey.astype(np.uint16) * 257)) == grey[..., None]
        ).all()
    cv2.imwrite(str(tmp_path / "deep-color.png"), image[..., ::-1].astype(np.uint16) * 257)
    assert (read_rgb(tmp_path / "deep-color.png") == image).all()
    assert (read_rgb(save(tmp_path / "alpha.png", np.dstack([image, grey]))) == image).all()
    exif = Image.Exif()
    exif[0x0112] = 6
    assert (read_rgb(save(tmp_path / "turned.png", np.rot90(image), exif=exif)) == image).all()
    save(tmp_path / "sizes" / "1.png", image.repeat(3, 0).repeat(3, 1))
    save(tmp_path / "sizes" / "2.png", np.pad(pictures[1].image, ((30, 30), (0, 0), (0, 0))))
    frames, _ = read(tmp_path / "sizes")
    assert np.array_equal([frame.image for frame in frames], [image, pictures[1].image])


@pytest.mark.parametrize(
    ("names", "videos"),
    [
        (["4_100", "4_200", "10_100"], ["4", "10"]),
        (["train/images/4_100", "val/images/7_100"], ["4", "7"]),
        (["frame_001", "frame_002"], ["."]),
        (["a/frame_1", "b/frame_1", "b/masks/frame_1"], ["a", "b"]),
        (["p1/frames/img_1", "p2/frames/img_1"], ["p1", "p2"]),
    ],
)
def test_frames_are_grouped_by_video(tmp_path, names, videos):
    for name in names:
        save(tmp_path / f"{name}.png", np.zeros((4, 4), np.uint8))
    assert list_frames(Source(path=tmp_path)).videos == videos


@pytest.mark.parametrize(
    ("suffix", "codec"), [("MP4", "mp4v"), ("avi", "MJPG"), ("mov", "mp4v"), ("mkv", "FFV1")]
)
def test_videos_are_sampled_at_the_set_rate(tmp_path, pictures, suffix, codec):
    write_video(tmp_path / f"vidéo [1].{suffix}", [picture.image for picture in pictures], codec)
    frames, _ = read(tmp_path, frames_per_second=2)
    originals = np.array([picture.image for picture in pictures], int)
    assert [np.abs(originals - f.image).mean((1, 2, 3)).argmin() for f in frames] == [
        0,
        5,
        10,
        15,
        20,
    ]
    assert len(read(tmp_path, frames_per_second=10, max_frames_per_video=3)[0]) == 3


def test_prepare_drops_and_lists_what_is_unusable(tmp_path, pictures):
    raw = tmp_path / "raw"
    for n, picture in enumerate(pictures[:10]):
        save(raw / f"video{n % 5}" / f"{n}.png", picture.image)
    save(raw / "video0" / "black.jpg", np.full((128, 224, 3), 16, np.uint8))
    (raw / "video1" / "cut.png").write_bytes((raw / "video1" / "1.png").read_bytes()[:3000])
    (raw / "video2" / "gone.png").symlink_to(tmp_path / "nowhere")
    (raw / "empty.mp4").write_bytes(b"\0\0\0\x18ftypisom")
    write_video(raw / "paused.avi", [pictures[11].image] * 20, "MJPG")
    prepare_frames([Source(path=raw)], None, SIZE, Prepare(), tmp_path / "out", CPU)
    dropped = pd.read_csv(tmp_path / "out" / "dropped.csv")
    reasons = {f.rpartition("/")[2]: r.split()[:2] for f, r in dropped.itertuples(index=False)}
    assert reasons == {
        "raw, patient video0": ["kept", "from"],
        "black.jpg": ["black", "or"],
        "cut.png": ["is", "truncated"],
        "gone.png": ["no", "such"],
        "empty.mp4": ["is", "a"],
        "paused.avi at 1.00 s": ["duplicate", "of"],
    }
    train, val = (pd.read_csv(tmp_path / "out" / split / "index.csv") for split in ("train", "val"))
    assert len(train) + len(val) == 11
    assert len(FrameStore(tmp_path / "out" / "val")) > 0
    videos = [
        {origin.removeprefix(str(raw)).split("/")[1] for origin in t.origin} for t in (train, val)
    ]
    assert not videos[0] & videos[1]


@pytest.mark.parametrize(("good", "broken"), ["ab", "ba"])
def test_a_broken_video_takes_no_place_in_the_split(tmp_path, pictures, good, broken):
    write_video(tmp_path / "raw" / f"{good}.mp4", [picture.image for picture in pictures])
    (tmp_path / "raw" / f"{broken}.mp4").write_bytes(b"")
    prepare_frames([Source(path=tmp_path / "raw")], None, SIZE, Prepare(), tmp_path / "out", CPU)
    assert len(FrameStore(tmp_path / "out" / "train")) == 3


@pytest.mark.parametrize("side", [8_200, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, pictures, capsys, side):
    content = bytearray(save(tmp_path / "good.png", pictures[0].image).read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "huge.png").write_bytes(content)
    code, found = check(capsys, tmp_path)
    assert (code, found["items"]) == (2, 1)
    assert found["errors"] == [
        {
            "file": str(tmp_path / "huge.png"),
            "reason": "has more than 64,000,000 pixels; scale it down",
        }
    ]


def test_empty_and_missing_folders_are_errors(tmp_path, capsys):
    for folder, reason in ((tmp_path, "holds no frames"), (tmp_path / "absent", "no such folder")):
        code, found = check(capsys, folder)
        assert code == 2
        assert reason in found["errors"][0]["reason"]


def test_check_samples_a_large_folder_and_says_so(tmp_path, pictures, capsys, monkeypatch):
    for picture in pictures:
        save(tmp_path / f"{picture.name}.png", picture.image)
    monkeypatch.setattr(checking, "MOST_DECODED", 5)
    assert main(["check", str(tmp_path)]) == 0
    shown = capsys.readouterr().out
    assert "about 24 usable images, 1 video" in shown
    assert "sizes: 224x128 (5)" in shown


@pytest.mark.parametrize("surround", [(0, 0, 0), (16, 16, 16), (10, 0, 0), (35, 4, 4)])
def test_the_surround_reaches_neither_colours_nor_metrics(pictures, surround, rng):
    y, x = np.mgrid[:128, :224]
    lens = np.hypot(x - 118, y - 60) < 76
    tissue = np.maximum(pictures[0].image, 60)
    framed = np.where(lens[..., None], tissue, np.array(surround, np.uint8))
    assert (inside_lens(framed) != lens).mean() < 0.01
    assert lens_colors(framed, 5000, rng).min() >= 60
    assert lens_square(framed).min() >= 60
    assert len(lens_square(framed)) > 90
    assert inside_lens(tissue).all()


@needs_shared
def test_the_shared_data_as_it_is(capsys):
    data = SHARED / "data"
    code, found = check(capsys, data / "cholect50")
    lost = sum(skip["reason"] == "outside the body" for skip in found["skipped"])
    assert (code, found["items"], found["videos"]) == (0, 1082 - lost, 4)
    assert len(found["skipped"]) - 5 == lost <= 0.01 * 1082
    code, found = check(capsys, data / "clips")
    assert (code, found["items"], found["videos"]) == (0, 64, 2)
    assert [skip["reason"] for skip in found["skipped"]] == ["is a video with no frames"]
    code, found = check(capsys, data / "endoscapes", "--layout", "endoscapes")
    assert (code, found["items"], found["videos"], len(found["skipped"])) == (0, 411, 40, 9)
    miscoded = [skip["file"] for skip in found["skipped"] if "coded as a tool" in skip["reason"]]
    assert sorted(file[-13:] for file in miscoded) == ["153_32700.jpg", "153_32700.png"]
    assert check(capsys, data / "cholecseg8k", "--layout", "cholecseg8k")[1]["items"] == 1


def test_check_counts_under_the_studys_caps(tmp_path, pictures):
    for n, picture in enumerate(pictures[:9]):
        save(tmp_path / f"op{n % 3}" / f"{n}.png", resize(picture.image, (64, 48)))
    domains = {"own": Domain(frames=[Source(path=tmp_path)])}
    for caps, count in (({}, 6), ({"max_frames_per_video": 2}, 4), ({"max_frames": 2}, 2)):
        [survey] = checking.survey_domains(domains, Prepare(**caps), 1).values()
        assert survey.items == count

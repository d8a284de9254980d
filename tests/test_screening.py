"""Nothing but the inside of the body is kept."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
import skimage.data
from footage import burnt, colour_bars, room, write_video
from helpers import CPU, SHARED, load, needs_shared, save, write_labelled
from matplotlib.cbook import get_sample_data

from surgsynth.cli import main
from surgsynth.config.prepare import Prepare, Screening
from surgsynth.config.sources import Source
from surgsynth.data import outside
from surgsynth.data.images import IGNORE, fit, read_rgb, resize
from surgsynth.data.lens import is_blank
from surgsynth.data.outside import is_outside_body
from surgsynth.data.overlays import Overlays
from surgsynth.data.prepare import prepare_frames, prepare_labelled
from surgsynth.data.store import FrameStore
from surgsynth.data.text_finder import text_boxes
from surgsynth.data.video import sample_video
from surgsynth.errors import UserError

SIZE = (448, 256)
needs_weights = pytest.mark.usefixtures("weights")
PHOTOGRAPHS = {
    "astronaut": skimage.data.astronaut,
    "face": lambda: skimage.data.astronaut()[30:190, 90:370],
    "cat": skimage.data.chelsea,
    "coffee": skimage.data.coffee,
    "rocket": skimage.data.rocket,
    "grey": lambda: np.dstack([skimage.data.camera()] * 3),
    "portrait": lambda: load(get_sample_data("grace_hopper.jpg", asfileobj=False)),
}


@pytest.fixture(scope="module")
def weights():
    try:
        outside.WEIGHTS.fetch()
    except UserError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def tissue(pictures):
    return [resize(picture.image, SIZE) for picture in pictures[:12]]


@needs_weights
@pytest.mark.parametrize("name", PHOTOGRAPHS)
def test_photographs_are_outside_the_body(name):
    image = fit(PHOTOGRAPHS[name](), SIZE)
    warm = (image * [1, 0.8, 0.7]).astype(np.uint8)
    for view in (image, image // 2, warm, cv2.GaussianBlur(image, (0, 0), 3)):
        assert is_outside_body(view)


def test_tissue_and_test_patterns_need_no_network(pictures, rng, monkeypatch):
    monkeypatch.setattr(outside, "_classifier", None)
    blur = resize(rng.integers(40, 230, (9, 12, 3), np.uint8), (128, 96))
    others = [blur, blur[..., [0, 0, 0]], colour_bars()]
    assert not any(map(is_outside_body, [picture.image for picture in pictures] + others))


@needs_shared
@needs_weights
def test_real_frames_are_kept():
    data = SHARED / "data"
    files = sorted([*data.glob("endoscapes/*/images/*"), *data.glob("cholect50/*/*")])[::7]
    trocar = sample_video(str(data / "clips" / "VID05_1858_and_VID08_1331_a.mp4"), 1, 12)
    images = [*map(read_rgb, files), *(image for _, image in trocar)]
    assert np.mean([is_outside_body(image) for image in images if not is_blank(image)]) <= 0.01


@pytest.mark.parametrize(
    "style",
    [
        {},
        {"place": (150, 120), "size": 30, "colour": (255, 255, 0, 255)},
        {"place": (250, 235), "size": 12, "colour": (0, 255, 0, 255)},
        {"place": (100, 60), "colour": (255, 255, 255, 140)},
    ],
)
def test_text_on_a_single_frame_is_painted_over(tissue, style):
    image, ink = burnt(tissue[0], "DOE, JANE 447123", **style)
    cleaned, covered = Overlays([]).remove(image)
    assert covered[ink].all()
    assert covered.mean() < 0.15
    assert np.array_equal(cleaned[~covered], image[~covered])
    assert text_boxes(image) and not text_boxes(cleaned)


def test_a_logo_and_a_running_clock_are_painted_over(tissue):
    frames = [burnt(image, f"10:{n}5:{n}2") for n, image in enumerate(tissue[:6])]
    for image, ink in frames:
        cv2.circle(image, (390, 200), 16, (30, 200, 220), -1)
        ink[190:210, 380:400] = True
    overlays = Overlays(image for image, _ in frames)
    assert all(overlays.remove(image)[1][ink].all() for image, ink in frames)


def test_clean_frames_are_untouched(tissue):
    for frames in (tissue, tissue[:1] * 5):
        overlays = Overlays(frames)
        assert all(overlays.remove(image)[1] is None for image in frames)


@needs_weights
def test_a_recording_loses_its_theatre_and_its_name(tmp_path, tissue, rng, capsys):
    raw = tmp_path / "raw"
    for patient in range(2):
        shots = [
            room(rng),
            *tissue[3 * patient : 3 * patient + 3],
            fit(PHOTOGRAPHS["face"](), SIZE),
        ]
        shots = [burnt(image, f"PATIENT {patient} ID 447{patient}")[0] for image in shots]
        write_video(raw / f"PATIENT_{patient}" / "Ch1_001.mp4", shots, rate=1)
    origins = []
    for shape in (SIZE, (64, 48)):
        out = tmp_path / f"out{shape[0]}"
        prepare_frames([Source(path=raw)], None, shape, Prepare(), out, CPU)
        origins.append([FrameStore(out / split).origins() for split in ("train", "val")])
        assert list(pd.read_csv(out / "dropped.csv")["reason"]).count("outside the body") == 4
        assert (out / "screened.png").is_file()
    assert origins[0] == origins[1]
    assert [origin[-6:] for origin in origins[0][0]] == ["1.00 s", "2.00 s", "3.00 s"]
    store = FrameStore(tmp_path / "out448" / "train")
    assert not any(text_boxes(store.image(number)) for number in range(3))
    main(["check", str(raw), "--json"])
    assert json.loads(capsys.readouterr().out)["items"] == 6


def test_labelled_frames_lose_their_text_and_its_labels(tmp_path, pictures):
    image, ink = burnt(pictures[0].image, "JANE DOE 447123", size=14)
    source = Source(path=write_labelled(tmp_path / "set", [replace(pictures[0], image=image)]))
    prepare_labelled(source, (224, 128), 0.2, tmp_path / "out", CPU)
    store = FrameStore(tmp_path / "out" / "train")
    mask = load(store.mask_file(0))
    assert (mask[ink] == IGNORE).all()
    assert np.array_equal(mask[64:], pictures[0].mask[64:])
    assert not text_boxes(resize(store.image(0), SIZE))


def test_screening_can_be_turned_off(tmp_path, rng):
    image, _ = burnt(room(rng), "THEATRE 4 CAMERA 2")
    save(tmp_path / "raw" / "1.png", image)
    settings = Prepare(screen=Screening(out_of_body=False, overlays=False))
    prepare_frames([Source(path=tmp_path / "raw")], None, SIZE, settings, tmp_path / "out", CPU)
    assert np.array_equal(FrameStore(tmp_path / "out" / "train").image(0), image)

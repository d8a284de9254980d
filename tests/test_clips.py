import json
import shutil
from dataclasses import replace
from itertools import pairwise

import av
import cv2
import numpy as np
import pytest
from helpers import CPU, load, save, write_labelled
from PIL import Image

from surgsynth.cli import main
from surgsynth.clips.noise import CarriedNoise
from surgsynth.clips.steady import frame_by_frame, steadily
from surgsynth.config.clips import Filming
from surgsynth.config.sections import Sampling
from surgsynth.config.sources import Source
from surgsynth.data.clips import import_clips, read_clip, written_clips
from surgsynth.data.flow import Flow, leaves_picture
from surgsynth.errors import UserError
from surgsynth.evaluate.temporal import clip_scores
from surgsynth.simulate.classes import CLASSES
from surgsynth.simulate.clips import render_clip, simulate_clips
from surgsynth.simulate.motion import Motion
from surgsynth.simulate.stage import Stage
from surgsynth.translate.consistency import ConsistencyTranslator
from surgsynth.translate.runner import Prepared, Translator

SIZE = (128, 80)


@pytest.fixture(scope="module")
def clips():
    return [list(render_clip(name, SIZE, Filming(frames=12), 0)) for name in "abc"]


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filmed")
    simulate_clips(Filming(count=2, frames=5), SIZE, 0, folder, CPU)
    return folder


def sliding(x, y, shape=(64, 96)):
    shift = np.broadcast_to(np.float32([x, y]), (*shape, 2)).copy()
    return Flow(shift, leaves_picture(shift))


def test_the_flow_warps_each_frame_onto_the_one_before(clips):
    errors, labels_agree = {"warped": [], "still": [], "hidden": []}, []
    for scene, later in (pair for clip in clips for pair in pairwise(clip)):
        seen, warped = ~scene.flow.hidden, scene.flow.pull(later.image.astype(np.float32))
        errors["warped"].append(np.abs(warped - scene.image)[seen].mean())
        errors["still"].append(np.abs(later.image.astype(int) - scene.image)[seen].mean())
        errors["hidden"].append(np.abs(warped - scene.image)[~seen].mean())
        for own, its in (
            (scene.mask, later.mask),
            (scene.instances.numbers, later.instances.numbers),
        ):
            labels_agree.append((scene.flow.pull(its, cv2.INTER_NEAREST) == own)[seen].mean())
        assert seen.mean() > 0.7
    warped, still, hidden = map(np.mean, errors.values())
    assert warped < min(3, still / 2, hidden / 4)
    assert min(labels_agree) > 0.999


def test_instruments_come_open_pull_and_go_and_the_gallbladder_follows():
    stage = Stage("a", 0, is_held=True)
    motion = Motion(stage, np.random.default_rng(0))
    [script] = [one for one in motion.scripts if one.instrument.holds]
    times = np.linspace(0, script.seconds, 40)
    poses, number = [motion.at(time) for time in times], motion.scripts.index(script) + 1
    views = (stage.mesh.view(SIZE, pose.points, pose.turn) for pose in poses)
    areas = np.array([(stage.numbers[view.surface] == number).sum() for view in views])
    assert areas.min() == 0 < areas.max() / 100
    assert max(map(script.gape, times)) > 0.3
    nearest = np.linalg.norm(
        stage.mesh.points[: stage.starts[0]] - stage.anatomy.grip, axis=1
    ).argmin()
    gaps = np.array(
        [np.linalg.norm(pose.points[nearest] - pose.tips[number - 1]) for pose in poses]
    )
    pulls = np.array([np.linalg.norm(script.pull(time)) for time in times])
    assert np.ptp(gaps[pulls > 0]) < pulls.max() / 2


@pytest.mark.parametrize("seed", range(3))
def test_carried_noise_stays_white_however_the_surfaces_move(seed):
    rng, noise = np.random.default_rng(seed), CarriedNoise(seed, (4, 64, 96))
    for _ in range(30):
        shift = cv2.resize(rng.normal(0, 2, (3, 4, 2)).astype(np.float32), (96, 64))
        noise.move(Flow(shift, rng.random((64, 96)) < 0.01))
    field = noise.field()
    assert abs(field.std() - 1) < 0.03
    for neighbours in (
        field[:, 1:] * field[:, :-1],
        field[..., 1:] * field[..., :-1],
        field[0] * field[1],
    ):
        assert abs(neighbours.mean()) < 0.05
    assert len(noise.places) < 13 * 64 * 96


def test_carried_noise_follows_slow_movement_on_any_grid():
    for scale in (1, 8):
        noise = CarriedNoise(0, (2, 64 // scale, 96 // scale))
        before = noise.field()
        for _ in range(8 * scale):
            noise.move(sliding(0.25, 0))
        assert np.allclose(noise.field()[..., 3:], before[..., 1:-2], atol=1e-5)


def test_flows_chain_and_reverse():
    chained = sliding(3, 0).then(sliding(0, -2))
    assert (chained.shift == [3, -2]).all()
    assert (chained.hidden == sliding(3, -2).hidden).all()
    back = sliding(3, 0).reversed()
    assert (back.shift[~back.hidden] == [-3, 0]).all()
    assert back.hidden[:, :3].all()
    assert not back.hidden[:, 4:].any()


def test_the_warp_error_sees_flicker_and_drift_but_no_movement(rng):
    texture = rng.integers(50, 200, (64, 140, 3), np.uint8)
    frames = [(texture[:, n : n + 96], sliding(-1, 0)) for n in range(12)]
    for levels, expected in (([0] * 12, [0, 0]), ([0, 6] * 6, [6, 0]), (range(12), [1, 10])):
        sums = clip_scores(
            (image + n, flow) for (image, flow), n in zip(frames, levels, strict=True)
        )
        assert (sums[:2, 0] / sums[:2, 1]).tolist() == expected


def test_identical_scenes_come_out_alike_in_a_clip_and_apart_as_stills(trained, pictures):
    translator = ConsistencyTranslator(trained / "student", {}, Sampling(), [2], None, 0, CPU)
    scenes = [replace(pictures[0], name=str(n), flow=sliding(0, 0, (128, 224))) for n in range(3)]
    translator.batch_size = 2
    steady = np.array([image for _, image in steadily(translator, "a", iter(scenes), 0)], int)
    stills = np.array([image for _, image in frame_by_frame(translator, iter(scenes))], int)
    assert np.abs(steady - steady[0]).max() <= 1
    assert np.abs(stills - stills[0]).mean() > 5


def test_carrying_the_change_calms_what_flickers_and_keeps_what_does_not(clips):
    class Flickering(Translator):
        def prepare(self, scene):
            return Prepared(scene, cv2.add(scene.image, (10 + 20 * (int(scene.name) % 2),) * 3))

    def changes(carry):
        results = steadily(Flickering(), "a", iter(clips[0]), carry)
        return np.array([np.median(image.astype(int) - scene.image) for scene, image in results])[
            4:
        ]

    assert np.abs(np.diff(changes(0))).min() == 20
    assert np.abs(np.diff(changes(0.5))).max() <= 8
    assert abs(changes(0.5).mean() - 20) < 1


@pytest.mark.parametrize("given", ["all", "npy", "none"])
def test_own_sequences_are_taken_with_or_without_flow(clips, tmp_path, given):
    own, truth = tmp_path / "own", clips[0][:11]
    for number, scene in enumerate(truth):
        flow = scene.flow if given == "all" else None
        replace(scene, name=f"frame{number}", flow=flow).write(own / "take 1")
        if given == "npy":
            (own / "take 1/flow").mkdir(exist_ok=True)
            np.save(own / f"take 1/flow/frame{number}.npy", scene.flow.shift)
    import_clips(Source(path=write_labelled(own, [])), tmp_path / "out", CPU)
    catalog, found = written_clips(tmp_path / "out")
    [scenes] = (list(read_clip(catalog, items)) for items in found.values())
    for scene, true in zip(scenes[:-1], truth[:-1], strict=True):
        assert (scene.image == true.image).all()
        assert scene.instances.notes == true.instances.notes
        off = np.linalg.norm(scene.flow.shift - true.flow.shift, axis=2)[~true.flow.hidden]
        assert np.median(off) < 0.5 if given == "none" else off.max() == 0
        assert (scene.flow.hidden == true.flow.hidden).mean() >= (1 if given == "all" else 0.7)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda clip: (clip / "flow/000001.flo").write_bytes(b"PIEH"),
            "000001.flo: should be a .flo",
        ),
        (lambda clip: save(clip / "instances/000002.png", np.zeros((8, 8), "u1")), "is 8x8, but"),
        (lambda clip: (clip / "instances/000002.json").write_text('[{"id": 0}]'), "000002.json"),
        (
            lambda clip: [file.unlink() for file in clip.glob("*/00000[1-9].*")],
            "a clip of one frame",
        ),
    ],
)
def test_a_damaged_sequence_is_named(filmed, tmp_path, damage, message):
    damage(shutil.copytree(filmed, tmp_path / "own") / "clip0001")
    with pytest.raises(UserError, match=message):
        import_clips(Source(path=tmp_path / "own"), tmp_path / "out", CPU)


def test_davis_keeps_each_identity_through_the_clip(filmed, tmp_path):
    assert not main(["export", str(filmed), "--format", "davis", "--out", str(tmp_path)])
    assert (tmp_path / "ImageSets/2017/train.txt").read_text().split() == ["clip0000", "clip0001"]
    for clip, objects in json.loads((tmp_path / "objects.json").read_text()).items():
        pairs = set()
        for number, file in enumerate(sorted((tmp_path / "Annotations/480p" / clip).iterdir())):
            assert Image.open(file).getpalette()[:9] == [0, 0, 0, 128, 0, 0, 0, 128, 0]
            planes = [
                load(filmed / clip / part / f"{number:06d}.png") for part in ("masks", "instances")
            ]
            pairs |= set(map(tuple, np.dstack([load(file), *planes]).reshape(-1, 3).tolist()))
        assert len(pairs) == len({pair[0] for pair in pairs}) == len({pair[1:] for pair in pairs})
        assert all(CLASSES[objects[str(n)]["class"]] == label for n, label, _ in pairs if n)
        assert len(list((tmp_path / "JPEGImages/480p" / clip).glob("*.jpg"))) == 5


def test_mp4_plays_every_frame(filmed, tmp_path):
    assert not main(["export", str(filmed), "--format", "mp4", "--out", str(tmp_path)])
    with av.open(tmp_path / "clip0001.mp4") as film:
        frames = [frame.to_ndarray(format="rgb24") for frame in film.decode()]
    originals = np.array([load(file) for file in sorted(filmed.glob("clip0001/images/*"))], int)
    assert np.abs(originals - frames).mean() < 4

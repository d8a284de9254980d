"""The simulate stage: seeded scenes, and the phantom that stands in for real frames."""

from pathlib import Path

from surgsynth.config.sources import Phantom
from surgsynth.data.images import Shape
from surgsynth.data.labelled import Scene
from surgsynth.files import write_json
from surgsynth.progress import in_threads, progress
from surgsynth.runtime import Runtime
from surgsynth.simulate.classes import CLASSES, phantom_video
from surgsynth.simulate.stage import Stage


def render_scene(name: str, shape: Shape, seed: int, phantom_patient: int | None = None) -> Scene:
    stage = Stage(name, seed, phantom_patient)
    pose = stage.at_rest
    return stage.shoot(name, stage.mesh.view(shape, pose.points, pose.turn), pose)


def simulate_scenes(count: int, shape: Shape, seed: int, out: Path, runtime: Runtime) -> None:
    _write(
        dict.fromkeys(f"scene{number:06d}" for number in range(count)), shape, seed, out, runtime
    )


def simulate_phantom(
    settings: Phantom, shape: Shape, seed: int, out: Path, runtime: Runtime
) -> None:
    frames: dict[str, int | None] = {
        f"{phantom_video(video)}_{frame:04d}": video
        for video in range(settings.videos)
        for frame in range(settings.frames_per_video)
    }
    _write(frames, shape, seed, out, runtime)


def _write(
    patients: dict[str, int | None], shape: Shape, seed: int, out: Path, runtime: Runtime
) -> None:
    def make(name: str) -> None:
        render_scene(name, shape, seed, patients[name]).write(out)

    for _ in progress(in_threads(make, patients, runtime.threads), "simulate", len(patients)):
        pass
    write_json(out / "classes.json", CLASSES)

"""Simulated clips, with the exact flow from each frame to the next."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from surgsynth.config.clips import Filming
from surgsynth.data.flow import Flow, leaves_picture, pixel_grid
from surgsynth.data.images import Shape
from surgsynth.data.labelled import Scene
from surgsynth.files import write_json
from surgsynth.progress import in_threads, progress
from surgsynth.runtime import Runtime
from surgsynth.seeding import rng_for
from surgsynth.simulate.classes import CLASSES
from surgsynth.simulate.motion import Motion
from surgsynth.simulate.raster import View, project
from surgsynth.simulate.stage import Stage

# A point is hidden if what shows at its place is nearer or farther by this share of its depth.
DEPTH_SLACK = 0.04


def render_clip(name: str, shape: Shape, settings: Filming, seed: int) -> Iterator[Scene]:
    stage = Stage(name, seed, is_held=True)
    motion = Motion(stage, rng_for(seed, "motion", name))
    poses = (motion.at(n / settings.frames_per_second) for n in range(settings.frames + 2))
    shots = (
        (stage.mesh.view(shape, pose.points, pose.turn, later.points), pose)
        for pose, later in pairwise(poses)
    )
    for number, ((view, pose), (later, _)) in enumerate(pairwise(shots)):
        scene = stage.shoot(f"{number:06d}", view, pose)
        yield replace(scene, flow=_flow(view, later, scene.mask != CLASSES["background"], shape))


def _flow(view: View, later: View, inside: np.ndarray, shape: Shape) -> Flow:
    """The lens's rim stays where it is, and hides what moves under it."""
    shift = (project(view.later, shape) - 0.5 - pixel_grid(shape)) * inside[..., None]
    flow = Flow(shift, inside)
    surface = flow.pull(np.where(inside, later.surface, -1).astype(np.int16), cv2.INTER_NEAREST)
    is_other = np.abs(flow.pull(later.depth) / view.later[..., 2].clip(0.1) - 1) > DEPTH_SLACK
    return Flow(shift, inside & (is_other | (surface != view.surface) | leaves_picture(shift)))


def simulate_clips(settings: Filming, shape: Shape, seed: int, out: Path, runtime: Runtime) -> None:
    def film(name: str) -> None:
        for scene in render_clip(name, shape, settings, seed):
            scene.write(out / name)

    names = [f"clip{number:04d}" for number in range(settings.count)]
    for _ in progress(in_threads(film, names, runtime.threads), "simulate clips", len(names)):
        pass
    write_json(out / "classes.json", CLASSES)

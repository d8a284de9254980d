"""The simulate stage: seeded scenes, and the phantom that stands in for real frames."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from surgsynth.config.sources import Phantom
from surgsynth.data.images import Shape
from surgsynth.data.labelled import Scene
from surgsynth.files import write_json
from surgsynth.progress import in_threads, progress
from surgsynth.runtime import Runtime
from surgsynth.seeding import rng_for
from surgsynth.simulate.anatomy import build_anatomy
from surgsynth.simulate.camera import Camera
from surgsynth.simulate.classes import CLASSES, phantom_video
from surgsynth.simulate.instruments import build_instruments
from surgsynth.simulate.materials import patient_materials
from surgsynth.simulate.phantom import CAST, as_video, lifelike
from surgsynth.simulate.raster import FAR, rasterise
from surgsynth.simulate.shading import shade


def render_scene(name: str, shape: Shape, seed: int, phantom_patient: int | None = None) -> Scene:
    is_phantom = phantom_patient is not None
    patient = rng_for(seed, "patient", phantom_patient if is_phantom else name)
    materials, camera = patient_materials(patient), Camera.draw(patient)
    if is_phantom:
        materials = lifelike(materials, patient)
        camera = replace(camera, balance=camera.balance * CAST)
    rng = rng_for(seed, "pose", name)
    anatomy = build_anatomy(rng, materials)
    surfaces = anatomy.surfaces + build_instruments(rng, anatomy)
    view = rasterise(surfaces, shape, roll=rng.normal(0, 0.2))
    used = [surface.material for surface in surfaces]
    image, inside = camera.record(shade(view, used, rng, detail=float(is_phantom)), rng)
    labels = np.array([CLASSES[material.label] for material in used], np.uint8)
    mask = np.where(inside, labels[view.surface], CLASSES["background"]).astype(np.uint8)
    image = as_video(image, rng) if is_phantom else image
    return Scene(name, image, mask, np.where(inside, view.depth / FAR, 1))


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

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from surgsynth.config.prepare import Prepare
from surgsynth.config.sections import Control, Distill, Finetune
from surgsynth.config.sources import Phantom, Source
from surgsynth.runtime import Runtime

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
SMOKE = ROOT / "tests" / "smoke.yaml"
CPU = Runtime("cpu", "float32", threads=1)
SHAPE = (64, 48)
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="../shared with real frames is absent"
)


def save(path, array, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = array if isinstance(array, Image.Image) else Image.fromarray(array)
    image.save(path, **options)
    return path


def load(path):
    return np.asarray(Image.open(path))


def images_in(folder):
    return {file.stem: load(file).astype(int) for file in sorted((folder / "images").glob("*.png"))}


def write_labelled(folder, pictures, classes=None):
    from surgsynth.simulate.classes import CLASSES

    for picture in pictures:
        picture.write(folder)
    (folder / "classes.json").write_text(json.dumps(classes or CLASSES))
    return folder


def train_tiny_models(folder, runtime=CPU):
    from surgsynth.data.prepare import prepare_frames
    from surgsynth.diffusion.base import make_base
    from surgsynth.diffusion.control import train_control
    from surgsynth.diffusion.control_images import make_frame_controls
    from surgsynth.diffusion.distill import distill
    from surgsynth.diffusion.finetune import finetune
    from surgsynth.diffusion.latents import encode_frames
    from surgsynth.simulate.render import simulate_phantom

    names = ("raw", "frames", "base", "latents", "controls", "teacher", "controlnet", "student")
    raw, frames, base, latents, controls, teacher, controlnet, student = (folder / n for n in names)
    brief = {"steps": 3, "batch_size": 2, "learning_rate": 1e-2}
    curves = folder / "curves"
    simulate_phantom(Phantom(videos=3, frames_per_video=3), SHAPE, 0, raw, runtime)
    prepare_frames([Source(path=raw)], None, SHAPE, Prepare(), frames, runtime)
    make_base("tiny", base)
    encode_frames(frames, base, "tiny", "a prompt", True, True, latents, runtime)
    make_frame_controls(frames, "flat", controls, runtime)
    finetune(base, latents, Finetune(**brief), 0, teacher, curves, runtime)
    train_control(teacher, latents, controls, Control(**brief), 0, controlnet, curves, runtime)
    settings = Distill(**brief)
    distill(teacher, latents, settings, 0, student, curves, runtime, controlnet, controls, "flat")
    return folder


def run(command, folder, check=True, bin=Path(sys.executable).parent, **environment):
    path = f"{bin}{os.pathsep}{environment.pop('PATH', os.environ['PATH'])}"
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | environment | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert not check or done.returncode == 0, done.stdout[-6000:]
    return done


def snakemake(folder, *arguments, study=(SMOKE,), profile="profiles/local", **options):
    command = ["snakemake", *arguments, "--profile", profile, "--configfile", *study]
    return run(command, folder, **options)


def planned_jobs(folder, *arguments, **options):
    """How many jobs of each rule a dry run would start."""
    output = snakemake(folder, *arguments, "--dry-run", **options).stdout
    counts = dict(re.findall(r"^([a-z]+_[a-z]+) +(\d+)$", output, re.MULTILINE))
    return {rule: int(count) for rule, count in counts.items()}

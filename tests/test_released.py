"""What users stored with a release still opens. `released/` has what it wrote, but for pictures
and weights."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml
from helpers import SHAPE, images_in

from surgsynth.cli import main
from surgsynth.config.load import read_study
from surgsynth.data.labelled import Scene
from surgsynth.diffusion.folder import ModelInfo
from surgsynth.simulate.render import render_scene

OLD = Path(__file__).parent / "released" / "0.2.0"


@pytest.mark.parametrize("name", ["config", "demo", "endoscapes-cpu"])
def test_study_files_keep_their_values(name):
    file = OLD / "config" / f"{name}.yaml"
    study, typed = read_study([file]), yaml.safe_load(file.read_text())
    assert set(typed.get("domains", ())) <= set(study.domains)
    for section in typed.keys() & {"finetune", "distill", "translate", "downstream", "simulate"}:
        for key, value in typed[section].items():
            kept = getattr(getattr(study, section), key)
            assert json.loads(json.dumps(kept)) == value


@pytest.mark.parametrize(("method", "is_private"), [("cd1", False), ("lcsd", True)])
def test_data_sets_are_exported_whole(tmp_path, method, is_private):
    folder, out = shutil.copytree(OLD / method, tmp_path / method), tmp_path / "out"
    names = pd.read_csv(folder / "manifest.csv")["scene"]
    for name in names:
        scene = render_scene(name, SHAPE, 0)
        Scene(name, scene.image, scene.mask.clip(max=10)).write(folder)
    assert not main(["export", str(folder), "--format", "coco", "--out", str(out)])
    assert len(json.loads((out / "annotations.json").read_text())["images"]) == len(names)
    assert (out / "PRIVATE.md").exists() == is_private


def test_a_model_keeps_its_description_and_translates(trained, scenes, tmp_path):
    stored = json.loads((OLD / "student" / "surgsynth.json").read_text())
    assert stored.items() <= ModelInfo.read(OLD / "student").model_dump(mode="json").items()
    # The weights are diffusers' own format, so new ones stand in for them.
    model, out = shutil.copytree(trained / "student", tmp_path / "student"), tmp_path / "out"
    shutil.copy(OLD / "student" / "surgsynth.json", model)
    assert not main(["translate", *map(str, ("--model", model, "--scenes", scenes, "--out", out))])
    assert images_in(out).keys() == images_in(scenes).keys()


def test_a_study_that_scores_with_dinov2_goes_on_without_the_painter():
    for name in ("demo", "endoscapes-cpu"):
        study = read_study(
            [OLD / "config" / f"{name}.yaml"], {"distill": {"adversarial_weight": 1}}
        )
        assert "cd1" in study.methods
        assert not study.paints


def test_retired_settings_are_named_and_left_out(caplog):
    more = {"distill": {"adversarial_weight": 0.1}, "resources": {"autoencoder_train": {"cpus": 2}}}
    study = read_study([OLD / "config" / "config.yaml"], more)
    assert "autoencoder_train" not in study.resources
    assert all(
        f"`{key}` is ignored" in caplog.text
        for key in ("autoencoder", "distill.adversarial_weight")
    )

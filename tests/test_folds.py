"""Small studies: cross-validation by patient, and being told when there is too little."""

import json
from dataclasses import replace

import pandas as pd
import pytest
from helpers import SMOKE, snakemake, write_labelled

from surgsynth.cli import main
from surgsynth.config.load import read_study
from surgsynth.workflow.folds import labelled_patients
from surgsynth.workflow.plan import Plan

AUTOMATIC = {"evaluate": {"cross_validate": "auto"}, "prepare": {"held_out_share": 0.2}}


def clinic(folder, pictures, patients, **source):
    scenes = [replace(pictures[n], name=f"op{n}_0") for n in range(patients)]
    labelled = {"path": str(write_labelled(folder / "real", scenes)), **source}
    domain = {"frames": labelled["path"], "labelled": labelled, "classes": {"tool": {}}}
    return AUTOMATIC | {"domains": {"phantom": None, "clinic": domain}}


@pytest.mark.parametrize("patients", [2, 5, 7, 12])
def test_each_patient_is_held_out_once_and_never_trains_its_own_fold(tmp_path, pictures, patients):
    folds = Plan(read_study([SMOKE], clinic(tmp_path, pictures, patients))).folds["clinic"]
    held_out = [labelled_patients(fold)["val"] for fold in folds]
    assert sorted(name for own in held_out for name in own) == sorted(
        f"op{n}" for n in range(patients)
    )
    for fold, own in zip(folds, held_out, strict=True):
        assert not {item.patient for item in fold.division.train} & set(own)
        assert len(fold.division.train) == patients - len(own)


@pytest.mark.parametrize(("patients", "source"), [(15, {}), (5, {"split": {"val": ["op1"]}})])
def test_enough_patients_or_a_users_split_need_no_folds(tmp_path, pictures, patients, source):
    study = read_study([SMOKE], clinic(tmp_path, pictures, patients, **source))
    assert len(Plan(study).folds["clinic"]) == 1


@pytest.mark.parametrize(
    ("held_out", "seeds", "words"),
    [(1, 3, ["on 1 patient"]), (3, 1, ["1 seed"]), (2, 2, ["2 patients", "2 seeds"]), (3, 3, [])],
)
def test_check_says_when_a_study_is_too_small(tmp_path, pictures, capsys, held_out, seeds, words):
    study = clinic(tmp_path, pictures, 5, split={"val": list(range(held_out))})
    study["downstream"] = {"seeds": list(range(seeds))}
    (tmp_path / "small.yaml").write_text(json.dumps(study))
    assert main(["check", str(SMOKE), str(tmp_path / "small.yaml"), "--json"]) == 0
    notes = [note for note in json.loads(capsys.readouterr().out)["notes"] if "too small" in note]
    assert all(part in note for part, note in zip(words, notes, strict=True))


def test_a_study_of_two_patients_and_one_scene(tmp_path):
    main(["init", str(tmp_path)])
    study = AUTOMATIC | {
        "domains": {"phantom": {"phantom": {"videos": 2, "frames_per_video": 3}}},
        "methods": ["simulated"],
        "simulate": {"scenes": 1},
        "labeller": {"labelled_videos": []},
        "downstream": {"methods": ["simulated"], "second_phases": ["real"], "short_rows": False},
    }
    (tmp_path / "small.yaml").write_text(json.dumps(study))
    output = snakemake(tmp_path, study=(SMOKE, "small.yaml")).stdout
    results = tmp_path / "results/smoke"
    assert "cross-validated over 2 labelled patients" in output
    assert set(
        pd.read_csv(results / "tables/metrics.csv").query("metric == 'Videos'")["value"]
    ) == {2}
    assert "too few images" in (results / "tables/quality.md").read_text()
    assert "No verdict: one seed" in (results / "report.html").read_text()

"""The trial's cut of a study, and its estimates. `test_slurm.py` runs a whole one."""

import json
from dataclasses import replace

import pandas as pd
import pytest
from helpers import CPU, SHAPE, SMOKE, planned_jobs, snakemake, write_labelled

from surgsynth import hub
from surgsynth.cli import main
from surgsynth.config.load import read_study
from surgsynth.errors import UserError
from surgsynth.trial import checks
from surgsynth.trial.study import trial_of
from surgsynth.workflow.plan import Plan
from surgsynth.workflow.trial import extrapolate
from surgsynth.workflow.workload import Load, Workload

LARGER = {
    "finetune": {"steps": 500},
    "simulate": {"scenes": 70},
    "translate": {"shard_size": 20},
    "segmenter": {"labelled_videos": [0, 1]},
    "downstream": {
        "seeds": [0, 1],
        "labelled_videos": [1, "all"],
        "models": ["upernet", "segformer"],
    },
}


def test_a_trial_keeps_the_models_and_the_splits_and_takes_little_data(tmp_path, pictures):
    scenes = [replace(pictures[0], name=f"op{n // 20}_{n}") for n in range(400)]
    source = str(write_labelled(tmp_path, scenes))
    domain = {"frames": source, "labelled": source, "classes": {"tool": {}}}
    study = read_study([SMOKE], LARGER | {"domains": {"phantom": None, "clinic": domain}})
    trial = trial_of(study)
    assert (trial.size, trial.base, trial.methods) == (study.size, study.base, study.methods)
    assert (trial.finetune.steps, trial.finetune.batch_size) == (10, study.finetune.batch_size)
    whole, cut = (Plan(one).domains["clinic"] for one in (study, trial))
    assert cut.paths.results == f"{whole.paths.results}/trial"
    for part in ("train", "held_out"):
        all_items, few = (getattr(one.division, part) for one in (whole, cut))
        assert {item.path for item in few} < {item.path for item in all_items}
        assert len({item.patient for item in few}) == 3
    splits = [{(i.path, i.split) for i in one.own_labelled.items} for one in (whole, cut)]
    assert splits[1] < splits[0]


def test_the_workload_counts_the_jobs_that_snakemake_plans(tmp_path):
    main(["init", str(tmp_path)])
    (tmp_path / "larger.yaml").write_text(
        json.dumps(LARGER | {"methods": ["recolored", "painted", "cd1", "cd4"]})
    )
    planned = planned_jobs(tmp_path, study=(SMOKE, "larger.yaml"))
    planned["label_apply"] += planned["label_budget"]
    workload = Workload(Plan(read_study([SMOKE, tmp_path / "larger.yaml"])), "phantom")
    kinds = dict.fromkeys(["label_train", "label_apply", "evaluate_labeller"], ("",)) | {
        "segmenter_train": [""],
        "translate_encode": [""],
        "translate_shard": ["painted", "draft", "cd1", "cd4"],
        **{rule: [""] for rule in ("painter_frames", "painter_train", "finisher_train")},
        "downstream_train": ["upernet", "segformer"],
        "evaluate_segmenter": ["upernet", "segformer", "segmenter"],
    }
    counted = {rule: sum(workload.of(rule, k).jobs for k in own) for rule, own in kinds.items()}
    assert counted == {rule: planned[rule] for rule in kinds}


def test_estimates_pay_each_start_and_grow_with_the_work():
    """Two jobs that take 30 s to start, and 2 s for each of their ten steps or images."""
    measured = {"seconds": 50, "work_seconds": 20, "bytes": 2**30}
    jobs = pd.DataFrame([measured | {"peak_memory_mb": n, "peak_card_mb": 0} for n in (512, 2048)])
    training, images = (
        extrapolate(jobs, Load(2, 20), Load(6, 900), kind) for kind in (True, False)
    )
    assert training["hours"] == images["hours"] == pytest.approx((6 * 30 + 900 * 2) / 3600)
    assert (training["disk_gb"], images["disk_gb"], images["host_gb"]) == (6, 90, 2)


def test_a_node_without_the_cache_or_with_bad_arithmetic_fails(trained, tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"(?s)HF_HOME.*absent/model"):
        checks.check_node([hub.transformers_model("absent/model")], tmp_path / "node", CPU)
    fast = replace(CPU, precision="float16")
    checks.check_precision(trained / "base", SHAPE, tmp_path / "precision", fast)
    assert "in float16 differs" in (tmp_path / "precision").read_text()
    predict = checks.predict
    monkeypatch.setattr(
        checks, "predict", lambda unet, *given: predict(unet, *given) / (unet.dtype.itemsize - 2)
    )
    with pytest.raises(UserError, match="precision: float32"):
        checks.check_precision(trained / "base", SHAPE, tmp_path / "precision", fast)
    monkeypatch.setattr(checks, "predict", lambda *given: predict(*given) / 0)
    with pytest.raises(UserError, match="even in float32"):
        checks.check_precision(trained / "base", SHAPE, tmp_path / "precision", CPU)


def test_a_failed_trial_ends_with_a_page_that_says_why(tmp_path):
    main(["init", str(tmp_path)])
    change = "methods: [cd1]\ntranslate: {finish: false}\nfinetune: {learning_rate: 1.0e+30}"
    (tmp_path / "steep.yaml").write_text(change)
    study = (SMOKE, "steep.yaml")
    assert "runs by itself" in snakemake(tmp_path, "trial", "all", study=study, check=False).stdout
    done = snakemake(tmp_path, "trial", "--prioritize", "finetune_train", study=study, check=False)
    assert "The trial failed: results/smoke/trial/trial.html" in done.stdout
    assert "Lower learning_rate" in (tmp_path / "results/smoke/trial/trial.html").read_text()
    states = pd.read_csv(tmp_path / "results/smoke/trial/trial.csv").groupby("state")["rule"]
    assert list(states.get_group("failed")) == ["finetune_train"]
    assert "distill_train" in set(states.get_group("not reached"))


def test_every_labeller_with_real_masks_stands_beside_one_without_scenes():
    study = read_study([SMOKE], {"labeller": {"labelled_videos": [0, 1]}})
    runs = [run for run in Plan(study).runs.labelling if run.model == "labeller"]
    budgets = {row: {run.budget for run in runs if run.row == row} for row in {r.row for r in runs}}
    assert budgets == {"with_scenes": {"0", "1", "all"}, "without_scenes": {"1", "all"}}

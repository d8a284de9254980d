"""What a change reruns."""

import os
import re
import shutil

import pytest
import yaml
from helpers import ROOT, SMOKE, images_in, planned_jobs, save, snakemake
from smoke_run import IMAGE_COUNTS, PATIENT

pytestmark = pytest.mark.xdist_group("workflow")


def reruns(folder, change="{}", target="all", **options):
    (folder / "change.yaml").write_text(change)
    return planned_jobs(folder, target, study=(SMOKE, "own.yaml", "change.yaml"), **options)


SUMMING_UP = {
    "evaluate_results",
    "report_budgets",
    "report_speed",
    "report_card",
    "report_tables",
    "report_page",
}
SCORING = {
    "translate_collect",
    "translate_card",
    "evaluate_features",
    "evaluate_quality",
    "evaluate_consistency",
    "report_sheet",
}
RETEXTURING = SCORING | {"baselines_textures", "translate_shard"}
DOWNSTREAM = {"downstream_train", "evaluate_segmenter"}
FAST = {"segmenter_train", "evaluate_segmenter", "segmenter_model", "segmenter_sheet"}
LABELLER = FAST | {"label_train", "evaluate_labeller", "label_model", "label_apply", "label_card"}
FINISHING = SCORING | DOWNSTREAM | {"finisher_train", "translate_shard", "report_curves"}
PAINTING = FINISHING | {"painter_train"}
TRANSLATION = FINISHING | {"report_ablation"}
RECOLORING = TRANSLATION | {"recolor_fit", "translate_plain", "translate_encode"}
DISTILLATION = TRANSLATION | {"distill_train"}
GENERATOR = (
    DISTILLATION
    | RECOLORING
    | {"finetune_latents", "finetune_train", "control_images", "control_train"}
    | {"baselines_train", "painter_train", "painter_frames"}
)


@pytest.mark.parametrize(
    ("change", "rules", "segmenters"),
    [
        ("translate: {strength: 0.4}", TRANSLATION, 3),
        ("recolor: {maps: 1}", RECOLORING, 3),
        ("distill: {steps: 4}", DISTILLATION, 3),
        ("finetune: {steps: 4}", DISTILLATION | {"control_train", "finetune_train"}, 3),
        ("downstream: {steps: 3}", DOWNSTREAM | {"evaluate_consistency"}, 7),
        ("downstream: {seeds: [0, 1]}", DOWNSTREAM | {"label_train", "evaluate_labeller"}, 7),
        (
            "downstream: {labelled_videos: [all, 1]}",
            RETEXTURING | DOWNSTREAM | {"label_train", "evaluate_labeller"},
            3,
        ),
        ("labeller: {rounds: 2}", LABELLER | PAINTING | {"painter_frames"}, 3),
        ("painter: {hold: 2}", PAINTING, 3),
        ("painter: {looks: 2}", SCORING | {"translate_shard"}, 0),
        ("segmenter: {steps: 3}", FAST, 0),
        ("cut: {steps: 3}", SCORING | {"baselines_train", "translate_shard", "report_curves"}, 0),
        ("lapmunit: {styles: 3}", SCORING | {"translate_shard"}, 0),
        ("lapmunit: {frame_styles: true}", SCORING | {"translate_shard"}, 0),
        ("lcsd: {guidance: 2}", SCORING | {"translate_shard"}, 0),
        ("evaluate: {draws: 3}", {"evaluate_quality"}, 0),
    ],
)
def test_a_setting_reruns_what_it_affects(folder, change, rules, segmenters):
    jobs = reruns(folder, change)
    assert set(jobs) == rules | SUMMING_UP
    assert jobs.get("downstream_train", 0) == segmenters


def test_a_new_method_runs_only_its_own_jobs(folder):
    jobs = reruns(folder, f"methods: {[*yaml.safe_load(SMOKE.read_text())['methods'], 'cd2']}")
    own = dict.fromkeys(SCORING, 1) | {"translate_shard": 2}
    assert {rule: count for rule, count in jobs.items() if rule not in SUMMING_UP} == own


def test_how_it_runs_reruns_nothing(folder):
    change = {
        "device": "auto",
        "translate": {"batch_size": 3, "strength": "5e-1"},
        "evaluate": {"batch_size": 3},
        "finetune": {"accumulate": 2, "gradient_checkpointing": True},
        "resources": {"default": {"mem_mb": 999, "cpus": 2}},
        "cluster": {"account": "lab"},
    }
    assert reruns(folder, f"\ufeff# A comment.\r\n{yaml.safe_dump(change)}") == {}


def test_frames_are_watched_at_any_depth(folder, pictures):
    video = folder / "data" / PATIENT / "frames" / "2024" / "Müller0"
    frame, moved = video / "0.jpg", folder / "moved.jpg"
    everything = GENERATOR | LABELLER | SUMMING_UP | {"prepare_frames", "label_tokens"}
    added = save(video / "added.jpg", pictures[23].image)
    assert set(reruns(folder)) == everything
    added.rename(video / "._added.jpg")
    frame.rename(moved)
    assert set(reruns(folder)) == everything
    save(frame, pictures[23].image)
    assert set(reruns(folder)) == everything
    moved.replace(frame)
    assert reruns(folder) == {}


def test_an_edited_real_mask_retrains_no_generator(folder):
    mask = folder / "data" / PATIENT / "labelled" / "masks" / "Müller2_0.png"
    before = mask.stat().st_mtime_ns
    os.utime(mask)
    others = [f"results/smoke/datasets/clinic/{m}/manifest.csv" for m in {*IMAGE_COUNTS} - {"lcsd"}]
    jobs, generation = set(reruns(folder)), planned_jobs(folder, *others, study=(SMOKE, "own.yaml"))
    os.utime(mask, ns=(before, before))
    assert generation == {}
    assert jobs - SUMMING_UP == RETEXTURING | DOWNSTREAM | LABELLER | {
        "prepare_labelled",
        "label_tokens",
    }


def test_changed_code_reruns_its_stage_and_a_comment_does_not(folder, tmp_path):
    shutil.copytree(ROOT / "src" / "surgsynth", tmp_path / "surgsynth", symlinks=True)
    module = tmp_path / "surgsynth" / "diffusion" / "consistency.py"
    code = module.read_text()
    module.write_text("# A comment.\n" + code.replace('"""The losses', '"""Some losses'))
    assert reruns(folder, PYTHONPATH=str(tmp_path)) == {}
    module.write_text(code.replace("HUBER_C = 0.001", "HUBER_C = 0.002"))
    assert set(reruns(folder, PYTHONPATH=str(tmp_path))) == DISTILLATION | SUMMING_UP


def test_a_changed_metric_retrains_nothing(folder, tmp_path):
    shutil.copytree(ROOT / "src" / "surgsynth", tmp_path / "surgsynth", symlinks=True)
    with (tmp_path / "surgsynth" / "evaluate" / "overlap.py").open("a") as module:
        module.write("\nCHANGED = True\n")
    jobs = reruns(folder, PYTHONPATH=str(tmp_path))
    assert {"evaluate_segmenter", "evaluate_labeller"} <= set(jobs)
    assert not [rule for rule in jobs if rule.endswith("_train")]


def test_a_method_added_as_the_docs_say(folder, tmp_path):
    page = (ROOT / "docs" / "adding-a-method.md").read_text()
    code, entry = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    package = shutil.copytree(ROOT / "src" / "surgsynth", tmp_path / "surgsynth", symlinks=True)
    (package / "baselines" / "grain.py").write_text(code)
    table = package / "config" / "methods.py"
    table.write_text(table.read_text().replace("METHODS = {\n", f"METHODS = {{\n{entry}"))
    jobs = reruns(folder, "methods: [cd1, grain]", PYTHONPATH=str(tmp_path))
    assert set(jobs) - SUMMING_UP - {"report_curves"} == SCORING | {"translate_plain"}
    datasets = folder / "results/smoke/datasets/clinic"
    target = "results/smoke/datasets/clinic/grain/manifest.csv"
    (datasets / "grain").mkdir()
    (datasets / "grain/README.md").write_text("An earlier set's card.")
    snakemake(folder, target, study=(SMOKE, "own.yaml", "change.yaml"), PYTHONPATH=str(tmp_path))
    assert not (datasets / "grain/README.md").exists()
    grainy, smooth = images_in(datasets / "grain"), images_in(datasets / "recolored")
    assert all(2 < (grainy[name] - smooth[name]).std() < 5 for name in smooth)


def test_a_lost_shard_is_the_only_one_translated_again(folder):
    results = folder / "results" / "smoke"
    lost = [results / "work/clinic/shards/cd1/1", results / "datasets/clinic/cd1/manifest.csv"]
    for path in lost:
        path.rename(folder / path.name)
    jobs = reruns(folder, target="translate")
    for path in lost:
        (folder / path.name).rename(path)
    assert (jobs["translate_shard"], "translate_encode" in jobs) == (1, False)

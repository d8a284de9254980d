"""The smoke study through real Snakemake, and what a change reruns."""

import json
import os
import re
import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from subprocess import PIPE, STDOUT, Popen

import pandas as pd
import psutil
import pytest
import yaml
from helpers import ROOT, SMOKE, images_in, planned_jobs, run, save, snakemake, write_labelled

from surgsynth.cli import main
from surgsynth.config.methods import METHODS
from surgsynth.workflow.resources import NEEDS

pytestmark = pytest.mark.xdist_group("workflow")
PATIENT = "Müller [1954]"
RIVALS = yaml.safe_load(SMOKE.read_text())["methods"][4:]
IMAGE_COUNTS = dict.fromkeys(RIVALS, 4) | {"recolored": 8, "cd1": 8, "cd4": 5, "lapmunit": 8}
IMAGE_COUNTS |= {"painted": 8}
OWN_DATA = {
    "domains": {
        "phantom": None,
        "clinic": {
            "frames": f"data/{PATIENT}/frames",
            "labelled": {
                "path": f"data/{PATIENT}/labelled",
                "split": {"val": ["Müller4", "Müller5"]},
            },
            "scenes": "data/scenes",
            "classes": {"gallbladder": {}, "<i>tool</i>": {"real": "tool", "scenes": "tool"}},
        },
    }
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, pictures):
    """A working folder in which the smoke study has run, on a user's own data."""
    folder = tmp_path_factory.mktemp("smoke") / "working folder"
    main(["init", str(folder)])
    data = folder / "data" / PATIENT
    for n, picture in enumerate(pictures[:6]):
        save(data / "frames" / "2024" / f"Müller{n % 2}" / f"{n}.jpg", picture.image)
    labelled = [replace(p, name=f"Müller{2 + n // 2}_{n}") for n, p in enumerate(pictures[6:14])]
    write_labelled(data / "labelled", labelled)
    write_labelled(folder / "data" / "scenes", pictures[14:22])
    (folder / "own.yaml").write_text(json.dumps(OWN_DATA))
    before = stamps(folder / "data")
    done = snakemake(folder, "all", "sweep", "clips", "--cores", 2, study=(SMOKE, "own.yaml"))
    (folder / "terminal.txt").write_text(done.stdout)
    assert stamps(folder / "data") == before
    return folder


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def reruns(folder, change="{}", target="all", **options):
    (folder / "change.yaml").write_text(change)
    return planned_jobs(folder, target, study=(SMOKE, "own.yaml", "change.yaml"), **options)


def test_the_study_has_every_kind_of_method():
    assert {METHODS[name].builder for name in IMAGE_COUNTS} == {m.builder for m in METHODS.values()}


def test_the_outputs(folder):
    results = folder / "results" / "smoke"
    masks = {file.name: file.read_bytes() for file in (folder / "data/scenes/masks").iterdir()}
    for method, count in IMAGE_COUNTS.items():
        dataset = results / "datasets" / "clinic" / method
        assert len(pd.read_csv(dataset / "manifest.csv")) == len(images_in(dataset)) == count
        for file in dataset.glob("masks/*.png"):
            assert file.read_bytes() == masks[file.name.replace("~look2", "")]
        for file in dataset.glob("masks/*.png"):
            notes = f"instances/{file.stem}.json"
            source = folder / "data/scenes" / notes.replace("~look2", "")
            assert not source.exists() or (dataset / notes).read_text() == source.read_text()
        assert f"{count} images" in (dataset / "README.md").read_text()
    metrics = pd.read_csv(results / "tables" / "metrics.csv")
    assert list(metrics) == ["domain", "table", "method", "model", "metric", "seed", "value"]
    dice = metrics.query("table == 'downstream' and metric == 'Dice'")
    assert len(dice) == 7
    assert dice["value"].between(0, 1).all()
    assert set(metrics.query("table == 'quality'")["method"]) == {*IMAGE_COUNTS, "real"}
    consistency = pd.read_csv(results / "tables" / "consistency.csv", index_col="Method")
    assert set(consistency.index) == {*IMAGE_COUNTS, "lcsd (edges only)"} - {"lcsd"}
    assert list(consistency.index[consistency["Training, min"] == 0]) == ["recolored"]
    for method, timesteps in {"cd1": [499], "cd4": [499, 379, 259, 139]}.items():
        record = json.loads((results / "datasets/clinic" / method / "dataset.json").read_text())
        assert record["recipe"]["as_run"]["timesteps"] == timesteps
    assert pd.read_csv(results / "sweeps/clinic.csv").loc[0, "control"] == "flat: 0.5"
    assert not list(results.rglob(".partial*"))


def test_the_clips_and_their_table(folder):
    results = folder / "results" / "smoke"
    table = pd.read_csv(results / "tables" / "temporal.csv", index_col="Method")
    for method in ("painted", "cd1"):
        clip = results / "clips/clinic" / method / "clip0001"
        for part in ("images", "masks", "instances", "depths", "flow", "occlusions"):
            assert len({file.stem for file in (clip / part).iterdir()}) == 3
        errors = table.loc[[method, f"{method}, frame by frame"], "Warp error, gap 1"]
        assert errors.iloc[0] < errors.iloc[1]
    assert table.loc["scenes", "Excess, gap 1"] == 0


def test_the_terminal_has_a_line_for_each_job_and_ends_with_the_paths(folder):
    lines = (folder / "terminal.txt").read_text().splitlines()
    jobs = [line for line in lines if re.match(r"\[\d+/\d+\] ", line)]
    assert jobs[-1].startswith(f"[{len(jobs)}/{len(jobs)}]")
    assert len(lines) < 2 * len(jobs)
    paths = dict(re.findall(r"^(\w[\w ]+): +(results/.*)", "\n".join(lines[-30:]), re.MULTILINE))
    assert {"Data set", "Segmenter", "Report"} <= paths.keys()
    assert all((folder / path).exists() for path in paths.values())


def test_the_models_need_nothing_else_and_real_frames_stay_private(folder, tmp_path):
    results = folder / "results" / "smoke"
    frames = folder / "data" / PATIENT / "frames"
    for name in ("labeller", "segmenter"):
        model = shutil.copytree(results / "models/clinic" / name, tmp_path / name)
        out = tmp_path / f"by {name}"
        assert main(["predict", "--model", str(model), str(frames), "--out", str(out)]) == 0
        assert len(list(out.rglob("*.png"))) == 6
    assert len(images_in(results / "private/clinic/model_labelled")) == 6
    assert {path.name for path in results.glob("datasets/clinic/*")} >= set(IMAGE_COUNTS)
    assert not list(results.glob("datasets/*/*/*/.*")) + list(results.glob("private/*/*/*/.*"))
    rows = pd.read_csv(results / "tables/metrics.csv").query("table == 'segmenter'")["method"]
    assert set(rows) == {"with_scenes@0", "with_scenes@all", "without_scenes@all", "taught@all"}


def test_a_labeller_on_painted_scenes_follows_one_on_plain_scenes(folder):
    (folder / "change.yaml").write_text("name: loop\nlabeller: {synthetic: painted}")
    jobs = planned_jobs(folder, "label", study=(SMOKE, "own.yaml", "change.yaml"))
    assert (jobs["label_train"], jobs["painter_train"], jobs["label_tokens"]) == (2, 1, 4)


def test_the_segmenter_waits_for_no_diffusion_stage(folder):
    study = (SMOKE, "own.yaml", "change.yaml")
    for synthetic, waits in (("simulated", False), ("cd1", True)):
        (folder / "change.yaml").write_text(f"name: new\nlabeller: {{synthetic: {synthetic}}}")
        assert ("finetune_train" in planned_jobs(folder, "segmenter", study=study)) == waits


def test_what_is_shared_names_no_patient_and_needs_no_network(folder):
    results = folder / "results" / "smoke"
    page = (results / "report.html").read_text()
    shared = [
        file for part in ("datasets", "tables", "models") for file in (results / part).rglob("*.*")
    ]
    texts = [file.read_text() for file in shared if file.suffix in (".csv", ".json", ".md", ".tex")]
    assert not any(
        re.search(r"M.{1,6}ller\b|M.{1,6}ller\d|1954\]", text) for text in [page, *texts]
    )
    assert [source[:5] for source in re.findall(r'(?:src|href)="([^"]*)', page)] == ["data:"] * 5
    assert "&lt;i&gt;tool" in page
    assert "<i>" not in page


@pytest.mark.parametrize(("name", "method"), [("student", "cd1"), ("painter", "painted")])
def test_the_command_gives_the_workflows_images(folder, tmp_path, monkeypatch, name, method):
    monkeypatch.chdir(folder)
    model, study = f"results/smoke/models/clinic/{name}", [str(SMOKE), "own.yaml"]
    arguments = [
        "--model",
        model,
        "--scenes",
        "data/scenes",
        "--out",
        str(tmp_path),
        "--study",
        *study,
    ]
    assert main(["translate", *arguments]) == 0
    assert json.loads((tmp_path / "dataset.json").read_text())["privacy"]["near_copies"] == 0
    ours = images_in(tmp_path)
    workflows = images_in(folder / "results/smoke/datasets/clinic" / method)
    assert max(abs(ours[name] - workflows[name]).mean() for name in workflows) < 1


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


def test_each_stage_is_a_target_and_each_rule_has_a_request(folder):
    rules = set(snakemake(folder, "--list-rules").stdout.split())
    stages = {rule.partition("_")[0] for rule in NEEDS}
    assert {rule for rule in rules if re.fullmatch(r"[a-z]+_[a-z]+", rule)} == set(NEEDS)
    assert stages <= rules
    first = {"simulate_phantom", "prepare_frames", "prepare_base", "finetune_latents"}
    assert set(planned_jobs(folder, "finetune", "--config", "name=new")) == first | {
        "finetune_train"
    }


def test_lint_and_snakemakes_own_report(folder):
    assert "good condition" in snakemake(folder, "--lint").stdout
    snakemake(folder, "--report", "provenance.html", study=(SMOKE, "own.yaml"))
    assert "contact_sheet.png" in (folder / "provenance.html").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("translate: {strength: 0}", "translate.strength"),
        ("frames: nowhere", "nowhere: no such folder"),
    ],
)
def test_a_mistake_stops_snakemake_without_a_traceback(folder, change, message):
    (folder / "change.yaml").write_text(change)
    done = snakemake(folder, study=(SMOKE, "change.yaml"), check=False)
    assert done.returncode == 2
    assert message in done.stdout
    assert "Traceback" not in done.stdout


def test_a_bad_mask_stops_the_run_before_any_job(folder, pictures):
    broken = replace(pictures[0], mask=pictures[0].mask + 100)
    write_labelled(folder / "broken", [broken])
    (folder / "change.yaml").write_text("name: broken\ndomains: {phantom: {scenes: broken}}")
    done = snakemake(folder, study=(SMOKE, "change.yaml"), check=False)
    assert "broken/masks/picture0.png: holds the value" in done.stdout
    assert done.returncode == 2
    assert "Traceback" not in done.stdout
    assert not list(folder.glob("results/broken/logs/*"))


def test_reading_the_workflow_imports_no_torch(folder):
    code = "import sys, surgsynth.cli, surgsynth.workflow.wiring; print('torch' in sys.modules)"
    assert run([sys.executable, "-c", code], folder).stdout == "False\n"


def test_a_forked_job_fails_aloud_and_stops_with_snakemake(folder):
    """Local jobs on a CPU run in a process that is not Snakemake's child."""
    study, logs = (SMOKE, "own.yaml", "change.yaml"), folder / "results/forked/logs"
    (folder / "change.yaml").write_text("name: forked\nfinetune: {learning_rate: 1.0e+30}")
    failed = snakemake(folder, "control", study=study, check=False)
    assert failed.returncode == 1
    assert "Lower learning_rate" in failed.stdout
    assert "The job failed" in failed.stdout
    (folder / "change.yaml").write_text(
        "name: forked\nfinetune: {steps: 100000}\ncluster: {checkpoint_minutes: 0.001}"
    )
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(snakemake, folder, "control", study=study, check=False)
        while not running.done() and not list(logs.parent.glob("checkpoints/fine*/*/*/0*.pt")):
            time.sleep(0.1)
        for process in psutil.Process().children(recursive=True):
            if "".join(process.cmdline()).endswith("job.py") and process.cwd() == str(folder):
                process.kill()
        # The output closes only when every process that holds it has gone.
        assert running.result(timeout=120).returncode == 1
    assert "A rerun resumes there" in (logs / "finetune_train/clinic.log").read_text()


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)]
)
def test_training_saves_and_ends_when_snakemake_is_stopped(folder, send, number):
    """Ctrl-C reaches the whole group, and `kill -9` Snakemake alone."""
    results = folder / "results" / number.name
    (folder / "change.yaml").write_text(
        f"name: {number.name}\nfinetune: {{steps: 100000}}\ncluster: {{checkpoint_minutes: 0.01}}"
    )
    options = ["finetune", "--nolock", "--profile", "profiles/local", "--configfile"]
    command = [sys.executable, "-m", "snakemake", *options, SMOKE, "own.yaml", "change.yaml"]
    with Popen(command, cwd=folder, stdout=PIPE, stderr=STDOUT, start_new_session=True) as running:
        while running.poll() is None and not list(results.glob("checkpoints/fine*/*/*/0*.pt")):
            time.sleep(0.1)
        send(running.pid, number)
        assert b"Traceback" not in running.communicate(timeout=120)[0]
    log = (results / "logs/finetune_train/clinic.log").read_text()
    newest = max(int(file.stem) for file in results.glob("checkpoints/fine*/*/*/0*.pt"))
    assert f"Stopped after step {newest}." in log

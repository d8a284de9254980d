"""What the smoke study writes through real Snakemake."""

import json
import re
import shutil
import sys

import pandas as pd
import pytest
from helpers import SMOKE, images_in, planned_jobs, run, snakemake
from smoke_run import IMAGE_COUNTS, PATIENT

from surgsynth.cli import main
from surgsynth.config.methods import METHODS
from surgsynth.workflow.resources import NEEDS

pytestmark = pytest.mark.xdist_group("workflow")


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


def test_reading_the_workflow_imports_no_torch(folder):
    code = "import sys, surgsynth.cli, surgsynth.workflow.wiring; print('torch' in sys.modules)"
    assert run([sys.executable, "-c", code], folder).stdout == "False\n"

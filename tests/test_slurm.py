"""The smoke study on a real one-node Slurm with fake GPUs."""

import os
import re
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import SHARED, SMOKE, images_in, run, snakemake

from surgsynth.cli import main
from surgsynth.workflow.resources import NEEDS

SCRIPT = SHARED / "tools" / "local-slurm.sh"
POLLING = ["--seconds-between-status-checks", 1, "--slurm-init-seconds-before-status-checks", 1]
# A job costs three Snakemake start-ups here, so one of each kind has to do.
FEWER_JOBS = """
methods: [cd1]
autoencoder: {enabled: false}
downstream: {models: [deeplabv3plus], second_phases: [mixed]}
translate: {shard_size: 8}
labeller: {labelled_videos: []}
finetune: {steps: 400}
cluster: {checkpoint_minutes: 0.005}
resources: {distill_train: {gpus: 2}}
"""
WEIGHTS = "results/smoke/models/phantom/teacher/unet/diffusion_pytorch_model.safetensors"


@pytest.fixture(scope="module")
def slurm():
    if not SCRIPT.exists():
        pytest.skip("../shared/tools/local-slurm.sh is absent, so Slurm cannot start")
    with tempfile.TemporaryDirectory(prefix="slurm") as state:
        started = run(["bash", SCRIPT, "start", state], state, check=False)
        if started.returncode:
            pytest.skip(f"Slurm cannot start here: {started.stdout[-200:].strip()}")
        path = f"{state}/bin:{os.environ['PATH']}"
        yield {"SLURM_CONF": f"{state}/slurm.conf", "PATH": path}
        # The script gives up if a daemon removes its pid file just as it is read.
        stops = (run(["bash", SCRIPT, "stop", state], state, check=False) for _ in range(4))
        assert any(stop.returncode == 0 for stop in stops)


def test_the_smoke_study_with_a_cancelled_job(slurm, tmp_path):
    main(["init", str(tmp_path)])
    (tmp_path / "fewer.yaml").write_text(FEWER_JOBS)
    study = (SMOKE, "fewer.yaml")

    def jobs():
        records = run(["scontrol", "--oneliner", "show", "job"], tmp_path, **slurm).stdout
        return [dict(re.findall(r"(\w+)=(\S*)", line)) for line in records.splitlines()]

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(snakemake, tmp_path, *POLLING, study=study, profile="slurm", **slurm)
        while not running.done() and not list(
            tmp_path.glob("results/*/checkpoints/fine*/*/*/0*.pt")
        ):
            time.sleep(0.05)
        # Jobs that are still to come must not see this.
        (tmp_path / "fewer.yaml").write_text(FEWER_JOBS + "size: [32, 32]\n")
        for job in jobs():
            if job.get("Comment", "").startswith("rule_finetune_train"):
                run(["scancel", job["JobId"]], tmp_path, **slurm)
        running.result()

    (tmp_path / "fewer.yaml").write_text(FEWER_JOBS)
    assert (tmp_path / "results/smoke/report.html").exists()
    images = images_in(tmp_path / "results/smoke/datasets/phantom/cd1")
    assert {image.shape for image in images.values()} == {(48, 64, 3)}
    requests = [(re.match("rule_([a-z]+_[a-z]+)", job["Comment"])[1], job) for job in jobs()]
    gpus = {
        rule: int(re.search(r"gpu:(\d)|$", job.get("TresPerJob", ""))[1] or 0)
        for rule, job in requests
    }
    assert gpus == {
        **dict.fromkeys(["prepare_frames", "prepare_labelled"], 0),
        **dict.fromkeys(
            ["simulate_phantom", "simulate_scenes", "control_images", "recolor_fit"], 0
        ),
        **dict.fromkeys(["translate_collect", "evaluate_quality"], 0),
        **dict.fromkeys(["finetune_latents", "finetune_train", "control_train"], 1),
        **dict.fromkeys(["translate_encode", "translate_shard", "report_ablation"], 1),
        **dict.fromkeys(["evaluate_features", "evaluate_consistency", "downstream_train"], 1),
        **dict.fromkeys(["label_tokens", "label_train", "label_apply", "segmenter_train"], 1),
        **dict.fromkeys(["evaluate_labeller", "evaluate_segmenter"], 1),
        "label_scenes": 0,
        "distill_train": 2,
    }
    assert all(job["Partition"] == ("gpu" if NEEDS[rule].gpus else "cpu") for rule, job in requests)

    attempts = [
        (job["JobState"], job["TimeLimit"]) for rule, job in requests if rule == "finetune_train"
    ]
    assert sorted(attempts) == [("CANCELLED", "00:10:00"), ("COMPLETED", "00:20:00")]
    assert (
        "Resuming after step"
        in (tmp_path / "results/smoke/logs/finetune_train/phantom.log").read_text()
    )
    resumed = Path(shutil.move(tmp_path / WEIGHTS, tmp_path / "resumed"))
    snakemake(tmp_path, "finetune", "--forcerun", "finetune_train", study=study)
    assert resumed.read_bytes() == (tmp_path / WEIGHTS).read_bytes()

    if not shutil.which("nvidia-smi"):
        auto = [
            "--forcerun",
            "finetune_latents",
            "--config",
            "device=auto",
            "--retries",
            0,
            *POLLING,
        ]
        snakemake(tmp_path, "finetune", *auto, study=study, profile="slurm", check=False, **slurm)
        assert (
            "no CUDA" in (tmp_path / "results/smoke/logs/finetune_latents/phantom.log").read_text()
        )

"""The smoke study and its trial, on a real one-node Slurm with fake GPUs."""

import re
import shutil
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest
from helpers import SHARED, SMOKE, images_in, run, snakemake

from surgsynth.cli import main
from surgsynth.workflow.resources import NEEDS

pytestmark = pytest.mark.xdist_group("slurm")
SCRIPT = SHARED / "tools" / "local-slurm.sh"
POLLING = ["--seconds-between-status-checks", 1, "--slurm-init-seconds-before-status-checks", 1]
# An urgent job cancels those that it displaces, and a requeued job may start again at once.
STRICTER = {
    "PartitionName=gpu Nodes=localhost": """PartitionName=gpu Nodes=localhost
PartitionName=short Nodes=localhost MaxTime=2
PartitionName=urgent Nodes=localhost PriorityTier=2
EnforcePartLimits=ALL
PreemptType=preempt/partition_prio
PreemptMode=CANCEL""",
    "munge.sock\nState": "munge.sock,cred_expire=5\nState",
}
# A job costs three Snakemake start-ups here, so one of each kind has to do.
FEWER_JOBS = """
methods: [cd1]
downstream: {models: [deeplabv3plus]}
translate: {shard_size: 8, finish: false}
resources: {distill_train: {gpus: 2}, downstream_train: {gres: gpu}}
"""
SLICED = """
finetune: {steps: 300}
cluster: {checkpoint_minutes: 0.005, longest_minutes: 2}
resources: {finetune_train: {partition: short}}
"""
STUDY = (SMOKE, "own.yaml")
WEIGHTS = "results/smoke/models/phantom/teacher/unet/diffusion_pytorch_model.safetensors"


@pytest.fixture(scope="module")
def slurm():
    """The environment lacks the script's own wrapper for `srun`, as users' does."""
    if not SCRIPT.exists():
        pytest.skip("../shared/tools/local-slurm.sh is absent, so Slurm cannot start")
    with tempfile.TemporaryDirectory(prefix="slurm") as state:
        script, text = Path(state, "slurm.sh"), SCRIPT.read_text()
        for old, new in STRICTER.items():
            assert old in text
            text = text.replace(old, new)
        script.write_text(text)
        started = run(["bash", script, "start", state], state, check=False)
        if started.returncode:
            pytest.skip(f"Slurm cannot start here: {started.stdout[-200:].strip()}")
        yield {"SLURM_CONF": f"{state}/slurm.conf"}
        # The script gives up if a daemon removes its pid file just as it is read.
        stops = (run(["bash", script, "stop", state], state, check=False) for _ in range(4))
        assert any(stop.returncode == 0 for stop in stops)


def jobs_of(folder, slurm):
    records = run(["scontrol", "--oneliner", "show", "job"], folder, **slurm).stdout
    jobs = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in records.splitlines()]
    named = ((re.match("rule_([a-z]+_[a-z]+)", job.get("Comment", "")), job) for job in jobs)
    return [(rule[1], job) for rule, job in named if rule and job["WorkDir"] == str(folder)]


def wait_for(condition, running):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert not running.done(), running.result().stdout[-3000:]
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def test_a_trial_with_the_study_edited_meanwhile(slurm, tmp_path):
    main(["init", str(tmp_path)])
    (tmp_path / "own.yaml").write_text(FEWER_JOBS)
    with ThreadPoolExecutor(1) as pool:
        options = {"study": STUDY, "profile": "slurm", **slurm}
        running = pool.submit(snakemake, tmp_path, "trial", *POLLING, **options)
        wait_for(lambda: jobs_of(tmp_path, slurm), running)
        (tmp_path / "own.yaml").write_text(FEWER_JOBS + "size: [32, 32]\n")
        assert "The trial passed" in running.result().stdout

    [results] = (tmp_path / "results/smoke").iterdir()
    assert "jobs passed.</b> The whole study" in (results / "trial.html").read_text()
    assert {image.shape for image in images_in(results / "datasets/phantom/cd1").values()} == {
        (48, 64, 3)
    }
    stages = pd.read_csv(results / "trial.csv")
    assert (stages[["host_gb", "disk_gb"]] >= 0).all(axis=None)
    assert (stages.query("rule.str.endswith('_train')")[["seconds_each", "gpu_hours"]] > 0).all(
        axis=None
    )

    jobs = jobs_of(tmp_path, slurm)
    for rule, job in jobs:
        gpus = re.search(r"gpu:(\d)|$", job.get("TresPerJob") or job.get("TresPerNode", ""))[1]
        assert int(gpus or 0) == (2 if rule == "distill_train" else NEEDS[rule].gpus), rule
        assert job["Partition"] == ("gpu" if gpus else "cpu")
        assert (job["JobState"], job["NumNodes"]) == ("COMPLETED", "1")
    assert dict(jobs)["distill_train"]["MinMemoryNode"] == "4000M"
    assert {"trial_node", "trial_precision", "label_train", "translate_shard"} <= dict(jobs).keys()


def test_training_outlives_the_time_limit_a_preemption_and_a_cancellation(slurm, tmp_path):
    main(["init", str(tmp_path)])
    (tmp_path / "own.yaml").write_text(SLICED)
    snakemake(tmp_path, "finetune", study=STUDY)
    unbroken = Path(shutil.move(tmp_path / WEIGHTS, tmp_path / "unbroken")).read_bytes()
    log, frozen = tmp_path / "results/smoke/logs/finetune_train/phantom.log", []

    def freeze_the_next_start():
        """Once it has made a checkpoint. Being held up stands for a long training."""
        before = set(tmp_path.glob("results/*/checkpoints/**/0*.pt"))
        wait_for(lambda: set(tmp_path.glob("results/*/checkpoints/**/0*.pt")) - before, running)
        for process in psutil.process_iter(["cmdline", "cwd"]):
            is_ours = process.info["cwd"] == str(tmp_path)
            if is_ours and "".join(process.info["cmdline"] or ()).endswith("job.py"):
                process.send_signal(signal.SIGSTOP)
                frozen.append(process)
        return jobs_of(tmp_path, slurm)[-1][1]

    def wait_until_it_has_ended():
        wait_for(lambda: not frozen[-1].is_running(), running)

    with ThreadPoolExecutor(1) as pool:
        arguments = "finetune", "--forcerun", "finetune_train", "--retries", 1, *POLLING
        running = pool.submit(
            snakemake, tmp_path, *arguments, study=STUDY, profile="slurm", **slurm
        )
        job = freeze_the_next_start()
        end = time.mktime(time.strptime(job["EndTime"], "%Y-%m-%dT%H:%M:%S"))
        time.sleep(max(0, end - 29 - time.time()))
        frozen[-1].resume()
        wait_until_it_has_ended()
        assert "goes back into the queue" in log.read_text()

        assert freeze_the_next_start()["JobId"] == job["JobId"]
        urgent = "sbatch --partition urgent --gpus 4 --output /dev/null --wrap true"
        run(urgent.split(), tmp_path, **slurm)
        wait_until_it_has_ended()

        assert freeze_the_next_start()["JobId"] == job["JobId"]
        run(["scancel", job["JobId"]], tmp_path, **slurm)
        running.result()

    # The one retry went to the cancellation.
    attempts = [(job["JobState"], job["Restarts"]) for _, job in jobs_of(tmp_path, slurm)]
    assert attempts == [("CANCELLED", "2"), ("COMPLETED", "0")]
    assert "Resuming after step" in log.read_text()
    assert (tmp_path / WEIGHTS).read_bytes() == unbroken

    if not shutil.which("nvidia-smi"):
        auto = ["--forcerun", "finetune_latents", "--config", "device=auto", "--retries", 0]
        options = {"study": STUDY, "profile": "slurm", "check": False, **slurm}
        snakemake(tmp_path, "finetune", *auto, *POLLING, **options)
        assert "no CUDA" in log.parents[1].joinpath("finetune_latents/phantom.log").read_text()

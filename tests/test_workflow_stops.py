"""How a run ends on a mistake, a failure or a signal."""

import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from subprocess import PIPE, STDOUT, Popen

import psutil
import pytest
from helpers import SMOKE, snakemake, write_labelled

pytestmark = pytest.mark.xdist_group("workflow")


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

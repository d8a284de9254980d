"""What Snakemake's Slurm plugins leave undone: requeueing, and finding Slurm's configuration."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Any

from surgsynth.files import atomic
from surgsynth.workflow.fingerprint import digest

CONFIGURATION = "SLURM_CONF"
# The plugins drop every variable whose name begins with SLURM_.
KEPT_CONFIGURATION = "SURGSYNTH_SLURM_CONF"


def _ask(*command: str) -> str | None:
    environment = os.environ | {"SLURM_TIME_FORMAT": "%s"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    return None if done.returncode else done.stdout.strip()


def _field(job: str, code: str) -> str | None:
    return _ask("squeue", "--noheader", "--states=all", "--jobs", job, "--format", code)


def start_and_end(job: str) -> tuple[int, int] | None:
    """In seconds since 1970. A job with no time limit has no end."""
    start, _, end = (_field(job, "%S %e") or "").partition(" ")
    return (int(start), int(end)) if start.isdigit() and end.isdigit() else None


def requeue(job: str) -> bool:
    return _ask("scontrol", "requeue", job) is not None


def state_after_preemption(job: str) -> str:
    """Some clusters requeue a preempted job, and others cancel it."""
    state = _field(job, "%T")
    if state and state != "PREEMPTED":
        return state
    return "PENDING" if state and requeue(job) else "FAILED"


def revive_preempted_jobs() -> None:
    """The plugin would wait for ever for one that Slurm has not requeued."""
    import snakemake_executor_plugin_slurm as plugin

    query = plugin.query_job_status

    async def settled(*arguments: Any) -> tuple[dict[str, str] | None, float | None]:
        states, seconds = await query(*arguments)
        for job, state in (states or {}).items():
            if state == "PREEMPTED":
                states[job] = state_after_preemption(job)
        return states, seconds

    plugin.query_job_status = settled


def remember_configuration() -> None:
    if CONFIGURATION in os.environ:
        os.environ[KEPT_CONFIGURATION] = os.environ[CONFIGURATION]


def restore_configuration() -> None:
    if KEPT_CONFIGURATION in os.environ:
        os.environ.setdefault(CONFIGURATION, os.environ[KEPT_CONFIGURATION])


def configure_srun(folder: Path) -> None:
    """On a node, puts an `srun` first on the path that sets the configuration again."""
    srun, configuration = shutil.which("srun"), os.environ.get(CONFIGURATION)
    if not srun or not configuration or "SLURM_STEP_ID" in os.environ:
        return
    script = (
        f'#!/bin/sh\n{CONFIGURATION}={shlex.quote(configuration)} exec {shlex.quote(srun)} "$@"\n'
    )
    # A folder for each job, as jobs start side by side.
    own = folder.resolve() / digest([script, os.environ.get("SLURM_JOB_ID")])
    with atomic(own / "srun") as partial:
        partial.write_text(script)
        partial.chmod(0o755)
    os.environ["PATH"] = f"{own}{os.pathsep}{os.environ['PATH']}"

"""A job runs what was planned, alone, and no longer than the run that wants it."""

import fcntl
import os
import pickle
import signal
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from surgsynth.config.study import Study
from surgsynth.errors import UserError
from surgsynth.files import atomic
from surgsynth.workflow.fingerprint import digest

PLAN_VARIABLE, OWNER_VARIABLE = "SURGSYNTH_PLAN", "SURGSYNTH_OWNER"
POLL_SECONDS = 1


@dataclass(frozen=True)
class Planned:
    """A job on a cluster reads the Snakefile anew, hours later. This is what it must find."""

    study: Study
    # The digest of each job's tracked parameters, by its log file.
    jobs: Mapping[str, str]

    def publish(self, folder: Path) -> None:
        content = pickle.dumps(self)
        file = folder.resolve() / f"{digest([content])}.pickle"
        with atomic(file) as partial:
            partial.write_bytes(content)
        os.environ[PLAN_VARIABLE] = str(file)

    @staticmethod
    def inherited() -> "Planned | None":
        file = os.environ.get(PLAN_VARIABLE)
        return pickle.loads(Path(file).read_bytes()) if file else None


def require_as_planned(job: Any) -> None:
    planned, now = Planned.inherited(), digest([job.params.tracked])
    if planned and planned.jobs.get(str(job.log[0]), now) != now:
        raise UserError(
            "This job's input files or code changed while it was queued. Run Snakemake again, "
            "so that it plans with them as they are now."
        )


def tie_jobs_to_this_process() -> None:
    os.environ[OWNER_VARIABLE] = str(os.getpid())


@contextmanager
def sole_custody(claim: Path) -> Iterator[None]:
    """An earlier copy of the job, whose Snakemake was killed, is stopped and waited for.

    It may be on another node, so it is told through a file.
    """
    token, done = uuid.uuid4().hex, threading.Event()
    owner = int(os.environ.get(OWNER_VARIABLE, 0))
    claim.parent.mkdir(parents=True, exist_ok=True)
    claim.write_text(token)

    def superseded() -> bool:
        with suppress(OSError):
            return claim.read_text() not in (token, "")
        return False

    def watch() -> None:
        while not done.wait(POLL_SECONDS):
            if superseded() or (owner and not _is_alive(owner)):
                os.kill(os.getpid(), signal.SIGTERM)
                return

    threading.Thread(target=watch, daemon=True).start()
    with claim.open("a") as file:
        with suppress(OSError):  # Some cluster file systems have no locks.
            fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            done.set()


def _is_alive(process: int) -> bool:
    try:
        return psutil.Process(process).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False

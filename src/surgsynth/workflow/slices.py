"""Training under a time limit: stop in time, and go back into the queue under the same job.

Snakemake sees one long job, so no retry is used up.
"""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from surgsynth.errors import Interrupted, UserError
from surgsynth.progress import log
from surgsynth.workflow import slurm

# The time that is kept for the last step and the checkpoint: a tenth, within these seconds.
LEAST_RESERVE, MOST_RESERVE = 30, 600
KILL_SECONDS = 120


@contextmanager
def in_slices(checkpoints: Path) -> Iterator[None]:
    job = os.environ.get("SLURM_JOB_ID")
    if not job or not (span := slurm.start_and_end(job)):
        yield
        return
    reserve = min(max((span[1] - span[0]) / 10, LEAST_RESERVE), MOST_RESERVE)
    is_over, saved_before = threading.Event(), set(checkpoints.rglob("[0-9]*.pt"))

    def stop() -> None:
        is_over.set()
        os.kill(os.getpid(), signal.SIGTERM)

    timer = threading.Timer(span[1] - reserve - time.time(), stop)
    # The training loop has a handler of its own. This one is for the time around it.
    handler = signal.signal(signal.SIGTERM, _interrupt)
    timer.start()
    try:
        yield
    except Interrupted as error:
        if not is_over.is_set():
            raise
        if set(checkpoints.rglob("[0-9]*.pt")) <= saved_before:
            fix = "Give it more `minutes`, or raise cluster.longest_minutes"
            raise UserError(f"The job's time ran out before it had trained. {fix}.") from None
        log.info("%s This slice's time is up, so the job goes back into the queue.", error)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if slurm.requeue(job):
            time.sleep(KILL_SECONDS)  # Slurm ends it.
        raise UserError("Slurm did not requeue the job. The next attempt resumes it.") from None
    finally:
        timer.cancel()
        signal.signal(signal.SIGTERM, handler)


def _interrupt(*_: object) -> NoReturn:
    raise Interrupted("Stopped. A rerun resumes from the last checkpoint.")

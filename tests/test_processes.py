"""How a stage in several processes ends."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest

from surgsynth.errors import Interrupted, UserError
from surgsynth.memory import shrinking
from surgsynth.runtime import Runtime
from surgsynth.workflow.processes import run_in_processes


def wait_for(file):
    while not file.exists():
        time.sleep(0.05)


def stage(how, folder, runtime):
    rank = os.environ["RANK"]
    if how == "fails" and rank == "1":
        raise UserError("Rank 1 has a bad frame.")
    if how == "overflows" and rank == "1" and runtime.shrink == 1:
        raise RuntimeError("CUDA out of memory")
    if how == "is stopped":
        signal.signal(signal.SIGTERM, lambda *_: (folder / f"asked{rank}").touch())
        (folder / f"ready{rank}").touch()
        if rank == "0":
            wait_for(folder / "ready1")
            os.kill(os.getppid(), signal.SIGTERM)
        wait_for(folder / f"asked{rank}")
        time.sleep(1)
    (folder / f"saved{rank}at{runtime.shrink}").touch()
    if how == "is stopped":
        raise Interrupted("Saved.")


@pytest.mark.parametrize(
    ("how", "said", "saved"),
    [
        ("fails", "Rank 1 has a bad frame.", set()),
        ("overflows", "half as many", {"saved0at2", "saved1at2"}),
        ("is stopped", "Interrupted", {"saved0at1", "saved1at1"}),
    ],
)
def test_the_end_of_two_processes(tmp_path, how, said, saved):
    from helpers import run

    output = run([sys.executable, __file__, how, tmp_path], tmp_path).stdout
    assert said in output
    assert "Traceback" not in output
    assert saved <= {file.name for file in tmp_path.iterdir()}


if __name__ == "__main__":
    given = {"how": sys.argv[1], "folder": Path(sys.argv[2])}
    try:
        shrinking(lambda now: run_in_processes(stage, given | {"runtime": now}, 2), Runtime())
    except UserError as error:
        print(type(error).__name__)

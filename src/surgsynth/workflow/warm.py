"""A process that imports torch and diffusers once, and forks a local run's jobs from itself.

Those imports take longer than many jobs. CUDA does not survive a fork, so this is for CPUs only.
"""

import atexit
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from multiprocessing.connection import Client, Connection
from typing import Any

from surgsynth.runtime import named
from surgsynth.workflow.job import run_job
from surgsynth.workflow.resources import NEEDS

ADDRESS = "SURGSYNTH_WARM_SOCKET"
PRELOADED = (
    "translate.consistency:translator",
    "segment.downstream:train_row",
    "evaluate.features:compute_features",
)


def start_warm_process() -> None:
    # Only its owner can enter this folder. A socket's path has to be short, so not in TMPDIR.
    folder = tempfile.mkdtemp(prefix="surgsynth", dir="/tmp")
    atexit.register(shutil.rmtree, folder)
    os.environ[ADDRESS] = f"{folder}/jobs"
    with socket.create_server(os.environ[ADDRESS], family=socket.AF_UNIX) as listener:
        process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            # Thread pools do not survive a fork either. Each job sizes torch's for itself.
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )
    atexit.register(process.terminate)


def run_warm_or_here(snakemake: Any) -> None:
    # The rules that could use a GPU are those that import torch.
    if ADDRESS not in os.environ or not NEEDS[snakemake.rule].gpus:
        run_job(snakemake)
        return
    with Client(os.environ[ADDRESS]) as connection:
        connection.send(snakemake)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The job may first save a checkpoint.
        try:
            connection.recv()
        except EOFError:
            raise SystemExit(f"The job failed or was killed. See {snakemake.log[0]}.") from None


def _serve(listener: socket.socket) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for stage in PRELOADED:
        named(stage)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Leaves no zombies.
    # Standard input closes when Snakemake ends, however it ends.
    while listener in select.select([listener, sys.stdin], [], [])[0]:
        with Connection(listener.accept()[0].detach()) as connection:
            if os.fork() == 0:
                listener.close()
                _work_for(connection)
                return


def _work_for(connection: Connection) -> None:
    def stop_with_the_caller() -> None:
        with suppress(OSError):
            connection.poll(None)
            os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    snakemake = connection.recv()
    threading.Thread(target=stop_with_the_caller, daemon=True).start()
    run_job(snakemake)
    connection.send("done")


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))

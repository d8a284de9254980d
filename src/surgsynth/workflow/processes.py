"""Runs a stage in one process for each GPU, and says what that took."""

import logging
import os
import signal
import socket
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from surgsynth.errors import Interrupted, UserError
from surgsynth.memory import is_out_of_memory
from surgsynth.progress import WORK, log, start_logging
from surgsynth.runtime import hardware, resident_mb

# A worker's exit codes.
FAILED, INTERRUPTED, OUT_OF_MEMORY = 1, 3, 4


def run_in_processes(
    function: Callable[..., None],
    arguments: dict[str, Any],
    count: int,
    log_file: Path | None = None,
) -> dict[str, Any]:
    if count <= 1:
        function(**arguments)
        return _usage(arguments, 1)
    import torch.multiprocessing as multiprocessing

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    runtime, reports = arguments["runtime"], multiprocessing.get_context("spawn").SimpleQueue()
    shared = arguments | {"runtime": replace(runtime, threads=max(1, runtime.threads // count))}
    call = (function, shared, count, port, log_file, reports)
    # Importing diffusers looks for a GPU, after which a forked process cannot use CUDA.
    workers = multiprocessing.start_processes(_worker, call, count, join=False)
    handlers = {
        kind: signal.signal(kind, lambda *_: [worker.terminate() for worker in workers.processes])
        for kind in (signal.SIGTERM, signal.SIGINT)
    }
    try:
        while not workers.join():
            pass
    except (
        multiprocessing.ProcessExitedException,
        multiprocessing.ProcessRaisedException,
    ) as error:
        # The others fail too, once they have lost their partner.
        codes = {worker.exitcode for worker in workers.processes}
        if OUT_OF_MEMORY in codes:
            raise RuntimeError("A GPU ran out of memory.") from None
        kind = Interrupted if codes <= {INTERRUPTED, -signal.SIGTERM} else UserError
        raise kind(f"Training stopped: {error}.") from None
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return reports.get()


def _worker(
    rank: int,
    function: Callable[..., None],
    arguments: dict[str, Any],
    count: int,
    port: int,
    log_file: Path | None,
    reports: Any,
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    start_logging(log_file)
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count}
    place_and_address = place | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    os.environ.update({key: str(value) for key, value in place_and_address.items()})
    if rank:
        log.setLevel(logging.ERROR)
    try:
        function(**arguments)
    except UserError as error:
        log.error("%s", error)
        raise SystemExit(INTERRUPTED if isinstance(error, Interrupted) else FAILED) from None
    except RuntimeError as error:
        if is_out_of_memory(error):
            os._exit(OUT_OF_MEMORY)  # A clean exit would wait for the others.
        raise
    if not rank:
        reports.put(_usage(arguments, count))


def _usage(arguments: dict[str, Any], processes: int) -> dict[str, Any]:
    torch, runtime = sys.modules.get("torch"), arguments.get("runtime")
    on_card = torch.cuda.max_memory_reserved() if torch and torch.cuda.is_initialized() else 0
    return {
        "work_seconds": WORK.seconds,
        "peak_memory_mb": processes * resident_mb("VmHWM"),
        "peak_card_mb": on_card // 2**20,
        "hardware": hardware(processes * runtime.threads if runtime else 1),
    }

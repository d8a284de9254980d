"""Runs a stage in one process for each GPU, by torch's launcher, and says what that took."""

import logging
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from surgsynth.errors import Interrupted, UserError
from surgsynth.memory import is_out_of_memory
from surgsynth.progress import WORK, log, start_logging
from surgsynth.runtime import hardware, resident_mb
from surgsynth.workflow.slices import MOST_RESERVE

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
    from torch.distributed.elastic.multiprocessing import DefaultLogsSpecs, SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.launcher import LaunchConfig, elastic_launch

    runtime = arguments["runtime"]
    shared = arguments | {"runtime": replace(runtime, threads=max(1, runtime.threads // count))}
    # Stopped workers first save a checkpoint, which can take longer than torch's 30 seconds.
    os.environ["TORCH_ELASTIC_SHUTDOWN_TIMEOUT"] = str(MOST_RESERVE)
    # The workers have said what went wrong.
    for name in ("torch.distributed.elastic", "torch.multiprocessing.spawn"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with TemporaryDirectory() as scratch:
        config = LaunchConfig(
            min_nodes=1,
            max_nodes=1,
            nproc_per_node=count,
            logs_specs=DefaultLogsSpecs(scratch),
            run_id="stage",
            rdzv_backend="c10d",
            rdzv_endpoint="127.0.0.1:0",
            local_addr="127.0.0.1",
            max_restarts=0,
            monitor_interval=0.02,
        )
        try:
            return elastic_launch(config, _worker)(function, shared, count, log_file)[0]
        except SignalException:
            raise Interrupted("Training stopped. A rerun resumes it.") from None
        except ChildFailedError as error:
            code = error.get_first_failure()[1].exitcode
    if code == OUT_OF_MEMORY:
        raise RuntimeError("A GPU ran out of memory.")
    kind = Interrupted if code in (INTERRUPTED, -signal.SIGTERM) else UserError
    raise kind(f"Training stopped: a process ended with code {code}.")


def _worker(
    function: Callable[..., None], arguments: dict[str, Any], count: int, log_file: Path | None
) -> dict[str, Any]:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    start_logging(log_file)
    if os.environ["RANK"] != "0":
        log.setLevel(logging.ERROR)
    try:
        function(**arguments)
    except UserError as error:
        log.error("%s", error)
        raise SystemExit(INTERRUPTED if isinstance(error, Interrupted) else FAILED) from None
    except Exception as error:
        if is_out_of_memory(error):
            os._exit(OUT_OF_MEMORY)  # A clean exit would wait for the others.
        log.exception("Failed.")
        raise SystemExit(FAILED) from None
    return _usage(arguments, count)


def _usage(arguments: dict[str, Any], processes: int) -> dict[str, Any]:
    torch, runtime = sys.modules.get("torch"), arguments.get("runtime")
    on_card = torch.cuda.max_memory_reserved() if torch and torch.cuda.is_initialized() else 0
    return {
        "work_seconds": WORK.seconds,
        "peak_memory_mb": processes * resident_mb("VmHWM"),
        "peak_card_mb": on_card // 2**20,
        "hardware": hardware(processes * runtime.threads if runtime else 1),
    }

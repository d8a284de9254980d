"""Runs one stage function for Snakemake: with a log, whole outputs or none, and checkpoints."""

import inspect
import logging
import os
import pickle
import signal
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from surgsynth.datasets.record import RECORD
from surgsynth.errors import UserError
from surgsynth.files import atomic, in_words, remove, write_json
from surgsynth.progress import log, start_logging
from surgsynth.runtime import available_cores, hardware, named, resident_mb
from surgsynth.workflow.custody import require_as_planned, sole_custody
from surgsynth.workflow.fingerprint import digest, file_stamp
from surgsynth.workflow.resources import SEVERAL_GPUS

# A data set's folders are not declared, since Snakemake would leave a hidden file among the images.
# Its card is another rule's, and must not outlive the set.
UNDECLARED = ("images", "masks", "README.md")


def run_job(snakemake: Any) -> None:
    started, log_file = time.time(), Path(snakemake.log[0])
    start_logging(log_file)
    stage, arguments, runtime = pickle.loads(snakemake.params.call[1])
    function = named(stage)
    arguments |= {key: _as_paths(files) for key, files in snakemake.input.items() if files}
    threads = min(snakemake.threads, available_cores())
    # Not a declared output, which Snakemake would delete on failure.
    checkpoints = Path(runtime.checkpoints, snakemake.rule, *snakemake.wildcards)
    if "runtime" in inspect.signature(function).parameters:
        key = _checkpoint_key(snakemake)
        arguments["runtime"] = replace(runtime, threads=threads, checkpoints=checkpoints / key)
    processes = snakemake.resources.get("gpu", 1) if snakemake.rule in SEVERAL_GPUS else 1
    try:
        with ExitStack() as stack:
            require_as_planned(snakemake)
            stack.enter_context(sole_custody(log_file.with_name(f".{log_file.stem}.claim")))
            arguments |= _staged_outputs(snakemake.output, stack)
            run_in_processes(function, arguments, processes, log_file)
    except (UserError, OSError) as error:
        log.debug("Failed.", exc_info=not isinstance(error, UserError))
        log.error("%s", in_words(error))
        raise SystemExit(1) from None
    except Exception:
        log.exception("Failed.")
        raise SystemExit(1) from None
    remove(checkpoints)
    _record(log_file.with_suffix(".json"), snakemake.rule, started, threads)


def _as_paths(files: str | list[str]) -> Path | list[Path]:
    return Path(files) if isinstance(files, str) else [Path(file) for file in files]


def _checkpoint_key(snakemake: Any) -> str:
    """Other settings, code or inputs lead to another folder, so they never resume this state."""
    inputs = map(Path, snakemake.input)
    stamps = [
        file_stamp(path / ".snakemake_timestamp" if path.is_dir() else path) for path in inputs
    ]
    return digest([snakemake.params.tracked, stamps])


def _staged_outputs(outputs: Any, stack: ExitStack) -> dict[str, Path]:
    """Named outputs are the function's arguments. Unnamed ones are among its files in `out`."""
    if named := dict(outputs.items()):
        return {key: stack.enter_context(atomic(Path(path))) for key, path in named.items()}
    folder = Path(outputs[0]).parent
    staging = folder / ".partial"
    for name in (staging.name, *(UNDECLARED if (folder / RECORD) in map(Path, outputs) else ())):
        remove(folder / name)
    stack.callback(remove, staging)

    def move_in(failure: type[BaseException] | None, *_: object) -> None:
        # Folders first: the declared files then vouch for them.
        for path in () if failure else sorted(staging.iterdir(), key=Path.is_file):
            path.replace(folder / path.name)

    stack.push(move_in)
    return {"out": staging}


def run_in_processes(
    function: Callable[..., None],
    arguments: dict[str, Any],
    count: int,
    log_file: Path | None = None,
) -> None:
    if count <= 1:
        function(**arguments)
        return
    import torch.multiprocessing as multiprocessing

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    runtime = arguments["runtime"]
    shared = arguments | {"runtime": replace(runtime, threads=max(1, runtime.threads // count))}
    call = (function, shared, count, port, log_file)
    # Importing diffusers looks for a GPU, after which a forked process cannot use CUDA.
    workers = multiprocessing.start_processes(_worker, call, count, join=False)
    for kind in (signal.SIGTERM, signal.SIGINT):
        signal.signal(kind, lambda *_: [worker.terminate() for worker in workers.processes])
    try:
        while not workers.join():
            pass
    except multiprocessing.ProcessExitedException as error:
        raise UserError(f"Training stopped: {error}") from None


def _worker(
    rank: int,
    function: Callable[..., None],
    arguments: dict[str, Any],
    count: int,
    port: int,
    log_file: Path | None,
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
        raise SystemExit(1) from None


def _record(file: Path, rule: str, started: float, threads: int) -> None:
    peak = resident_mb("VmHWM")
    facts = {"rule": rule, "started": started, "seconds": time.time() - started}
    with atomic(file) as partial:
        write_json(partial, facts | {"peak_memory_mb": peak, "hardware": hardware(threads)})

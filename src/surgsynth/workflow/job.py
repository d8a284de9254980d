"""Runs one stage function for Snakemake: with a log, whole outputs or none, and checkpoints."""

import inspect
import pickle
import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from surgsynth.datasets.record import RECORD
from surgsynth.errors import UserError
from surgsynth.files import atomic, in_words, remove, write_json
from surgsynth.memory import shrinking
from surgsynth.progress import WORK, log, start_logging
from surgsynth.runtime import Runtime, available_cores, named
from surgsynth.workflow.custody import require_as_planned, sole_custody
from surgsynth.workflow.fingerprint import digest, file_stamp
from surgsynth.workflow.processes import run_in_processes
from surgsynth.workflow.resources import SEVERAL_GPUS, is_resumable
from surgsynth.workflow.slices import in_slices

# A data set's folders are not declared, since Snakemake would leave a hidden file among the images.
# Its card is another rule's, and must not outlive the set.
UNDECLARED = ("images", "masks", "instances", "instance_parts", "README.md")
Placing = Callable[[Any, ExitStack], dict[str, Path]]


def run_job(snakemake: Any) -> None:
    started, log_file = time.time(), Path(snakemake.log[0])
    start_logging(log_file)
    stage, arguments, runtime = pickle.loads(snakemake.params.call[1])
    function = named(stage)
    arguments |= {key: _as_paths(files) for key, files in snakemake.input.items() if files}
    threads = min(snakemake.threads, available_cores())
    # Not a declared output, which Snakemake would delete on failure.
    checkpoints = Path(runtime.checkpoints, snakemake.rule, *snakemake.wildcards)
    runtime = replace(
        runtime, threads=threads, checkpoints=checkpoints / _checkpoint_key(snakemake)
    )
    processes = snakemake.resources.get("cards", 1) if snakemake.rule in SEVERAL_GPUS else 1

    def attempt(runtime: Runtime, place: Placing = _staged_outputs) -> dict[str, Any]:
        own = {"runtime": runtime} if "runtime" in inspect.signature(function).parameters else {}
        with ExitStack() as stack:
            outputs = place(snakemake.output, stack)
            return run_in_processes(function, arguments | own | outputs, processes, log_file)

    try:
        require_as_planned(snakemake)
        with (
            sole_custody(log_file.with_name(f".{log_file.stem}.claim")),
            in_slices(checkpoints) if is_resumable(snakemake.rule) else nullcontext(),
        ):
            usage = shrinking(attempt, runtime) | {"seconds": time.time() - started}
            # A card spends its first batches on choosing kernels, and a trial has no others.
            is_cold = usage["peak_card_mb"] and usage["work_seconds"]
            if runtime.is_trial and is_cold and not is_resumable(snakemake.rule):
                WORK.seconds = 0
                warm = shrinking(lambda own: attempt(own, _discarded_outputs), runtime)
                usage["work_seconds"] = warm["work_seconds"]
    except (UserError, OSError) as error:
        log.debug("Failed.", exc_info=not isinstance(error, UserError))
        log.error("%s", in_words(error))
        raise SystemExit(1) from None
    except Exception:
        log.exception("Failed.")
        raise SystemExit(1) from None
    remove(checkpoints)
    facts = {"rule": snakemake.rule, "started": started}
    with atomic(log_file.with_suffix(".json")) as partial:
        write_json(partial, facts | usage)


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
    # Two rules write into the tables' folder.
    staging = folder / f".partial-{Path(outputs[0]).stem}"
    for name in (staging.name, *(UNDECLARED if (folder / RECORD) in map(Path, outputs) else ())):
        remove(folder / name)
    stack.callback(remove, staging)

    def move_in(failure: type[BaseException] | None, *_: object) -> None:
        # Folders first: the declared files then vouch for them.
        for path in () if failure else sorted(staging.iterdir(), key=Path.is_file):
            path.replace(folder / path.name)

    stack.push(move_in)
    return {"out": staging}


def _discarded_outputs(outputs: Any, stack: ExitStack) -> dict[str, Path]:
    beside = TemporaryDirectory(prefix=".partial", dir=Path(outputs[0]).parent)
    scratch = Path(stack.enter_context(beside))
    named = {key: scratch / Path(path).name for key, path in outputs.items()}
    return named or {"out": scratch / "out"}

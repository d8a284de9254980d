"""One shard of one method, as a job of the workflow."""

import inspect
from pathlib import Path
from typing import Any

from surgsynth.runtime import Runtime, named
from surgsynth.translate.runner import run_translator, shard_of


def translate_shard(
    scenes: Path,
    span: tuple[int, int],
    builder: str,
    options: dict[str, Any],
    out: Path,
    runtime: Runtime,
    **files: Path,
) -> None:
    """`builder` names a function that gives a translator. It gets the arguments that it names."""
    build, offered = named(builder), options | files | {"runtime": runtime}
    wanted = inspect.signature(build).parameters
    translator = build(**{name: value for name, value in offered.items() if name in wanted})
    run_translator(translator, *shard_of(scenes, span), [out], runtime.threads)

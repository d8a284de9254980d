"""One shard of one method, as a job of the workflow."""

import inspect
from pathlib import Path
from typing import Any

from surgsynth.runtime import Runtime, named
from surgsynth.translate.runner import Translator, run_translator, shard_of


def translate_shard(
    scenes: Path,
    span: tuple[int, int],
    builder: str,
    options: dict[str, Any],
    out: Path,
    runtime: Runtime,
    **files: Path,
) -> None:
    translator = build_translator(builder, options | files, runtime)
    run_translator(translator, *shard_of(scenes, span), [out], runtime.threads)


def build_translator(builder: str, offered: dict[str, Any], runtime: Runtime) -> Translator:
    """`builder` names a function that gives a translator. It gets the arguments that it names."""
    build, offered = named(builder), offered | {"runtime": runtime}
    wanted = inspect.signature(build).parameters
    return build(**{name: value for name, value in offered.items() if name in wanted})

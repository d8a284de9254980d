"""Running out of a card's memory: the stage starts again, with half as much at a time."""

import gc
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from surgsynth.errors import UserError
from surgsynth.progress import log
from surgsynth.runtime import TOO_LARGE, Runtime

R = TypeVar("R")
HALVINGS = 6


def is_out_of_memory(error: BaseException) -> bool:
    """cuBLAS and cuDNN have their own words for it."""
    words = ("out of memory", "_ALLOC_FAILED")
    return isinstance(error, RuntimeError) and any(word in str(error) for word in words)


def shrinking(attempt: Callable[[Runtime], R], runtime: Runtime) -> R:
    for halvings in range(HALVINGS + 1):
        try:
            return attempt(replace(runtime, shrink=2**halvings))
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
        log.warning("The card's memory is full. Going on with half as many images at a time.")
        gc.collect()
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()
    raise UserError(TOO_LARGE)

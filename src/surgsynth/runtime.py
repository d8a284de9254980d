"""How a stage runs, as opposed to what it computes. Nothing here triggers a rerun."""

import gc
import os
import pkgutil
import platform
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from surgsynth.errors import UserError

TOO_LARGE = (
    "The card's memory is too small, even for the smallest batch. Ask for a larger card. Or set "
    "lora_rank and gradient_checkpointing for training, or a smaller `size`."
)


def named(path: str) -> Callable[..., Any]:
    """One of our functions, from `module:function`. Only now is its module imported."""
    # Collecting garbage while torch and diffusers are imported takes a third of that time.
    gc.disable()
    try:
        return pkgutil.resolve_name(f"surgsynth.{path}")
    finally:
        gc.freeze()
        gc.enable()


def available_cores() -> int:
    return len(os.sched_getaffinity(0))


def resident_mb(measure: str) -> int:
    """`VmRSS` now, or the peak, `VmHWM`. getrusage would count the parent process's too."""
    return int(Path("/proc/self/status").read_text().partition(f"{measure}:")[2].split()[0]) // 1024


def hardware(threads: int) -> str:
    """What this process has computed on."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        return torch.cuda.get_device_name()
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{threads} x {next(names, platform.machine())}"


@dataclass(frozen=True)
class Runtime:
    device: str = "auto"
    precision: str = "auto"
    threads: int = field(default_factory=available_cores)
    batch_size: int | None = None
    checkpoints: Path | None = None
    checkpoint_seconds: float = 600
    compile: bool = False
    is_trial: bool = False
    # By how much batches are divided, after the card's memory has run out.
    shrink: int = 1

    def at_a_time(self, wanted: int, fewest: int = 1) -> int:
        if self.shrink > 1 and wanted // (self.shrink // 2) <= fewest:
            raise UserError(TOO_LARGE)
        return max(fewest, wanted // self.shrink)

    def batch(self, usual: int) -> int:
        return self.at_a_time(self.batch_size or usual)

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

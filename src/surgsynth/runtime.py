"""How a stage runs, as opposed to what it computes. Nothing here triggers a rerun."""

import os
import platform
import sys
from dataclasses import dataclass, field
from pathlib import Path


def available_cores() -> int:
    return len(os.sched_getaffinity(0))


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

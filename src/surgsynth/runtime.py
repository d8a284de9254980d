"""How a stage runs, as opposed to what it computes. Nothing here triggers a rerun."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import psutil


def available_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if psutil.LINUX else os.cpu_count() or 1


@dataclass(frozen=True)
class Runtime:
    device: str = "auto"
    precision: str = "auto"
    threads: int = field(default_factory=available_cores)
    batch_size: int | None = None
    checkpoints: Path | None = None
    checkpoint_seconds: float = 600

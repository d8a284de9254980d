"""How much memory a piece of work takes, beyond what was held before it."""

import ctypes
from collections.abc import Callable
from pathlib import Path

import torch

from surgsynth.runtime import resident_mb


def watch_memory() -> Callable[[], int]:
    """The result tells the peak since this call, in MB. On the card, if one is in use."""
    if torch.cuda.is_initialized():
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        return lambda: (torch.cuda.max_memory_allocated() - before) // 2**20
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = resident_mb("VmRSS")
    return lambda: resident_mb("VmHWM") - before

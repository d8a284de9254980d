"""The device and precision that a stage computes in."""

import ctypes
import os
import platform
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch

from surgsynth.cards import refuse_idle_card, require_kernels
from surgsynth.runtime import Runtime

M = TypeVar("M", bound=torch.nn.Module)
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class Compute:
    device: torch.device
    dtype: torch.dtype
    compiles: bool = False

    def compiled(self, function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
        """Fused kernels in a CUDA graph, whose next run overwrites its output: hence the copy."""
        if not self.compiles:
            return function
        graph = torch.compile(function, mode="reduce-overhead", dynamic=False)
        return lambda *arguments: graph(*arguments).clone()

    def autocast(self) -> torch.autocast:
        is_lowered = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if is_lowered else None, is_lowered)

    def trainable(self, model: M) -> M:
        """Weights stay in float32; `autocast` lowers the arithmetic."""
        placed: Any = model
        return placed.to(self.device, memory_format=torch.channels_last)

    def frozen(self, model: M) -> M:
        return self.trainable(model).to(self.dtype).eval().requires_grad_(False)

    def send(self, tensor: torch.Tensor) -> torch.Tensor:
        if self.device.type == "cuda":
            tensor = tensor.pin_memory()
        return tensor.to(self.device, non_blocking=True)

    def pixels(self, images: np.ndarray | torch.Tensor) -> torch.Tensor:
        """Bytes shaped (n, h, w, 3) as channels-last floats in [0, 1] on the device."""
        tensor = torch.as_tensor(images)
        on_device = self.send(tensor) if tensor.device.type == "cpu" else tensor
        return on_device.permute(0, 3, 1, 2).float() / 255


def as_levels(images: torch.Tensor) -> torch.Tensor:
    """From -1 to 1, to bytes shaped (n, h, w, 3). An image with a NaN in it comes out black."""
    finite = images.float().sum((1, 2, 3), keepdim=True).isfinite()
    levels = torch.where(finite, (images.float() + 1) * 127.5, 0).round().clamp(0, 255)
    return levels.permute(0, 2, 3, 1).to(torch.uint8)


def choose_compute(runtime: Runtime, float16_is_safe: bool = False) -> Compute:
    """Stable Diffusion's networks are known to keep within float16's range."""
    torch.set_num_threads(runtime.threads)
    given_gpu = bool(os.environ.get("SLURM_JOB_GPUS") or os.environ.get("SLURM_STEP_GPUS"))
    if runtime.device != "cpu" and torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        require_kernels(device)
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        # Older cards have no tensor cores, and gain nothing by it.
        prefers_float16 = not has_bfloat16 and torch.cuda.get_device_capability(device) >= (7, 0)
    else:
        if runtime.device != "cpu":
            refuse_idle_card(runtime.device == "cuda" or given_gpu)
        device, prefers_float16 = torch.device("cpu"), False
        # Without these instructions bfloat16 is emulated, far slower than float32.
        has_bfloat16 = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
        _reuse_freed_memory()
    precision, dtype = runtime.precision, torch.float32
    if float16_is_safe and (precision == "float16" or (precision == "auto" and prefers_float16)):
        dtype = torch.float16
    elif precision == "auto" and has_bfloat16:
        dtype = torch.bfloat16
    return Compute(device, dtype, runtime.compile and device.type == "cuda")


def _reuse_freed_memory() -> None:
    # glibc hands each large activation back to the kernel, which then zeroes it for the next.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)

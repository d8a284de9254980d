"""bfloat16 tensors inside numba kernels, which see them as 16-bit integers."""

from functools import partial

import numba
import numpy as np
import torch

kernel = partial(numba.njit, cache=True, nogil=True, fastmath=True, error_model="numpy")


def bits(tensor: torch.Tensor) -> np.ndarray:
    return tensor.view(torch.uint16).numpy()


@kernel(inline="always")
def widen(stored: np.uint16) -> np.float32:
    return np.uint32(np.uint32(stored) << np.uint32(16)).view(np.float32)


@kernel(inline="always")
def narrow(value: np.float32) -> np.uint16:
    return np.uint16((np.float32(value).view(np.uint32) + np.uint32(0x8000)) >> np.uint32(16))

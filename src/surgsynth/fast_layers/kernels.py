"""How numba compiles the kernels, and on how many threads they run."""

from functools import partial
from typing import Any

import numba
import torch

kernel = partial(numba.njit, cache=True, nogil=True, fastmath=True, error_model="numpy")


def follow_torch_threads() -> None:
    limits: Any = numba.config
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, limits.NUMBA_NUM_THREADS))
    # Starting numba's pool sets OpenMP, which torch shares, to every core.
    torch.set_num_threads(threads)

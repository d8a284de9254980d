"""What the numba kernels share."""

from functools import partial
from typing import Any

import numba
import numpy as np
import torch

kernel = partial(numba.njit, cache=True, nogil=True, fastmath=True, error_model="numpy")
# A least-squares fit to (2 ** x - 1) / x from 0 to 1.
SERIES = np.array([0.69315136, 0.24016414, 0.05580049, 0.00901663, 0.00186721], np.float32)


def follow_torch_threads() -> None:
    limits: Any = numba.config
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, limits.NUMBA_NUM_THREADS))
    # Starting numba's pool sets OpenMP, which torch shares, to every core.
    torch.set_num_threads(threads)


@kernel(inline="always")
def power_of_two(power: np.float32) -> np.float32:
    """To float32's precision, and in vector instructions, which numba's own does not use."""
    bounded = min(max(power, np.float32(-100)), np.float32(100))
    whole = np.floor(bounded)
    x = bounded - whole
    tail = SERIES[0] + x * (SERIES[1] + x * (SERIES[2] + x * (SERIES[3] + x * SERIES[4])))
    step = np.uint32(np.int32(whole + np.float32(127)) << 23).view(np.float32)
    return step + step * x * tail

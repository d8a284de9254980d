"""Distances between two sets of features, in float64."""

from collections.abc import Callable, Iterator

import numpy as np

BLOCK = 256


def frechet_distance(a: np.ndarray, b: np.ndarray) -> float:
    """The matrix root's trace is taken from singular values, which holds for small sets too."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    root_a, root_b = (np.linalg.qr(x - x.mean(0), "r") / np.sqrt(len(x) - 1) for x in (a, b))
    shared = np.linalg.svd(root_a @ root_b.T, compute_uv=False).sum()
    spread = (root_a**2).sum() + (root_b**2).sum() - 2 * shared
    return float(((a.mean(0) - b.mean(0)) ** 2).sum() + spread)


def kernel_distance(a: np.ndarray, b: np.ndarray) -> float:
    """KID: the unbiased squared MMD under a cubic kernel.

    It uses every pair, which is the value that clean-fid's random subsets average to.
    """
    a, b = a.astype(np.float64), b.astype(np.float64)

    def cubic(products: np.ndarray) -> np.ndarray:
        return (products / a.shape[1] + 1) ** 3

    def within(x: np.ndarray) -> float:
        return (_mean_kernel(x, x, cubic) * len(x) - cubic((x**2).sum(1)).mean()) / (len(x) - 1)

    return float(within(a) + within(b) - 2 * _mean_kernel(a, b, cubic))


def gaussian_mmd(a: np.ndarray, b: np.ndarray) -> float:
    """CMMD's formula: biased, on unit vectors, with sigma 10, times 1,000."""
    a, b = unit_rows(a), unit_rows(b)
    pairs = (a, a), (b, b), (a, b)
    aa, bb, ab = (_mean_kernel(*pair, lambda cos: np.exp((cos - 1) / 100)) for pair in pairs)
    return 1000 * (aa + bb - 2 * ab)


def density_and_coverage(real: np.ndarray, fake: np.ndarray, k: int = 5) -> tuple[float, float]:
    real, fake, k = real.astype(np.float64), fake.astype(np.float64), min(k, len(real) - 1)
    real_norms, fake_norms = (real**2).sum(1), (fake**2).sum(1)
    counts: list[int] = []
    for block in _blocks(real):
        # Squared distances, less the block's own norms, which both sides of the test share.
        radii = np.partition(real_norms - 2 * block @ real.T, k, axis=1)[:, k : k + 1]
        counts.extend((fake_norms - 2 * block @ fake.T < radii).sum(1))
    return float(sum(counts) / (k * len(fake))), float(np.mean(np.array(counts) > 0))


def _mean_kernel(x: np.ndarray, y: np.ndarray, kernel: Callable[[np.ndarray], np.ndarray]) -> float:
    return float(sum(kernel(block @ y.T).sum() for block in _blocks(x)) / (len(x) * len(y)))


def _blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK))


def unit_rows(features: np.ndarray) -> np.ndarray:
    features = features.astype(np.float64)
    return features / np.linalg.norm(features, axis=1, keepdims=True)

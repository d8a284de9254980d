"""Distances between two sets of features, in float64."""

import numpy as np
from scipy.spatial.distance import cdist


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

    def kernel(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x @ y.T / x.shape[1] + 1) ** 3

    def within(x: np.ndarray) -> float:
        values = kernel(x, x)
        return (values.sum() - values.trace()) / (len(x) * (len(x) - 1))

    return float(within(a) + within(b) - 2 * kernel(a, b).mean())


def gaussian_mmd(a: np.ndarray, b: np.ndarray) -> float:
    """CMMD's formula: biased, on unit vectors, with sigma 10, times 1,000."""
    a, b = unit_rows(a), unit_rows(b)
    aa, bb, ab = (np.exp((x @ y.T - 1) / 100).mean() for x, y in ((a, a), (b, b), (a, b)))
    return float(1000 * (aa + bb - 2 * ab))


def density_and_coverage(real: np.ndarray, fake: np.ndarray, k: int = 5) -> tuple[float, float]:
    k = min(k, len(real) - 1)
    radii = np.partition(cdist(real, real), k, axis=1)[:, k]
    inside = cdist(real, fake) < radii[:, None]
    return float(inside.sum() / (k * len(fake))), float(inside.any(1).mean())


def unit_rows(features: np.ndarray) -> np.ndarray:
    features = features.astype(np.float64)
    return features / np.linalg.norm(features, axis=1, keepdims=True)

"""The quality table's numbers, and their honest names."""

from pathlib import Path

import numpy as np
import pandas as pd

from surgsynth.config.sections import Networks
from surgsynth.data.store import FrameStore
from surgsynth.evaluate import distances
from surgsynth.progress import progress
from surgsynth.seeding import rng_for

FEWEST, NEIGHBOURS = 2, 5


def metric_names(networks: Networks) -> dict[str, str]:
    """Only the paper's networks give a metric the paper's name."""
    frechet, mmd, perceptual = (
        name.rstrip("/").rpartition("/")[2].replace("dinov2", "DINOv2")
        for name in (networks.frechet, networks.mmd, networks.perceptual)
    )
    on = "" if networks.frechet == "inception" else f" ({frechet})"
    is_lpips = networks.perceptual == "lpips"
    return {
        "frechet": f"FD{on}" if on else "CFID",
        "kernel": f"KID{on}",
        "mmd": "CMMD" if networks.mmd == "clip" else f"MMD ({mmd})",
        "density": f"Density{on}",
        "coverage": f"Coverage{on}",
        "to_real": "LPIPS to real" if is_lpips else f"Distance to real ({perceptual})",
        "diversity": "LPIPS diversity" if is_lpips else f"Diversity ({perceptual})",
    }


def score_quality(
    frames: Path,
    features: list[Path],
    keys: list[tuple[str, str]],
    networks: Networks,
    split: str,
    draws: int,
    out: Path,
) -> None:
    """`keys` gives the image set and the network of each file of features."""
    files = dict(zip(keys, features, strict=True))
    reference = {net: np.load(file) for (name, net), file in files.items() if name == "reference"}
    sets = list(dict.fromkeys(name for name, _ in keys if name != "reference"))
    if not len(FrameStore(frames / split)):
        sets.remove("real")
    sizes = {name: len(np.load(files[name, networks.frechet], mmap_mode="r")) for name in sets}
    # Random halves vary about as much as whole new samples would.
    count = max(FEWEST, min((n for n in sizes.values() if n >= FEWEST), default=0) // 2)
    reference_count, names = len(reference[networks.frechet]), metric_names(networks)
    rows = []
    for name in progress(sets, "quality"):
        own = {net: np.load(file) for (its_name, net), file in files.items() if its_name == name}
        for draw in range(draws):
            chosen = rng_for("draw", draw).permutation(sizes[name])[:count]
            # A metric that the images are too few for is NaN, and its cell says so.
            values = dict.fromkeys(names, np.nan)
            if min(len(chosen), reference_count) >= FEWEST:
                values = _measure(own, reference, chosen, networks)
            if reference_count <= NEIGHBOURS:
                values |= {"density": np.nan, "coverage": np.nan}
            rows += [(name, names[key], draw, value, len(chosen)) for key, value in values.items()]
    table = pd.DataFrame(rows, columns=["method", "metric", "seed", "value", "images"])
    table.assign(reference=reference_count).to_csv(out, index=False)


def _measure(
    own: dict[str, np.ndarray], real: dict[str, np.ndarray], chosen: np.ndarray, nets: Networks
) -> dict[str, float]:
    fake, reference = own[nets.frechet][chosen], real[nets.frechet]
    density, coverage = distances.density_and_coverage(reference, fake, NEIGHBOURS)
    if nets.perceptual == "lpips":
        pairs = own["lpips"]
        to_real, diversity = pairs[chosen % len(pairs)].mean(0)
    else:
        mine, theirs = map(
            distances.unit_rows, (own[nets.perceptual][chosen], real[nets.perceptual])
        )
        # Mean cosine distances over all pairs, from the sets' sums.
        to_real = 1 - mine.mean(0) @ theirs.mean(0)
        diversity = 1 - (mine.sum(0) @ mine.sum(0) - len(mine)) / (len(mine) * (len(mine) - 1))
    return {
        "frechet": distances.frechet_distance(reference, fake),
        "kernel": distances.kernel_distance(reference, fake),
        "mmd": distances.gaussian_mmd(real[nets.mmd], own[nets.mmd][chosen]),
        "density": density,
        "coverage": coverage,
        "to_real": to_real,
        "diversity": diversity,
    }

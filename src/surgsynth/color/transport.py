"""The recolor stage: optimal-transport mapping estimation (Perrot et al. 2016), by POT."""

import warnings
from pathlib import Path

import numpy as np
from ot.da import MappingTransport

from surgsynth.color.bank import GRID, ColorBank
from surgsynth.config.sections import Recolor
from surgsynth.config.sources import Source
from surgsynth.data.catalog import Catalog, list_labelled
from surgsynth.data.frames import evenly_spaced
from surgsynth.data.images import read_rgb
from surgsynth.data.lens import lens_colors
from surgsynth.progress import in_threads
from surgsynth.runtime import Runtime
from surgsynth.seeding import rng_for, shuffled

SCENES_SAMPLED, COLORS_PER_SCENE = 200, 100
SIGMA = 1


def fit_map(source: np.ndarray, target: np.ndarray, regularization: float) -> MappingTransport:
    """Colours run from 0 to 1."""
    # POT's ten inner steps take seven times as long, and move a colour by a fifth of a level.
    mapping = MappingTransport(
        mu=regularization, eta=1e-3, sigma=SIGMA, kernel="gaussian", max_iter=5, max_inner_iter=1
    )
    return mapping.fit(Xs=source, Xt=target)


def tabulate(mapping: MappingTransport) -> np.ndarray:
    """The map at each node, red changing fastest. On a grid, the kernel splits by channel."""
    gaps = np.linspace(0, 1, GRID)[:, None] - mapping.xs_.T[:, None]
    red, green, blue = np.exp(-(gaps**2) / (2 * SIGMA**2))
    table = np.tensordot(blue[:, None] * green, red[..., None] * mapping.mapping_, (2, 1))
    return table.reshape(-1, 3).astype(np.float32)


def fit_bank(
    scenes: Catalog, palettes: np.ndarray, settings: Recolor, seed: int, threads: int
) -> ColorBank:
    """Each map is fitted when it is first used, so that the first image waits for only its own."""

    def sample(number: int) -> np.ndarray:
        image = read_rgb(Path(scenes.items[number].path))
        return lens_colors(image, COLORS_PER_SCENE, rng_for(seed, "scene colors", number))

    numbers = evenly_spaced(len(scenes.items), SCENES_SAMPLED)
    colors = np.concatenate(list(in_threads(sample, numbers, threads))) / 255
    cases = shuffled(range(len(palettes)), seed, "maps")[: settings.maps]

    def table(number: int) -> np.ndarray:
        source = rng_for(seed, "map", cases[number]).choice(colors, settings.samples)
        target = palettes[cases[number], : settings.samples] / 255
        return tabulate(fit_map(source, target, settings.regularization))

    # POT's line search warns at every stall.
    warnings.filterwarnings("ignore", module=r"ot\.")
    return ColorBank(table, np.array(cases))


def fit_colors(
    scenes: Path, frames: Path, settings: Recolor, seed: int, out: Path, runtime: Runtime
) -> None:
    catalog, palettes = list_labelled(Source(path=scenes)), np.load(frames / "palettes.npy")
    fit_bank(catalog, palettes, settings, seed, runtime.threads).save(out, runtime.threads)

"""Recolouring from PNG files to PNG files, against POT's kernel transform."""

from pathlib import Path

import numpy as np
from PIL import Image

from surgsynth.bench.case import Case, Side, write_scenes
from surgsynth.color.transport import fit_bank, fit_map
from surgsynth.config.sections import Recolor
from surgsynth.data.images import Shape, as_bytes
from surgsynth.data.lens import lens_colors
from surgsynth.runtime import Runtime
from surgsynth.seeding import rng_for
from surgsynth.simulate.render import render_scene
from surgsynth.translate.plain import PlainTranslator
from surgsynth.translate.runner import run_translator

DISTINCT_SCENES, PEER_SCENES = 20, 3


def recolor_case(work: Path, shape: Shape, count: int, settings: Recolor, runtime: Runtime) -> Case:
    """Ours fits its whole bank in the time. The peer's one map is fitted beforehand."""
    catalog, rng = (
        write_scenes(work / "colors", min(count, DISTINCT_SCENES), shape),
        rng_for("bench"),
    )
    items = [catalog.items[number % len(catalog.items)] for number in range(count)]
    videos = (render_scene("real", (224, 128), 1, video).image for video in range(settings.maps))
    palettes = np.stack([lens_colors(frame, settings.samples, rng) for frame in videos])
    few = [Path(item.path) for item in items[:PEER_SCENES]]
    source = lens_colors(np.asarray(Image.open(few[0])), settings.samples, rng)
    mapping = fit_map(source / 255, palettes[0] / 255, settings.regularization)

    def ours(out: Path) -> None:
        bank = fit_bank(catalog, palettes, settings, 0, runtime.threads)
        run_translator(PlainTranslator(bank, 0), catalog, items, [out], runtime.threads)

    def peer(out: Path) -> None:
        for file in few:
            rows = [mapping.transform(Xs=row / 255) for row in np.asarray(Image.open(file))]
            Image.fromarray(as_bytes(np.stack(rows))).save(out / file.name, compress_level=1)

    return Case("recolor", Side(ours, count), "POT", Side(peer, len(few)))

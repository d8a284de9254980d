"""The host's share of translation: from files to files, with the networks replaced by nothing."""

from pathlib import Path

import numpy as np
import torch
from diffusers.image_processor import VaeImageProcessor
from PIL import Image

from surgsynth.bench.case import Case, Side
from surgsynth.color.transport import fit_bank
from surgsynth.config.sections import Recolor
from surgsynth.config.sources import Source
from surgsynth.data.catalog import list_labelled
from surgsynth.data.images import Shape, pngs_in
from surgsynth.data.labelled import Scene
from surgsynth.diffusion.autoencoder import LATENT_SCALE
from surgsynth.diffusion.sampler import draw_noises
from surgsynth.runtime import Runtime
from surgsynth.simulate.render import simulate_scenes
from surgsynth.translate.blend import blend
from surgsynth.translate.encode import ModelView
from surgsynth.translate.latent import host_inputs
from surgsynth.translate.plain import PlainTranslator
from surgsynth.translate.runner import Pending, Prepared, Translator, run_translator

BATCH, PALETTE_COLORS = 16, 400


class _WithoutNetworks(Translator):
    """All that `surgsynth translate` does on the host, under the default edge control."""

    batch_size, reads_depth_and_edges = BATCH, True

    def __init__(self, view: ModelView) -> None:
        self.view = view

    def prepare(self, scene: Scene) -> Prepared:
        return host_inputs(scene, self.view, ["edges"], None)

    def translate(self, batch: list[Prepared]) -> Pending:
        images = np.stack([one.image for one in batch])
        np.stack([one.extras["edges"] for one in batch])
        draw_noises(range(len(batch)), (4, *(n // LATENT_SCALE for n in images.shape[1:3])), 1)
        return lambda: [images]

    def finish(self, scene: Scene, image: np.ndarray) -> np.ndarray:
        return blend(scene, image, 0)


def feed_case(work: Path, shape: Shape, count: int, runtime: Runtime) -> Case:
    """The peer is given recoloured scenes and ready edge maps, and does not blend."""
    simulate_scenes(count, shape, 2, scenes := work / "feed", runtime)
    catalog = list_labelled(Source(path=scenes))
    palettes = np.random.default_rng(0).integers(40, 230, (1, PALETTE_COLORS, 3))
    bank = fit_bank(catalog, palettes, Recolor(), 0, runtime.threads)
    translator = _WithoutNetworks(ModelView(PlainTranslator(bank, 0), shape))
    images, controls = (
        VaeImageProcessor(),
        VaeImageProcessor(do_convert_rgb=True, do_normalize=False),
    )

    def ours(out: Path) -> None:
        run_translator(translator, catalog, catalog.items, [out], runtime.threads)

    def peer(out: Path) -> None:
        files = pngs_in(scenes / "images")
        for batch in (files[start : start + BATCH] for start in range(0, count, BATCH)):
            pixels = images.preprocess([Image.open(file) for file in batch])
            controls.preprocess([Image.open(scenes / "masks" / file.name) for file in batch])
            torch.randn(len(batch), 4, *(side // LATENT_SCALE for side in shape))
            for file, image in zip(batch, images.postprocess(pixels), strict=True):
                image.save(out / file.name, compress_level=1)

    return Case("feed", Side(ours, count), "diffusers", Side(peer, count))

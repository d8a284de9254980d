"""Scenes as latents, computed once for every step count, strength and guidance."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from surgsynth.color.bank import ColorBank
from surgsynth.data.catalog import Catalog
from surgsynth.data.images import Shape, resize, shape_of
from surgsynth.data.item import Item
from surgsynth.data.labelled import Scene
from surgsynth.device import choose_compute
from surgsynth.diffusion.autoencoder import Autoencoder, inference_batch
from surgsynth.files import write_json
from surgsynth.progress import progress
from surgsynth.runtime import Runtime
from surgsynth.translate.pixels import working_shape
from surgsynth.translate.plain import PlainTranslator
from surgsynth.translate.runner import SUMMARY, Prepared, batches_of, shard_of


@dataclass
class ModelView:
    """A scene as a diffusion model is given it: recoloured, and at the working size."""

    colors: PlainTranslator
    trained: Shape

    def __call__(self, scene: Scene) -> Prepared:
        image = self.colors.prepare(scene).image
        return Prepared(scene, resize(image, working_shape(shape_of(image), self.trained)))


def encode_shard(
    scenes: Path,
    base: Path,
    span: tuple[int, int],
    shape: Shape,
    seed: int,
    out: Path,
    runtime: Runtime,
    colors: Path | None = None,
) -> None:
    compute = choose_compute(runtime, float16_is_safe=True)
    autoencoder = Autoencoder.load(base, compute)
    view = ModelView(PlainTranslator(ColorBank.load(colors) if colors else None, seed), shape)
    size = runtime.batch(inference_batch(compute, shape))
    encode_scenes(autoencoder, view, *shard_of(scenes, span), size, out, runtime.threads)


def encode_scenes(
    autoencoder: Autoencoder,
    view: ModelView,
    catalog: Catalog,
    items: list[Item],
    size: int,
    out: Path,
    threads: int,
) -> None:
    out.mkdir(parents=True)
    started = time.perf_counter()
    batches = batches_of(catalog, items, view, size, threads)
    for batch in progress(batches, "encode scenes", -(-len(items) // size)):
        latents = autoencoder.encode(np.stack([one.image for one in batch])).cpu().numpy()
        for one, latent in zip(batch, latents, strict=True):
            np.save(out / f"{one.scene.name}.npy", latent)
    write_json(out / SUMMARY, {"seconds_each": (time.perf_counter() - started) / len(items)})

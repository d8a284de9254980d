"""The benchmark's cases: the same job, from PNG files to PNG files, by us and by the peer."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from diffusers import ControlNetModel, LCMScheduler, StableDiffusionControlNetImg2ImgPipeline
from PIL import Image

from surgsynth.color.transport import fit_bank, fit_map
from surgsynth.config.sections import Recolor, Sampling
from surgsynth.config.sources import Source
from surgsynth.data.catalog import list_labelled
from surgsynth.data.images import Shape, as_bytes, pngs_in
from surgsynth.data.lens import lens_colors
from surgsynth.device import choose_compute
from surgsynth.diffusion.autoencoder import inference_batch
from surgsynth.diffusion.base import embed_prompts
from surgsynth.diffusion.control_images import scene_control
from surgsynth.diffusion.folder import PROMPTS, ModelInfo
from surgsynth.files import write_json
from surgsynth.runtime import Runtime
from surgsynth.seeding import rng_for
from surgsynth.simulate.classes import CLASSES
from surgsynth.simulate.render import render_scene
from surgsynth.translate.consistency import ConsistencyTranslator
from surgsynth.translate.plain import PlainTranslator
from surgsynth.translate.runner import run_translator

CUDA_BATCHES = 4


@dataclass(frozen=True)
class Side:
    """Writes its images into the folder that it is given."""

    run: Callable[[Path], None]
    images: int


@dataclass(frozen=True)
class Case:
    name: str
    ours: Side
    peer_name: str
    peer: Side


def write_scenes(folder: Path, count: int, shape: Shape) -> None:
    for number in range(count):
        scene = render_scene(f"{number:04d}", shape, seed=1)
        edges = scene_control("edges", scene, scene.image)[..., 0] / 255
        replace(scene, depth=None, edges=edges).write(folder)
    write_json(folder / "classes.json", CLASSES)


def translation_cases(models: Path, work: Path, shape: Shape, runtime: Runtime) -> Iterator[Case]:
    """`models` holds `sd15` and `controlnet`. The UNet stands in for a student."""
    base, scenes, compute = models / "sd15", work / "scenes", choose_compute(runtime)
    size = inference_batch(compute, shape)
    count = size * (CUDA_BATCHES if compute.device.type == "cuda" else 1)
    write_scenes(scenes, count, shape)
    catalog = list_labelled(Source(path=scenes))
    embeddings = embed_prompts(base, ["", "an image"])
    np.save(base / PROMPTS, embeddings.numpy())
    ModelInfo(base="random", size=shape, prompts=["an image"], guidance=(1, 1)).write(base)
    translator = ConsistencyTranslator(
        base, {"edges": str(models / "controlnet")}, Sampling(), [1], None, 0, runtime
    )
    pipeline = StableDiffusionControlNetImg2ImgPipeline.from_pretrained(
        base,
        controlnet=ControlNetModel.from_pretrained(models / "controlnet"),
        scheduler=LCMScheduler.from_pretrained(base / "scheduler"),
        text_encoder=None,
    )
    pipeline.set_progress_bar_config(disable=True)
    for network in (pipeline.unet, pipeline.vae, pipeline.controlnet):
        compute.frozen(network)
    prompt = embeddings[1:].to(compute.device, compute.dtype)

    def ours(step_counts: Sequence[int], out: Path) -> None:
        translator.step_counts = step_counts
        outs = [out / str(steps) for steps in step_counts]
        run_translator(translator, catalog, catalog.items, outs, runtime.threads)

    def peer(step_counts: Sequence[int], out: Path) -> None:
        files = pngs_in(scenes / "images")
        for steps in step_counts:
            for batch in (files[start : start + size] for start in range(0, count, size)):
                images = pipeline(
                    prompt_embeds=prompt.expand(len(batch), -1, -1),
                    image=[Image.open(file) for file in batch],
                    control_image=[Image.open(scenes / "edges" / file.name) for file in batch],
                    controlnet_conditioning_scale=0.5,
                    num_inference_steps=steps,
                    strength=1,  # Any less, and this pipeline takes fewer steps than it is asked.
                    guidance_scale=1,
                ).images
                for file, image in zip(batch, images, strict=True):
                    image.save(out / f"{steps}-{file.name}", compress_level=1)

    for name, step_counts in (("translate_exact", [1]), ("translate_124", [1, 2, 4])):
        sides = (Side(partial(side, step_counts), count) for side in (ours, peer))
        yield Case(name, next(sides), "diffusers", next(sides))


def recolor_case(work: Path, shape: Shape, count: int, settings: Recolor, runtime: Runtime) -> Case:
    """Ours fits its whole bank in the time. The peer's one map is fitted beforehand."""
    scenes, rng = work / "colors", rng_for("bench")
    write_scenes(scenes, min(count, 20), shape)
    catalog = list_labelled(Source(path=scenes))
    items = [catalog.items[number % len(catalog.items)] for number in range(count)]
    videos = (render_scene("real", (224, 128), 1, video).image for video in range(settings.maps))
    palettes = np.stack([lens_colors(frame, settings.samples, rng) for frame in videos])
    first = Path(items[0].path)
    source = lens_colors(np.asarray(Image.open(first)), settings.samples, rng)
    mapping = fit_map(source / 255, palettes[0] / 255, settings.regularization)

    def ours(out: Path) -> None:
        bank = fit_bank(catalog, palettes, settings, 0, runtime.threads)
        run_translator(PlainTranslator(bank, 0), catalog, items, [out], runtime.threads)

    def peer(out: Path) -> None:
        image = np.asarray(Image.open(first))
        rows = [mapping.transform(Xs=row / 255) for row in image]
        Image.fromarray(as_bytes(np.stack(rows))).save(out / first.name, compress_level=1)

    return Case("recolor", Side(ours, count), "POT", Side(peer, 1))

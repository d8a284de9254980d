"""Translation from PNG files to PNG files, against diffusers' ControlNet pipeline."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from diffusers import (
    AutoencoderKL,
    AutoencoderTiny,
    ControlNetModel,
    LCMScheduler,
    StableDiffusionControlNetImg2ImgPipeline,
)
from PIL import Image

from surgsynth.bench.case import Case, Side, write_scenes
from surgsynth.bench.peer import at_its_best
from surgsynth.config.sections import Sampling
from surgsynth.data.images import Shape, pngs_in
from surgsynth.device import choose_compute
from surgsynth.diffusion.autoencoder import Autoencoder, inference_batch
from surgsynth.diffusion.base import embed_prompts
from surgsynth.diffusion.folder import PROMPTS, ModelInfo
from surgsynth.diffusion.light import new_light_autoencoder
from surgsynth.runtime import Runtime
from surgsynth.translate.consistency import ConsistencyTranslator
from surgsynth.translate.runner import run_translator

CUDA_BATCHES = 8


def _untrained_light() -> AutoencoderTiny:
    network = new_light_autoencoder()
    # It would paint all but black, and the runner would refuse its images as blank.
    network.decoder.layers[-1].bias.data.fill_(0.5)
    network.decoder.layers[-1].weight.data *= 20
    return network


def translation_cases(models: Path, work: Path, shape: Shape, runtime: Runtime) -> Iterator[Case]:
    """`models` holds `sd15` and `controlnet`. The UNet stands in for a student."""
    base, scenes, compute = (
        models / "sd15",
        work / "scenes",
        choose_compute(runtime, float16_is_safe=True),
    )
    size = inference_batch(compute, shape)
    if compute.device.type == "cuda":  # Both sides' graphs have to fit the card together.
        size = max(1, size // 2)
    count = size * (CUDA_BATCHES if compute.device.type == "cuda" else 1)
    catalog, embeddings = write_scenes(scenes, count, shape), embed_prompts(base, ["", "an image"])
    np.save(base / PROMPTS, embeddings.numpy())
    ModelInfo(base="random", size=shape, prompts=["an image"], guidance=(1, 1)).write(base)
    translator = ConsistencyTranslator(
        base, {"edges": str(models / "controlnet")}, Sampling(), [1], None, 0, runtime
    )
    translator.batch_size = size
    full, light = translator.autoencoder, Autoencoder(_untrained_light(), compute)
    best = partial(at_its_best, compute=compute, compiled=runtime.compile)
    vae, tiny = best(AutoencoderKL.from_pretrained(base / "vae")), best(AutoencoderTiny())
    pipeline = StableDiffusionControlNetImg2ImgPipeline.from_pretrained(
        base,
        vae=vae,
        controlnet=best(ControlNetModel.from_pretrained(models / "controlnet")),
        scheduler=LCMScheduler.from_pretrained(base / "scheduler"),
        text_encoder=None,
    )
    best(pipeline.unet)
    pipeline.set_progress_bar_config(disable=True)
    prompt = embeddings[1:].to(compute.device, compute.dtype)

    def ours(step_counts: Sequence[int], autoencoder: Autoencoder, out: Path) -> None:
        translator.step_counts = step_counts
        translator.use(autoencoder)
        outs = [out / str(steps) for steps in step_counts]
        run_translator(translator, catalog, catalog.items, outs, runtime.threads)

    def peer(step_counts: Sequence[int], autoencoder: torch.nn.Module, out: Path) -> None:
        files, pipeline.vae = pngs_in(scenes / "images"), autoencoder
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

    for name, step_counts, mine, theirs in (
        ("translate_exact", [1], full, vae),
        ("translate_124", [1, 2, 4], full, vae),
        ("translate_fast", [1], light, vae),
        ("translate_fast_tiny", [1], light, tiny),
    ):
        sides = partial(ours, step_counts, mine), partial(peer, step_counts, theirs)
        yield Case(name, Side(sides[0], count), "diffusers", Side(sides[1], count))

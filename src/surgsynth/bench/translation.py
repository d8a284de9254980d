"""Translation from PNG files to PNG files, against diffusers' ControlNet pipeline."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from diffusers import (
    AutoencoderKL,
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
from surgsynth.diffusion.autoencoder import inference_batch
from surgsynth.diffusion.base import embed_prompts
from surgsynth.diffusion.folder import PROMPTS, ModelInfo
from surgsynth.progress import in_threads
from surgsynth.runtime import Runtime
from surgsynth.translate.consistency import ConsistencyTranslator
from surgsynth.translate.encode import encode_scenes
from surgsynth.translate.runner import run_translator

CUDA_BATCHES = 8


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
    best = partial(at_its_best, compute=compute, compiled=runtime.compile)
    vae = best(AutoencoderKL.from_pretrained(base / "vae"))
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

    def ours(step_counts: Sequence[int], out: Path) -> None:
        """As the workflow does it: one encoding, and then each step count by itself."""
        translator.latents = out / "latents" if len(step_counts) > 1 else None
        if translator.latents:
            encode_scenes(
                translator.autoencoder,
                translator.view,
                catalog,
                catalog.items,
                size,
                translator.latents,
                runtime.threads,
            )
        for steps in step_counts:
            translator.step_counts = [steps]
            run_translator(translator, catalog, catalog.items, [out / str(steps)], runtime.threads)

    def read(files: Sequence[Path]) -> dict[str, list[Image.Image]]:
        folders = {"image": scenes / "images", "control_image": scenes / "edges"}
        return {
            key: [Image.open(at / f.name).convert("RGB") for f in files]
            for key, at in folders.items()
        }

    def peer(step_counts: Sequence[int], out: Path) -> None:
        """It too reads and writes in threads, beside the networks."""
        files = pngs_in(scenes / "images")
        batches = [files[start : start + size] for start in range(0, count, size)]

        def images() -> Iterator[Image.Image]:
            for steps in step_counts:
                for given in in_threads(read, batches, runtime.threads):
                    yield from pipeline(
                        **given,
                        prompt_embeds=prompt.expand(size, -1, -1),
                        controlnet_conditioning_scale=0.5,
                        num_inference_steps=steps,
                        strength=1,  # Any less, and it takes fewer steps than it is asked.
                        guidance_scale=1,
                    ).images

        def write(job: tuple[int, Image.Image]) -> None:
            job[1].save(out / f"{job[0]}.png", compress_level=1)

        for _ in in_threads(write, enumerate(images()), runtime.threads, 2 * size):
            pass

    for name, step_counts in (("translate_exact", [1]), ("translate_124", [1, 2, 4])):
        sides = partial(ours, step_counts), partial(peer, step_counts)
        yield Case(name, Side(sides[0], count), "diffusers", Side(sides[1], count))

"""The finetune stage: the base model learns the look of the real frames."""

from pathlib import Path

import numpy as np
from diffusers import DDIMScheduler
from torch import Tensor

from surgsynth.config.sections import Finetune
from surgsynth.diffusion.denoiser import predict
from surgsynth.diffusion.folder import write_pipeline_index
from surgsynth.diffusion.trainable import Workshop, add_lora
from surgsynth.runtime import Runtime
from surgsynth.training.task import Batch, Task


def finetune_task(shop: Workshop, settings: Finetune) -> Task:
    unet = shop.load_unet()
    if settings.lora_rank:
        add_lora(unet, settings.lora_rank)

    def example(rng: np.random.Generator) -> dict[str, object]:
        dropped = rng.random() < settings.prompt_dropout
        return shop.noisy_example(rng) | ({"prompt": 0} if dropped else {})

    def loss(batch: Batch) -> Tensor:
        return shop.denoising_loss(predict(unet, *shop.noised(batch)), batch)

    objective = shop.objective("denoising", unet, loss)

    def preview() -> np.ndarray:
        prompt = shop.data.prompts[1:2]
        return shop.preview.paint(lambda x, t: predict(objective.result, x, t, prompt), steps=8)

    return Task([objective], example, preview)


def finetune(
    base: Path,
    latents: Path,
    settings: Finetune,
    seed: int,
    out: Path,
    curves: Path,
    runtime: Runtime,
) -> None:
    shop = Workshop(base, latents, None, settings, seed, runtime)
    task = finetune_task(shop, settings)
    shop.trainer.run(task, "finetune")
    if shop.trainer.is_main:
        shop.save_pipeline(task.objectives[0].result, out)
        DDIMScheduler.from_pretrained(base / "scheduler").save_pretrained(out / "scheduler")
        write_pipeline_index(out, "StableDiffusionPipeline", "DDIMScheduler")
        shop.info.write(out)
        shop.trainer.write_curves(curves)

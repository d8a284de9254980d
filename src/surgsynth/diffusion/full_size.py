"""SD 1.5 and a ControlNet with random weights, to rehearse a study where the real ones are not."""

from pathlib import Path

import torch
from diffusers import AutoencoderKL, ControlNetModel, PNDMScheduler, UNet2DConditionModel

from surgsynth.diffusion.base import SD_NOISE, save_text_model
from surgsynth.diffusion.folder import write_pipeline_index
from surgsynth.files import atomic, require_new_folder

TEXT_WIDTH = 768


def random_vae() -> AutoencoderKL:
    return AutoencoderKL(
        block_out_channels=(128, 256, 512, 512),
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        layers_per_block=2,
        sample_size=512,
    )


def save_random_models(out: Path) -> None:
    """`out/sd15` and `out/controlnet`, in the hub's layout."""
    require_new_folder(out)
    torch.manual_seed(0)
    with atomic(out) as folder:
        base = folder / "sd15"
        unet = UNet2DConditionModel(sample_size=64, cross_attention_dim=TEXT_WIDTH)
        unet.save_pretrained(base / "unet")
        ControlNetModel(cross_attention_dim=TEXT_WIDTH).save_pretrained(folder / "controlnet")
        random_vae().save_pretrained(base / "vae")
        scheduler = PNDMScheduler.from_config(SD_NOISE, skip_prk_steps=True)
        scheduler.register_to_config(clip_sample=False)
        scheduler.save_pretrained(base / "scheduler")
        save_text_model(base, 77, 12, 12, hidden_size=TEXT_WIDTH, intermediate_size=3072)
        write_pipeline_index(base, "StableDiffusionPipeline", "PNDMScheduler")

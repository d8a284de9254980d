"""Base models: the ones that the project makes, and the ones that it is given."""

import shutil
from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL, DDIMScheduler, UNet2DConditionModel
from tokenizers.pre_tokenizers import ByteLevel
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from surgsynth import hub
from surgsynth.files import write_json

FROZEN_PARTS = ("vae", "text_encoder", "tokenizer")
SD_NOISE = {
    "beta_start": 0.00085,
    "beta_end": 0.012,
    "beta_schedule": "scaled_linear",
    "clip_sample": False,
    "set_alpha_to_one": False,
    "steps_offset": 1,
}
TEXT_WIDTH, SMALL_WIDTHS = 32, (64, 96, 160)


def make_base(name: str, out: Path) -> None:
    """Give `out` the parts of a diffusers pipeline."""
    if name not in ("small", "tiny"):
        source = hub.base_pipeline(name).fetch()
        copy_parts(source, out, ("unet", "scheduler", *FROZEN_PARTS))
        return
    torch.manual_seed(0)
    if name == "small":
        shutil.copytree(hub.SD_VAE.fetch(), out / "vae", ignore=shutil.ignore_patterns("*.bin"))
    else:
        tiny_vae().save_pretrained(out / "vae")
    small_unet(SMALL_WIDTHS if name == "small" else (8, 16)).save_pretrained(out / "unet")
    # From scratch, predicting v gives usable one-step images far sooner than predicting noise.
    DDIMScheduler(**SD_NOISE, prediction_type="v_prediction").save_pretrained(out / "scheduler")
    save_text_model(out, length=16, hidden_size=TEXT_WIDTH, intermediate_size=2 * TEXT_WIDTH)


def copy_parts(source: Path, out: Path, parts: tuple[str, ...]) -> None:
    variants = shutil.ignore_patterns("*.fp16.*", "*.non_ema.*")
    for part in parts:
        shutil.copytree(source / part, out / part, ignore=variants, copy_function=shutil.copyfile)


def small_unet(widths: tuple[int, ...], **config: Any) -> UNet2DConditionModel:
    return UNet2DConditionModel(
        sample_size=16,
        block_out_channels=widths,
        layers_per_block=1,
        down_block_types=("DownBlock2D",) * len(widths),
        up_block_types=("UpBlock2D",) * len(widths),
        cross_attention_dim=TEXT_WIDTH,
        attention_head_dim=4,
        norm_num_groups=min(8, widths[0] // 2),
        **config,
    )


def tiny_vae() -> AutoencoderKL:
    return AutoencoderKL(
        block_out_channels=(8,) * 4,
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        norm_num_groups=2,
    )


def save_text_model(out: Path, length: int, layers: int = 2, heads: int = 4, **config: Any) -> None:
    """A random CLIP text encoder that reads letter by letter. It only tells prompts apart."""
    letters = sorted(ByteLevel.alphabet())
    words = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    vocabulary = {word: number for number, word in enumerate(words)}
    # The files that SD 1.5 has on the hub, which every version of transformers reads.
    folder = out / "tokenizer"
    folder.mkdir()
    write_json(folder / "vocab.json", vocabulary)
    write_json(folder / "tokenizer_config.json", {"model_max_length": length})
    (folder / "merges.txt").write_text("#version: 0.2\n")
    text: dict[str, Any] = {
        "vocab_size": len(words),
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "max_position_embeddings": length,
        "bos_token_id": len(words) - 2,
        "eos_token_id": len(words) - 1,
        "pad_token_id": len(words) - 1,
    }
    CLIPTextModel(CLIPTextConfig(**(text | config))).save_pretrained(out / "text_encoder")


@torch.no_grad()
def embed_prompts(base: Path, prompts: list[str]) -> torch.Tensor:
    tokenizer = CLIPTokenizer.from_pretrained(base / "tokenizer")
    encoder = CLIPTextModel.from_pretrained(base / "text_encoder", dtype=torch.float32)
    tokens = tokenizer(prompts, padding="max_length", truncation=True, return_tensors="pt")
    return encoder(tokens.input_ids).last_hidden_state

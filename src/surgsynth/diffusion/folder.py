"""Trained models on disk: a diffusers pipeline, and a few files of our own beside it."""

from pathlib import Path
from typing import Any

from surgsynth.config.load import from_storage
from surgsynth.config.sections import ControlKind, Section, Size
from surgsynth.errors import BadFile
from surgsynth.files import read_json, write_json

FORMAT = 1
INFO, PROMPTS, PALETTES, CONTROLNET = "surgsynth.json", "prompts.npy", "palettes.npy", "controlnet"


class ModelInfo(Section):
    format: int = FORMAT
    base: str
    size: Size
    # One prompt, or one for each training video. `prompts.npy` embeds "" and then these.
    prompts: list[str]
    guidance: tuple[float, float] | None = None
    max_strength: float = 1
    trained_control: ControlKind | None = None

    def write(self, folder: Path) -> None:
        write_json(folder / INFO, self.model_dump())

    @classmethod
    def read(cls, folder: Path) -> "ModelInfo":
        if not (folder / INFO).is_file():
            fix = "use results/<study>/models/*/student, or the painter beside it"
            raise BadFile(folder, f"is not a trained model; {fix}")
        return from_storage(cls, read_json(folder / INFO), folder / INFO)


def save_network(network: Any, folder: Path) -> None:
    import torch

    # The config would otherwise record the path that the network was loaded from.
    network.register_to_config(_name_or_path="")
    network.to("cpu", memory_format=torch.contiguous_format).save_pretrained(folder)


def write_pipeline_index(folder: Path, pipeline: str, scheduler: str) -> None:
    index = {
        "_class_name": pipeline,
        "unet": ["diffusers", "UNet2DConditionModel"],
        "vae": ["diffusers", "AutoencoderKL"],
        "scheduler": ["diffusers", scheduler],
        "text_encoder": ["transformers", "CLIPTextModel"],
        "tokenizer": ["transformers", "CLIPTokenizer"],
        # The safety checker blacks out surgical images.
        "safety_checker": [None, None],
        "feature_extractor": [None, None],
        "requires_safety_checker": False,
    }
    write_json(folder / "model_index.json", index)

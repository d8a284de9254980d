"""Where pretrained weights come from. A copy on disk is used without asking the network."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from surgsynth.config.study import SD15_TILE
from surgsynth.errors import UserError

# Tiny networks that are built on the spot, for tests. Each one's place is its seed.
RANDOM_VITS = ("random-dinov2", "random-dinov2-critic")
WEIGHTS = "diffusion_pytorch_model.safetensors"


@dataclass(frozen=True)
class Pretrained:
    """A folder, or a model on huggingface.co, with the files that are needed from it."""

    name: str
    files: tuple[str, ...]

    def local(self) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        if (folder := Path(self.name).expanduser()).is_dir():
            return folder
        with suppress(ValueError):  # Not the form of a hub name.
            cached = [try_to_load_from_cache(self.name, file) for file in self.files]
            if all(isinstance(path, str) for path in cached):
                return Path(str(cached[0]).removesuffix(self.files[0]))
        return None

    @property
    def address(self) -> str:
        return f"https://huggingface.co/{self.name}"

    def fetch(self) -> Path:
        from huggingface_hub import hf_hub_download

        if folder := self.local():
            return folder
        try:
            paths = [hf_hub_download(self.name, file) for file in self.files]
        except Exception as error:
            raise UserError(unavailable(self.name, self.address, error)) from None
        return Path(paths[0].removesuffix(self.files[0]))


@dataclass(frozen=True)
class Download:
    """A weights file that its library keeps in torch's cache."""

    name: str
    address: str

    @property
    def path(self) -> Path:
        cache = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"))
        home = Path(os.environ.get("TORCH_HOME", cache / "torch")).expanduser()
        return home / "hub" / "checkpoints" / self.address.rpartition("/")[2]

    def local(self) -> Path | None:
        return self.path if self.path.is_file() else None

    def fetch(self) -> Path:
        if not self.local():
            from torch.hub import download_url_to_file

            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                download_url_to_file(self.address, str(self.path))
            except OSError as error:
                raise UserError(unavailable(self.name, self.address, error)) from None
        return self.path


def unavailable(name: str, address: str, error: Exception) -> str:
    return (
        f"{name} is not on disk and cannot be downloaded from {address} ({type(error).__name__}). "
        "Run `surgsynth fetch-models` on a machine with internet, or name a folder that holds it."
    )


def diffusers_model(name: str) -> Pretrained:
    # The tile ControlNet's repository has no safetensors file.
    weights = "diffusion_pytorch_model.bin" if name == SD15_TILE else WEIGHTS
    return Pretrained(name, ("config.json", weights))


def base_pipeline(name: str) -> Pretrained:
    parts = [f"{part}/{file}" for part in ("unet", "vae") for file in ("config.json", WEIGHTS)]
    text = ["text_encoder/config.json", "text_encoder/model.safetensors"]
    words = ["vocab.json", "merges.txt", "tokenizer_config.json", "special_tokens_map.json"]
    tokenizer = [f"tokenizer/{file}" for file in words]
    return Pretrained(name, ("scheduler/scheduler_config.json", *parts, *text, *tokenizer))


def transformers_model(name: str) -> Pretrained:
    return Pretrained(name, ("config.json", "model.safetensors"))


def timm_encoder(name: str) -> Pretrained:
    return Pretrained(f"timm/{name}", ("model.safetensors",))


SD_VAE = diffusers_model("stabilityai/sd-vae-ft-mse")
# This repository has no safetensors file.
CLIP = Pretrained("openai/clip-vit-large-patch14-336", ("config.json", "pytorch_model.bin"))
INCEPTION = Download(
    "clean-fid's Inception-v3",
    "https://nvlabs-fi-cdn.nvidia.com/stylegan2-ada-pytorch/pretrained/metrics/"
    "inception-2015-12-05.pt",
)
VGG = Download("LPIPS's VGG-16", "https://download.pytorch.org/models/vgg16-397923af.pth")

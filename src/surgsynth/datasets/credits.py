"""Whose terms a data set inherits. Sources go by title: a path may name a patient."""

from pathlib import Path

from surgsynth.config.sources import Domain, Source
from surgsynth.config.study import SD15, SD15_CONTROLNETS, SD15_TILE
from surgsynth.data.layout import load_layout

APACHE_MODELS = (
    "facebook/dinov2-small",
    "facebook/dinov2-base",
    "facebook/sam2.1-hiera-tiny",
    "resnet18.a1_in1k",
)
MODEL_LICENCES = {
    SD15: f"{SD15} (CreativeML OpenRAIL-M)",
    "small": "stabilityai/sd-vae-ft-mse (MIT)",
    "tiny": "random weights",
    **{name: f"{name} (Apache 2.0)" for name in APACHE_MODELS},
} | {name: f"{name} (OpenRAIL)" for name in (*SD15_CONTROLNETS.values(), SD15_TILE)}


def source_credit(source: Source, default_layout: str) -> str:
    layout = load_layout(source.layout or default_layout)
    return f"{layout.title} (licence: {source.licence or layout.licence})"


def frame_credits(domain: Domain) -> list[str]:
    credits = [source_credit(source, "frames") for source in domain.frames]
    return list(dict.fromkeys(credits)) or ["surgsynth's rendered phantom"]


def model_credit(name: str) -> str:
    return MODEL_LICENCES.get(name, f"{model_title(name)} (see its own licence)")


def model_title(name: str) -> str:
    """A folder goes by its last part, so that no machine's path reaches a shared file."""
    return name if name in MODEL_LICENCES else Path(name).name

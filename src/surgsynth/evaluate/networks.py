"""Networks that describe an image by a vector. A metric is named after the one it used."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from surgsynth import hub
from surgsynth.device import Compute
from surgsynth.segment.backbone import load_vit
from surgsynth.segment.pixels import normalise

# Takes square RGB pictures, of any sizes, and gives one row of features for each.
Extractor = Callable[[list[np.ndarray]], Tensor]
CLIP_COLORS = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


def resized(images: list[np.ndarray], side: int, compute: Compute) -> Tensor:
    each = (compute.pixels(image[None].copy()) for image in images)
    return torch.cat([F.interpolate(x, side, mode="bicubic", antialias=True) for x in each]).clamp(
        0, 1
    )


def load_extractor(name: str, compute: Compute) -> Extractor:
    if name == "inception":
        return inception(hub.INCEPTION.fetch(), compute)
    if name == "clip":
        return clip(hub.CLIP.fetch(), compute)
    model = compute.trainable(load_vit(name)).eval()

    def extract(images: list[np.ndarray]) -> Tensor:
        with compute.autocast():
            return model(normalise(resized(images, 224, compute))).last_hidden_state[:, 0]

    return extract


def inception(weights: Path, compute: Compute) -> Extractor:
    from cleanfid.inception_torchscript import InceptionV3W
    from cleanfid.resize import build_resizer

    model = InceptionV3W(str(weights.parent), download=False).to(compute.device).eval()
    clean_resize = build_resizer("clean")

    def extract(images: list[np.ndarray]) -> Tensor:
        levels = torch.from_numpy(np.stack([clean_resize(image) for image in images]))
        return model(compute.send(levels).permute(0, 3, 1, 2).contiguous())

    return extract


def clip(folder: Path, compute: Compute) -> Extractor:
    from transformers import CLIPVisionModelWithProjection

    model = CLIPVisionModelWithProjection.from_pretrained(folder).to(compute.device).eval()
    side = model.config.image_size
    return lambda images: model(normalise(resized(images, side, compute), CLIP_COLORS)).image_embeds


def load_lpips(compute: Compute) -> Callable[[list[np.ndarray], list[np.ndarray]], Tensor]:
    from lpips import LPIPS

    hub.VGG.fetch()
    model = LPIPS(net="vgg", verbose=False).to(compute.device).eval()

    def distance(first: list[np.ndarray], second: list[np.ndarray]) -> Tensor:
        pair = (resized(images, 256, compute) for images in (first, second))
        return model(*pair, normalize=True).flatten()

    return distance

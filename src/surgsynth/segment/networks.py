"""The networks that are trained whole: the downstream table's, and the fast segmenter."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from surgsynth import hub
from surgsynth.device import choose_compute
from surgsynth.runtime import Runtime
from surgsynth.segment.info import WEIGHTS, SegmenterInfo
from surgsynth.segment.pixels import normalise
from surgsynth.training.weights import save_weights

STRIDE = 32


class FastNetwork(nn.Module):
    """An encoder's last four levels, summed from coarse to fine. The logits are at half size."""

    WIDTHS = (96, 64, 48, 32)

    def __init__(self, encoder: str, classes: int, **weights: Any) -> None:
        super().__init__()
        self.encoder = timm.create_model(
            encoder, features_only=True, out_indices=(-4, -3, -2, -1), **weights
        )
        levels = self.encoder.feature_info.channels()[::-1]
        self.entries = nn.ModuleList(map(nn.Conv2d, levels, self.WIDTHS, [1] * 4))
        self.mixers = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU())
            for width, after in zip(self.WIDTHS, (*self.WIDTHS[1:], self.WIDTHS[-1]), strict=True)
        )
        self.exit = nn.Conv2d(self.WIDTHS[-1], 4 * classes, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        merged = None
        levels = self.encoder(pixels)[::-1]
        for level, entry, mixer in zip(levels, self.entries, self.mixers, strict=True):
            features = entry(level)
            if merged is not None:
                features = features + F.interpolate(merged, features.shape[2:], mode="bilinear")
            merged = mixer(features)
        return F.pixel_shuffle(self.exit(merged), 2)


def build_network(info: SegmenterInfo, pretrained: bool, start: Path | None = None) -> nn.Module:
    classes, weights = len(info.classes), {}
    if pretrained and not start:
        file = hub.timm_encoder(info.encoder).fetch() / WEIGHTS
        weights = {"pretrained_cfg_overlay": {"file": str(file)}}
    if info.architecture == "fast":
        model: nn.Module = FastNetwork(info.encoder, classes, pretrained=bool(weights), **weights)
    else:
        from segmentation_models_pytorch import create_model

        options: dict[str, Any] = {"encoder_weights": bool(weights) or None, **weights}
        model = create_model(info.architecture, f"tu-{info.encoder}", classes=classes, **options)
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d) and layer.dilation[0] > 1 and layer.bias is None:
            layer.forward = partial(_skipping_padding, layer)  # type: ignore[method-assign]
    if start:
        model.load_state_dict(load_file(start / WEIGHTS))
    return model


def _skipping_padding(layer: nn.Conv2d, features: Tensor) -> Tensor:
    """DeepLab's widest filters reach past a small map, and then only their centres count."""
    if layer.dilation[0] < max(features.shape[2:]) or layer.weight.shape[1:] != (1, 3, 3):
        return nn.Conv2d.forward(layer, features)
    return features * layer.weight[None, :, 0, 1:2, 1:2].to(features.dtype)


def logits_of(model: nn.Module, pixels: Tensor) -> Tensor:
    if isinstance(model, FastNetwork):
        return model(normalise(pixels)).float()
    height, width = pixels.shape[2:]
    padded = F.pad(normalise(pixels), (0, -width % STRIDE, 0, -height % STRIDE))
    return model(padded)[..., :height, :width].float()


def save_model(model: nn.Module, info: SegmenterInfo, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    save_weights(model, out / WEIGHTS)
    info.write(out)


def torch_network(folder: Path, runtime: Runtime) -> Callable[[np.ndarray], np.ndarray]:
    compute = choose_compute(runtime)
    model = compute.trainable(build_network(SegmenterInfo.read(folder), False, folder)).eval()

    @torch.no_grad()
    def probabilities(images: np.ndarray) -> np.ndarray:
        with compute.autocast():
            return logits_of(model, compute.pixels(images)).softmax(1).cpu().numpy()

    return probabilities

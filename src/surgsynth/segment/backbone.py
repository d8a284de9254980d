"""A frozen vision transformer's patch tokens, which the labeller reads in place of pixels."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from surgsynth import hub
from surgsynth.data.images import resize, shape_of
from surgsynth.device import Compute
from surgsynth.errors import BadFile
from surgsynth.segment.pixels import normalise

DEPTHS = (0.5, 0.75, 1)


def load_vit(name: str) -> Any:
    from transformers import AutoModel, Dinov2Config, Dinov2Model

    if name not in hub.RANDOM_VITS:
        return AutoModel.from_pretrained(hub.transformers_model(name).fetch())
    with torch.random.fork_rng([]):
        torch.manual_seed(hub.RANDOM_VITS.index(name))
        return Dinov2Model(Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2))


class Backbone:
    def __init__(self, name: str, compute: Compute) -> None:
        self.model, self.compute = compute.frozen(load_vit(name)), compute
        config = self.model.config
        if not hasattr(config, "patch_size") or not hasattr(config, "num_hidden_layers"):
            raise BadFile(name, "is not a vision transformer; mend labeller.backbone")
        self.blocks = [max(1, round(depth * config.num_hidden_layers)) for depth in DEPTHS]
        # Plain ViTs must be told that an image may have any size.
        self.options = {"interpolate_pos_encoding": True} if config.model_type == "vit" else {}

    @torch.no_grad()
    def __call__(self, images: np.ndarray) -> Tensor:
        """Shaped (n, rows, columns, channels). The grid spans the whole image."""
        patch = self.model.config.patch_size
        columns, rows = (max(1, round(side / patch)) for side in shape_of(images[0]))
        fitted = np.stack([resize(image, (columns * patch, rows * patch)) for image in images])
        pixels = normalise(self.compute.pixels(fitted)).to(self.compute.dtype)
        states = self.model(pixels, output_hidden_states=True, **self.options).hidden_states
        # The class token and any registers come first.
        chosen = (states[block][:, -rows * columns :] for block in self.blocks)
        tokens = torch.cat([F.layer_norm(one, one.shape[2:]) for one in chosen], 2)
        return tokens.unflatten(1, (rows, columns)).bfloat16()

"""The critic calls each patch of a picture by its class, or calls it fake.

So to fool it, a gallbladder has to look like a real gallbladder, and not only like tissue.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from surgsynth.errors import BadFile
from surgsynth.paint.looks import STYLE
from surgsynth.segment.backbone import load_vit
from surgsynth.segment.pixels import normalise

# As shares of the backbone's blocks. The later half knows of objects, which a painter cannot add.
DEPTHS = (1 / 12, 1 / 4, 1 / 2)
HIDDEN = 128


class Eyes(nn.Module):
    """The first half of a frozen vision transformer."""

    def __init__(self, name: str) -> None:
        super().__init__()
        model = load_vit(name)
        if model.config.model_type not in ("dinov2", "dinov2_with_registers"):
            raise BadFile(name, "is not a DINOv2 network; mend painter.critic")
        self.taps = [max(1, round(depth * len(model.encoder.layer))) for depth in DEPTHS]
        self.embeddings, self.blocks = model.embeddings, model.encoder.layer[: self.taps[-1]]
        self.patch, self.width = model.config.patch_size, model.config.hidden_size

    def forward(self, pixels: Tensor) -> list[Tensor]:
        grid = [max(1, round(side / self.patch)) for side in pixels.shape[2:]]
        fitted = [side * self.patch for side in grid]
        if fitted != list(pixels.shape[2:]):
            pixels = F.interpolate(pixels, fitted, mode="bilinear")
        states = [self.embeddings(normalise(pixels))]
        for block in self.blocks:
            states.append(block(states[-1]))
        # The class token and any registers come first.
        patches = (states[tap][:, -grid[0] * grid[1] :].unflatten(1, grid) for tap in self.taps)
        return [F.layer_norm(one, (self.width,)).permute(0, 3, 1, 2).float() for one in patches]


def _layer(*shape: int, **options: Any) -> nn.Module:
    return spectral_norm(nn.Conv2d(*shape, **options))  # type: ignore[arg-type]


class Head(nn.Module):
    """It is told the look, so that the fakes of each look must match that kind of frame."""

    def __init__(self, reader: nn.Module, classes: int) -> None:
        super().__init__()
        self.reader, self.style = reader, nn.Linear(STYLE, HIDDEN)
        self.exit = _layer(HIDDEN, classes + 1, 1)

    def forward(self, view: Tensor, style: Tensor) -> Tensor:
        hidden = self.reader(view) + self.style(style)[..., None, None]
        return self.exit(F.leaky_relu(hidden, 0.2)).float().log_softmax(1)


class Critic(nn.Module):
    """A head on each of the eyes' views, and one on pixels for what the eyes pass over."""

    moments: Tensor

    def __init__(self, examples: list[Tensor], classes: int) -> None:
        """`examples` are the eyes' views of real frames, by which all views are standardised."""
        super().__init__()
        moments = [torch.stack(torch.std_mean(view, (0, 2, 3))) for view in examples]
        self.register_buffer("moments", torch.stack(moments))
        halving = {"stride": 2, "padding": 1}
        on_pixels = nn.Sequential(
            *(_layer(3, 24, 4, **halving), nn.LeakyReLU(0.2)),
            *(_layer(24, 48, 4, **halving), nn.LeakyReLU(0.2)),
            _layer(48, HIDDEN, 4, **halving),
        )
        readers = [*(_layer(view.shape[1], HIDDEN, 1) for view in examples), on_pixels]
        self.heads = nn.ModuleList(Head(reader, classes) for reader in readers)

    def forward(self, views: list[Tensor], pixels: Tensor, style: Tensor) -> list[Tensor]:
        """Log-probabilities for each patch. The last is that of `fake`."""
        pairs = zip(views, self.moments[..., None, None], strict=True)
        inputs = [(view - mean) / (spread + 1e-3) for view, (spread, mean) in pairs]
        inputs.append((pixels - 0.4) * 8)
        return [head(one, style) for head, one in zip(self.heads, inputs, strict=True)]


def miscalling(calls: list[Tensor], masks: Tensor, weights: Tensor) -> Tensor:
    """How far the calls are from the masks' classes, each counted by its weight.

    `weights` has one entry more than there are classes, for pixels that may be any real class.
    """
    wanted = (F.one_hot(masks.long(), len(weights)) * weights).permute(0, 3, 1, 2)
    total = weights.new_zeros(())
    for call in calls:
        real = torch.cat([call[:, :-1], call[:, :-1].logsumexp(1, keepdim=True)], 1)
        total = total - (F.interpolate(wanted, call.shape[2:], mode="area") * real).sum(1).mean()
    return total / len(calls)


def not_calling_fake(calls: list[Tensor]) -> Tensor:
    return -torch.stack([call[:, -1].mean() for call in calls]).mean()

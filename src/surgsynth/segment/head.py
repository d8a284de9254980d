"""The labeller's trained part: from patch tokens to classes, on a grid four times as fine."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WIDTH, FINER, DILATIONS = 128, 4, (2, 4)
CHANNEL_DROPOUT, TOKEN_DROPOUT = 0.5, 0.3
REAL, SYNTHETIC = 0, 1


class Head(nn.Module):
    moments: Tensor

    def __init__(self, moments: Tensor, classes: int) -> None:
        """`moments` has the tokens' mean and spread in real frames, and then in synthetic ones."""
        super().__init__()
        self.register_buffer("moments", moments)
        self.entry = nn.Linear(moments.shape[-1], WIDTH)
        self.near = nn.Conv2d(WIDTH, WIDTH, 3, padding=1)
        self.far = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 3, 1, gap, gap) for gap in DILATIONS)
        self.exit = nn.Conv2d(WIDTH, classes * FINER**2, 1)

    def forward(self, tokens: Tensor, origin: Tensor | None = None) -> Tensor:
        """Standardising each origin by itself takes out most of what tells scenes from frames."""
        mean, spread = self.moments[[REAL] if origin is None else origin, :, None, None].unbind(1)
        scale = F.dropout(1 / spread, CHANNEL_DROPOUT, self.training)
        standard = (tokens - mean.to(tokens.dtype)).mul_(scale.to(tokens.dtype))
        if not torch.is_autocast_enabled(tokens.device.type):
            standard = standard.float()
        features = self.entry(standard)
        if self.training:  # A patch that is hidden has to be told from its surroundings.
            features = features * (torch.rand_like(features[..., :1]) > TOKEN_DROPOUT)
        features = F.gelu(self.near(F.gelu(features).permute(0, 3, 1, 2)))
        for layer in self.far:
            features = features + F.gelu(layer(features))
        return F.pixel_shuffle(self.exit(features), FINER).float()

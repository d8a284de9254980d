"""Layers whose weights are laid out for oneDNN once, not at every call."""

import torch
from diffusers.models.activations import GEGLU
from torch import Tensor, nn

TYPICAL_ROWS = 512


class PackedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None = None, gelu: bool = False) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), TYPICAL_ROWS)
        self.offset = bias
        self.after: tuple[str, list, str] = ("gelu", [], "none") if gelu else ("none", [], "")

    def forward(self, rows: Tensor) -> Tensor:
        rows = rows.bfloat16()
        return torch.ops.mkldnn._linear_pointwise(rows, self.packed, self.offset, *self.after)


class PackedGeglu(nn.Module):
    """Two products with the activation fused, in place of one whose halves are strided."""

    def __init__(self, layer: GEGLU) -> None:
        super().__init__()
        value, gate = zip(layer.proj.weight.chunk(2), layer.proj.bias.chunk(2), strict=True)
        self.value, self.gate = PackedLinear(*value), PackedLinear(*gate, gelu=True)

    def forward(self, rows: Tensor) -> Tensor:
        return self.value(rows).mul_(self.gate(rows))

"""Attention in blocks that fit a CPU's cache, on bfloat16 products, which torch's does not use."""

import math

import numpy as np
import torch
from diffusers.models.attention_processor import Attention, AttnProcessor2_0
from numba import prange
from torch import Tensor

from surgsynth.fast_layers.kernels import bits, kernel, narrow, widen

SCORES_AT_ONCE = 2**20
FEWEST_TOKENS = 1024


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """One head, shaped (tokens, width)."""
    # Softmax ignores what all keys share, and smaller scores lose less to rounding.
    centred = (keys - keys.mean(0)).T.contiguous()
    scale, values = np.float32(math.log2(math.e) / keys.shape[1] ** 0.5), values.contiguous()
    parts = []
    for block in queries.contiguous().split(max(1, SCORES_AT_ONCE // len(keys))):
        scores, sums = block @ centred, torch.empty(len(block), 1)
        _exponentiate(bits(scores), scale, sums.numpy())
        parts.append((scores @ values).div_(sums))
    return torch.cat(parts)


@kernel(parallel=True)
def _exponentiate(scores: np.ndarray, scale: np.float32, sums: np.ndarray) -> None:
    """Each score becomes 2 ** (scale * (score - the row's largest))."""
    for row in prange(len(scores)):
        # Non-negative floats order as their bits do, and a centred row has one.
        top = np.int16(0)
        for n in range(scores.shape[1]):
            top = max(top, np.int16(scores[row, n]))
        largest, total = widen(np.uint16(top)), np.float32(0)
        for n in range(scores.shape[1]):
            power = max((widen(scores[row, n]) - largest) * scale, np.float32(-100))
            whole = np.floor(power)
            x = power - whole
            # 2 ** x to 1e-4, since numba's exp does not use vector instructions.
            tail = np.float32(0.695556) + x * (np.float32(0.226173) + x * np.float32(0.078145))
            step = np.uint32(np.int32(whole + np.float32(127)) << 23).view(np.float32)
            weight = step + step * x * tail
            scores[row, n] = narrow(weight)
            total += weight
        sums[row, 0] = total


class BlockedAttention(AttnProcessor2_0):
    """For self-attention over many tokens. The rest is left to diffusers."""

    def __call__(
        self,
        attn: Attention,
        hidden_states: Tensor,
        encoder_hidden_states: Tensor | None = None,
        attention_mask: Tensor | None = None,
        temb: Tensor | None = None,
    ) -> Tensor:
        given, spatial = hidden_states, hidden_states.ndim == 4
        tokens = given.flatten(2).mT if spatial else given
        if encoder_hidden_states is not None or tokens.shape[1] < FEWEST_TOKENS:
            return super().__call__(attn, given, encoder_hidden_states, attention_mask, temb)
        if attn.group_norm is not None:
            tokens = attn.group_norm(given).flatten(2).mT
        inputs = [layer(tokens) for layer in (attn.to_q, attn.to_k, attn.to_v)]
        mixed = torch.empty_like(inputs[0])
        for *image, out in zip(*inputs, mixed, strict=True):
            for *head, part in zip(*(x.chunk(attn.heads, 1) for x in (*image, out)), strict=True):
                part.copy_(attend(*head))
        result = attn.to_out[0](mixed)
        result = result.mT.reshape(given.shape) if spatial else result
        return (result + given if attn.residual_connection else result) / attn.rescale_output_factor

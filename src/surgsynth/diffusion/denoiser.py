"""A UNet under any number of ControlNets."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from diffusers import ControlNetModel, UNet2DConditionModel
from torch import Tensor, nn

# `denoise`, with its UNet given.
Denoiser = Callable[..., Tensor]


class Steering(NamedTuple):
    network: ControlNetModel
    condition: Tensor
    scale: float = 1


class FrozenControl:
    """A ControlNet whose view of the control image is computed once, not at every step."""

    def __init__(self, network: ControlNetModel) -> None:
        self.network, self.embedding = network, network.controlnet_cond_embedding
        network.controlnet_cond_embedding = nn.Identity()

    def steer(self, image: Tensor, scale: float = 1) -> Steering:
        return Steering(self.network, self.embedding(image.to(self.network.dtype)), scale)


def control_residuals(
    steerings: Sequence[Steering], noisy: Tensor, t: Tensor, prompt: Tensor
) -> dict[str, Any]:
    """What the ControlNets add, as the UNet's keyword arguments."""
    if not steerings:
        return {}
    each = []
    for one in steerings:
        latent, text = _inputs(one.network, noisy, prompt)
        down, middle = one.network(latent, t, text, one.condition, one.scale, return_dict=False)
        each.append([*down, middle])
    *down, middle = (sum(rest, first) for first, *rest in zip(*each, strict=True))
    return {"down_block_additional_residuals": down, "mid_block_additional_residual": middle}


def predict(
    unet: UNet2DConditionModel, noisy: Tensor, t: Tensor, prompt: Tensor, **extra: Any
) -> Tensor:
    latent, text = _inputs(unet, noisy, prompt)
    return unet(latent, t, text, **extra).sample.float()


def denoise(
    unet: UNet2DConditionModel,
    noisy: Tensor,
    t: Tensor,
    prompt: Tensor,
    steerings: Sequence[Steering],
    embedded_guidance: Tensor | None = None,
) -> Tensor:
    residuals = control_residuals(steerings, noisy, t, prompt)
    guidance = (
        None if embedded_guidance is None else embedded_guidance.to(unet.conv_in.weight.dtype)
    )
    return predict(unet, noisy, t, prompt, timestep_cond=guidance, **residuals)


def _inputs(network: Any, noisy: Tensor, prompt: Tensor) -> tuple[Tensor, Tensor]:
    dtype = network.conv_in.weight.dtype
    return noisy.to(dtype, memory_format=torch.channels_last), prompt.to(dtype)

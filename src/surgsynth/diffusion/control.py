"""The control stage: a ControlNet for a base that has none, trained on unlabelled frames."""

from pathlib import Path

import numpy as np
from diffusers import ControlNetModel, UNet2DConditionModel
from torch import Tensor, nn

from surgsynth.config.sections import Control
from surgsynth.diffusion.denoiser import Steering, denoise
from surgsynth.diffusion.folder import save_network
from surgsynth.diffusion.trainable import Workshop
from surgsynth.runtime import Runtime
from surgsynth.training.task import Batch, Task


def new_controlnet(unet: UNet2DConditionModel) -> ControlNetModel:
    width = unet.config.block_out_channels[0]
    widths = tuple(max(8, width // share) for share in (8, 4, 2, 1))
    network = ControlNetModel.from_unet(unet, conditioning_embedding_out_channels=widths)
    # With torch's default weights the control fades 10,000-fold through these layers, and the
    # network ignores it for thousands of steps. The zeroed output convolutions stay zero.
    for layer in network.controlnet_cond_embedding.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight)
            layer.bias = nn.Parameter(layer.weight.new_zeros(layer.out_channels))
    first = network.controlnet_cond_embedding.conv_in
    first.weight.data *= 4
    first.bias.data = -0.4 * first.weight.data.sum((1, 2, 3))  # Centres the input's 0 to 1.
    return network


def train_control(
    teacher: Path,
    latents: Path,
    controls: Path,
    settings: Control,
    seed: int,
    out: Path,
    curves: Path,
    runtime: Runtime,
) -> None:
    shop = Workshop(teacher, latents, controls, settings, seed, runtime)
    unet = shop.load_unet()
    network = new_controlnet(unet)
    unet = shop.compute.frozen(unet)

    def steered(steering: Steering, noisy: Tensor, t: Tensor, prompt: Tensor) -> Tensor:
        return denoise(unet, noisy, t, prompt, [steering])

    def loss(batch: Batch) -> Tensor:
        steering = Steering(network, shop.compute.pixels(batch["picture"]))
        return shop.denoising_loss(steered(steering, *shop.noised(batch)), batch)

    objective = shop.objective("denoising", network, loss)

    def preview() -> np.ndarray:
        steering = Steering(objective.result, shop.preview.control(settings.kind))
        prompt = shop.data.prompts[1:2]
        return shop.preview.paint(lambda x, t: steered(steering, x, t, prompt), steps=8)

    shop.trainer.run(Task([objective], shop.noisy_example, preview), "control")
    if shop.trainer.is_main:
        save_network(objective.result, out)
        shop.trainer.write_curves(curves)

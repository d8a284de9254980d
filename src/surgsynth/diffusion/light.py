"""The autoencoder stage: a light autoencoder learns the VAE's latents for this one domain."""

import copy
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from diffusers import AutoencoderTiny
from diffusers.models.unets.unet_2d_blocks import AutoencoderTinyBlock
from torch import Tensor, nn

from surgsynth import hub
from surgsynth.config.sections import LightAutoencoder
from surgsynth.data.frames import evenly_spaced
from surgsynth.data.images import fit, pngs_in, read_rgb, shape_of
from surgsynth.data.store import FrameStore
from surgsynth.device import choose_compute
from surgsynth.diffusion.autoencoder import PATCH, Autoencoder, light_decode, light_encode
from surgsynth.diffusion.fidelity import judge
from surgsynth.diffusion.folder import FIDELITY, save_network
from surgsynth.diffusion.latents import LatentSet, crop_pair
from surgsynth.files import write_json
from surgsynth.progress import log, progress
from surgsynth.runtime import Runtime
from surgsynth.training.loop import Trainer
from surgsynth.training.task import Batch, Objective, Task

SCENES, SCENE_SHARE, JUDGED = 100, 0.15, 16
DETAIL_WEIGHT = 1.5


def new_light_autoencoder(start: Path | None = None) -> AutoencoderTiny:
    """TAESD without its full-size level. From `start`, the layers that both have are copied."""
    network = AutoencoderTiny(
        in_channels=3 * PATCH**2,
        out_channels=3 * PATCH**2,
        encoder_block_out_channels=(64,) * 3,
        decoder_block_out_channels=(64,) * 3,
        num_encoder_blocks=(1, 3, 3),
        num_decoder_blocks=(3, 3, 1),
    )
    for block in network.modules():
        if isinstance(block, AutoencoderTinyBlock):
            nn.init.kaiming_normal_(block.conv[0].weight)
            nn.init.kaiming_normal_(block.conv[2].weight)
            nn.init.zeros_(block.conv[4].weight)
    if start:
        taesd = AutoencoderTiny.from_pretrained(start)
        # Both halves are lined up from their latent end.
        pairs = [
            *zip(network.encoder.layers[:0:-1], taesd.encoder.layers[::-1], strict=False),
            *zip(network.decoder.layers[:-1], taesd.decoder.layers, strict=False),
        ]
        for ours, theirs in pairs:
            ours.load_state_dict(theirs.state_dict())
    return network


def picture_loss(painted: Tensor, true: Tensor) -> Tensor:
    """The second term asks for as much local detail, which the first alone would blur away."""

    def detail(image: Tensor) -> Tensor:
        fine = image[..., 1:-1, 1:-1] - F.avg_pool2d(image, 3, 1)
        return (F.avg_pool2d(fine.square(), 4) + 1e-5).sqrt()

    nearness = F.smooth_l1_loss(painted, true, beta=0.1)
    return nearness + DETAIL_WEIGHT * F.l1_loss(detail(painted), detail(true))


def train_light(
    base: Path,
    frames: Path,
    latents: Path,
    scenes: Path,
    settings: LightAutoencoder,
    seed: int,
    out: Path,
    curves: Path,
    runtime: Runtime,
) -> None:
    compute, store = choose_compute(runtime), FrameStore(frames / "train")
    trainer, full = Trainer(settings, seed, compute, runtime), Autoencoder.load(base, compute)
    start = hub.diffusers_model(settings.start).fetch() if settings.start else None
    network = compute.trainable(new_light_autoencoder(start))
    data, shape = LatentSet(latents, settings.crop, compute, store.image), shape_of(store.image(0))
    rendered = [fit(read_rgb(f), shape) for f in pngs_in(scenes / "images")[: SCENES + JUDGED]]
    judged = min(JUDGED, len(rendered) // 2)
    encoded = [
        (full.encode(image[None].copy())[0].cpu().numpy(), image)
        for image in progress(rendered[judged:], "encode scenes")
    ]

    def example(rng: np.random.Generator) -> dict[str, object]:
        if rng.random() < SCENE_SHARE:
            latent, image = crop_pair(*encoded[rng.integers(len(encoded))], data.side, rng)
            return {"latent": latent, "image": image}
        drawn = data.example(rng)
        return {"latent": drawn["latent"], "image": drawn["picture"]}

    def loss(batch: Batch) -> Tensor:
        pixels = 2 * compute.pixels(batch["image"]) - 1
        wanted = batch["latent"].contiguous(memory_format=torch.channels_last)
        # The encoder's errors drown in SDEdit's noise, so it gets half of the examples.
        some = -(-len(pixels) // 2)
        encoding = F.mse_loss(light_encode(network, pixels[:some]).float(), wanted[:some])
        return picture_loss(light_decode(network, wanted).float(), pixels) + encoding

    objective = Objective("fidelity", network, loss, settings.learning_rate, (0.9, 0.99), muon=True)
    trainer.run(Task([objective], example), "light autoencoder")
    trainer.write_curves(curves)
    validation = FrameStore(frames / "val")
    held_out = [validation.image(n) for n in evenly_spaced(len(validation), JUDGED)]
    light = Autoencoder(copy.deepcopy(network), compute)
    verdict = judge(light, full, {"frames": held_out, "scenes": rendered[:judged]})
    log.info("The light autoencoder: %s.", "; ".join(verdict["failures"]) or "passed its gate")
    save_network(network, out)
    write_json(out / FIDELITY, verdict)

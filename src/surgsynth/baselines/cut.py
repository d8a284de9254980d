"""CUT (Park et al. 2020), and ConStructS (Venkatesh et al. 2024), which adds MS-SSIM to it."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from surgsynth.baselines.gan import Contest, constant_then_linear, player, signed
from surgsynth.baselines.losses import brightness_change, fooling, telling_apart
from surgsynth.baselines.networks import (
    gaussian,
    initialised,
    patch_discriminator,
    resnet_generator,
)
from surgsynth.config.rivals import Cut
from surgsynth.training.task import Batch

TAPS = (0, 4, 8, 12, 16)
PATCHES, HEAD_WIDTH, TEMPERATURE = 256, 256, 0.07


def patch_nce(queries: Tensor, keys: Tensor) -> Tensor:
    """Unit vectors shaped (images, patches, width). A query should pick the key of its place."""
    with torch.autocast(queries.device.type, enabled=False):
        logits = queries.float() @ keys.detach().float().mT / TEMPERATURE
        return -logits.log_softmax(2).diagonal(dim1=1, dim2=2).mean()


def tapped(generator: nn.Sequential, image: Tensor, whole: bool) -> tuple[list[Tensor], Tensor]:
    """The encoder's taps. If `whole`, the pass goes on to the translation."""
    taps = []
    for number, layer in enumerate(generator if whole else generator[: TAPS[-1] + 1]):
        image = layer(image)
        if number in TAPS:
            taps.append(image)
    return taps, image


def contest(settings: Cut) -> Contest:
    xavier, width = partial(nn.init.xavier_normal_, gain=0.02), settings.width
    generator, critic = resnet_generator(width, blurs=True), patch_discriminator(width, blurs=True)
    initialised(nn.ModuleList([generator, critic]), xavier)
    heads = nn.ModuleList(
        nn.Sequential(nn.Linear(n, HEAD_WIDTH), nn.ReLU(), nn.Linear(HEAD_WIDTH, HEAD_WIDTH))
        for n in (3, 2 * width, 4 * width, 4 * width, 4 * width)
    )
    initialised(heads, gaussian)

    def critic_loss(batch: Batch) -> Tensor:
        # One pass serves both updates. Frames go through too, for the identity term.
        both = signed(torch.cat([batch["scene"], batch["frame"]]))
        taps, batch["painted"] = tapped(generator, both, whole=True)
        batch.update({f"tap{number}": tap.detach() for number, tap in enumerate(taps)})
        return telling_apart(critic, signed(batch["frame"]), batch["painted"].chunk(2)[0]) / 2

    def contrast(head: nn.Module, query: Tensor, key: Tensor) -> Tensor:
        places = torch.randperm(key[0, 0].numel())[:PATCHES].to(key.device)
        chosen = (head(tap.flatten(2).mT[:, places]).float() for tap in (query, key))
        return patch_nce(*(F.normalize(vectors, dim=2, eps=1e-7) for vectors in chosen))

    def generator_loss(batch: Batch) -> Tensor:
        fake = batch["painted"].chunk(2)[0]
        queries, _ = tapped(generator, batch["painted"], whole=False)
        terms = [contrast(heads[n], query, batch[f"tap{n}"]) for n, query in enumerate(queries)]
        loss = fooling(critic, fake) + torch.stack(terms).mean()
        if settings.structure_weight:
            loss += settings.structure_weight * brightness_change(signed(batch["scene"]), fake)
        return loss

    objectives = [
        player("discriminator", critic, critic_loss, settings),
        player("generator", nn.ModuleList([generator, heads]), generator_loss, settings),
    ]
    return Contest(objectives, generator, constant_then_linear(settings.steps))

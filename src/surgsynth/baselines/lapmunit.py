"""LapMUNIT (Pfeiffer et al. 2019): MUNIT in which only real frames have a style."""

import torch
from torch import Tensor, nn

from surgsynth.baselines.gan import Contest, player, signed
from surgsynth.baselines.losses import brightness_change, distance, fooling, telling_apart
from surgsynth.baselines.munit_networks import (
    Decoder,
    MultiScaleDiscriminator,
    SceneToFrame,
    content_encoder,
)
from surgsynth.baselines.networks import gaussian, initialised
from surgsynth.config.rivals import LapMunit
from surgsynth.training.task import Batch

RECONSTRUCTION, CYCLE, WEIGHT_DECAY = 10, 10, 1e-4


def contest(settings: LapMunit) -> Contest:
    width = settings.width
    to_real, frame_content = SceneToFrame(width), content_encoder(width)
    scene_content, style_of, paint_frame = to_real.content, to_real.style, to_real.decoder
    paint_scene = Decoder(width, styled=False)
    on_real, on_scene = MultiScaleDiscriminator(width), MultiScaleDiscriminator(width)
    generators = nn.ModuleList([to_real, frame_content, paint_scene])
    initialised(generators, nn.init.kaiming_normal_)
    critics = initialised(nn.ModuleList([on_real, on_scene]), gaussian)

    def noisy(image: Tensor) -> Tensor:
        """So that a translation cannot hide its source in faint patterns."""
        return image + settings.noise * torch.randn_like(image)

    def critic_loss(batch: Batch) -> Tensor:
        # One pass serves both updates.
        scene, frame = signed(batch["scene"]), signed(batch["frame"])
        of_scene, of_frame = scene_content(noisy(scene)), frame_content(noisy(frame))
        style = style_of(noisy(frame)).float()
        is_real = torch.rand_like(style[:, :1]) < settings.real_style_share
        given = torch.where(is_real, style.detach(), torch.randn_like(style))
        batch.update(of_scene=of_scene, of_frame=of_frame, style=style, given=given)
        batch.update(fake_frame=paint_frame(of_scene, given), fake_scene=paint_scene(of_frame))
        frames = telling_apart(on_real, frame, batch["fake_frame"])
        return frames + telling_apart(on_scene, scene, batch["fake_scene"])

    def generator_loss(batch: Batch) -> Tensor:
        scene, frame, style = signed(batch["scene"]), signed(batch["frame"]), batch["style"]
        of_scene, of_frame = batch["of_scene"], batch["of_frame"]
        fake_frame, fake_scene = batch["fake_frame"], batch["fake_scene"]
        scene_again, frame_again = (
            frame_content(noisy(fake_frame)),
            scene_content(noisy(fake_scene)),
        )
        there, back = settings.structure_weights
        terms = [
            fooling(on_real, fake_frame) + fooling(on_scene, fake_scene),
            RECONSTRUCTION * distance(paint_scene(of_scene), scene),
            RECONSTRUCTION * distance(paint_frame(of_frame, style), frame),
            CYCLE * distance(paint_scene(scene_again), scene),
            CYCLE * distance(paint_frame(frame_again, style), frame),
            distance(scene_again, of_scene) + distance(frame_again, of_frame),
            distance(style_of(noisy(fake_frame)), batch["given"]),
            there * brightness_change(scene, fake_frame),
            back * brightness_change(frame, fake_scene),
        ]
        return torch.stack(terms).sum()

    objectives = [
        player("discriminators", critics, critic_loss, settings, WEIGHT_DECAY),
        player("generators", generators, generator_loss, settings, WEIGHT_DECAY),
    ]
    # Published: halved every 100,000 of 500,000 steps.
    return Contest(objectives, to_real, lambda step: 0.5 ** (5 * step // settings.steps))

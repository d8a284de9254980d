"""CycleGAN (Zhu et al. 2017): two generators that have to undo each other."""

from torch import Tensor, nn

from surgsynth.baselines.gan import Contest, constant_then_linear, player, signed
from surgsynth.baselines.losses import distance, fooling, telling_apart
from surgsynth.baselines.networks import (
    History,
    gaussian,
    initialised,
    patch_discriminator,
    resnet_generator,
)
from surgsynth.config.rivals import Gan
from surgsynth.training.task import Batch

CYCLE, IDENTITY = 10, 5


def keeping_loss(
    there: nn.Module, back: nn.Module, source: Tensor, fake: Tensor, target: Tensor
) -> Tensor:
    """One direction's cycle and identity terms."""
    return CYCLE * distance(back(fake), source) + IDENTITY * distance(there(target), target)


def contest(settings: Gan) -> Contest:
    to_real, to_scene = (resnet_generator(settings.width, blurs=False) for _ in range(2))
    on_real, on_scene = (patch_discriminator(settings.width, blurs=False) for _ in range(2))
    real_history, scene_history = History(settings.crop), History(settings.crop)
    generators = initialised(nn.ModuleList([to_real, to_scene]), gaussian)
    critics = initialised(nn.ModuleList([on_real, on_scene, real_history, scene_history]), gaussian)

    def generator_loss(batch: Batch) -> Tensor:
        scene, frame = signed(batch["scene"]), signed(batch["frame"])
        fake_frame, fake_scene = to_real(scene), to_scene(frame)
        batch["fake_frame"], batch["fake_scene"] = fake_frame.detach(), fake_scene.detach()
        loss = fooling(on_real, fake_frame) + fooling(on_scene, fake_scene)
        loss += keeping_loss(to_real, to_scene, scene, fake_frame, frame)
        return loss + keeping_loss(to_scene, to_real, frame, fake_scene, scene)

    def critic_loss(batch: Batch) -> Tensor:
        frames = telling_apart(on_real, signed(batch["frame"]), real_history(batch["fake_frame"]))
        scenes = telling_apart(on_scene, signed(batch["scene"]), scene_history(batch["fake_scene"]))
        return (frames + scenes) / 2

    objectives = [
        player("generators", generators, generator_loss, settings),
        player("discriminators", critics, critic_loss, settings),
    ]
    return Contest(objectives, to_real, constant_then_linear(settings.steps))

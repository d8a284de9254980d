"""Trained GANs as translators. They are kept apart, so that a change here retrains nothing."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_model
from torch import Tensor, nn

from surgsynth.baselines.gan import WEIGHTS, signed
from surgsynth.baselines.munit_networks import STYLE, SceneToFrame
from surgsynth.baselines.networks import resnet_generator
from surgsynth.config.rivals import Gan, LapMunit
from surgsynth.data.images import pngs_in, read_rgb, resize, shape_of
from surgsynth.data.labelled import Scene
from surgsynth.device import as_levels, choose_compute
from surgsynth.runtime import Runtime
from surgsynth.seeding import rng_for
from surgsynth.translate.pixels import start_download, working_shape
from surgsynth.translate.runner import Pending, Prepared, Translator


class GanTranslator(Translator):
    def __init__(self, network: nn.Module, weights: Path, side: int, runtime: Runtime) -> None:
        load_model(network, weights / WEIGHTS)
        self.compute = choose_compute(runtime)
        self.network, self.side = self.compute.trainable(network).eval(), side
        self.batch_size = runtime.batch(16 if self.compute.device.type == "cuda" else 1)

    def resized(self, image: np.ndarray) -> np.ndarray:
        return resize(image, working_shape(shape_of(image), (self.side, self.side)))

    def prepare(self, scene: Scene) -> Prepared:
        return Prepared(scene, self.resized(scene.image))

    def conditions(self, names: list[str]) -> tuple[Tensor, ...]:
        """What the network takes beside the images."""
        return ()

    @torch.no_grad()
    def translate(self, batch: list[Prepared]) -> Pending:
        images = self.compute.send(torch.from_numpy(np.stack([one.image for one in batch])))
        with self.compute.autocast():
            painted = self.network(signed(images), *self.conditions([o.scene.key for o in batch]))
        return start_download([as_levels(painted)])


def resnet(weights: Path, settings: Gan, blurs: bool, runtime: Runtime) -> GanTranslator:
    return GanTranslator(resnet_generator(settings.width, blurs), weights, settings.side, runtime)


class StyledTranslator(GanTranslator):
    """Each scene draws its style from the real frames that are given, or else from noise."""

    def __init__(
        self,
        weights: Path,
        settings: LapMunit,
        seed: int,
        runtime: Runtime,
        style_frames: Path | None = None,
    ) -> None:
        network = SceneToFrame(settings.width)
        super().__init__(network, weights, settings.side, runtime)
        self.seed, self.looks, self.style_encoder = seed, settings.styles, network.style
        self.style_of = cache(self._encode_style)
        self.frames: Sequence[Path] = [settings.style_image] if settings.style_image else []
        if style_frames:
            self.frames = pngs_in(style_frames / "train" / "images")
        self.facts["styles"] = "of real frames" if self.frames else "random"

    def conditions(self, names: list[str]) -> tuple[Tensor, ...]:
        return (torch.cat([self._style(rng_for(self.seed, "style", name)) for name in names]),)

    def _style(self, rng: np.random.Generator) -> Tensor:
        if not self.frames:
            return self.compute.send(torch.tensor([rng.normal(size=STYLE).tolist()]))
        return self.style_of(self.frames[int(rng.integers(len(self.frames)))])

    def _encode_style(self, file: Path) -> Tensor:
        frame = torch.from_numpy(self.resized(read_rgb(file)))
        return self.style_encoder(signed(self.compute.send(frame[None])))

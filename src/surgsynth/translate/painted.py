"""A trained painter at work: as the method `painted`, and as the last pass of another method."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from surgsynth.config.paint import Painting
from surgsynth.data.images import resize, shape_of
from surgsynth.data.labelled import Scene
from surgsynth.device import as_levels, choose_compute
from surgsynth.paint.folder import LOOKS, WEIGHTS, PainterInfo
from surgsynth.paint.looks import in_look, look_of, style_of, surround_of
from surgsynth.paint.network import NOISES, Painter
from surgsynth.runtime import Runtime
from surgsynth.seeding import seed_for
from surgsynth.translate.blend import blend
from surgsynth.translate.pixels import start_download, working_shape
from surgsynth.translate.runner import Pending, Prepared, Translator


class PaintTranslator(Translator):
    def __init__(self, painter: Path, settings: Painting, seed: int, runtime: Runtime) -> None:
        self.info, self.seed, self.blends = PainterInfo.read(painter), seed, settings.blend
        self.looks, self.real_looks = settings.looks, np.load(painter / LOOKS)
        self.compute = choose_compute(runtime)
        network = Painter(self.info.width, self.info.levels)
        network.load_state_dict(load_file(painter / WEIGHTS))
        self.network = self.compute.trainable(network).eval()
        self.batch_size = runtime.batch(8 if self.compute.device.type == "cuda" else 1)

    def _prepared(self, scene: Scene, image: np.ndarray, look: np.ndarray) -> Prepared:
        image = resize(image, working_shape(shape_of(image), self.info.size))
        seed, shape = seed_for(self.seed, "grain", scene.key), (NOISES, len(image), image.shape[1])
        if scene.moment:
            noise = scene.moment.noise(seed, shape)
        else:
            noise = np.random.default_rng(seed).standard_normal(shape, np.float32)
        return Prepared(scene, image, {"noise": noise, "style": style_of(look)})

    def prepare(self, scene: Scene) -> Prepared:
        return self._prepared(scene, *self._recolored(scene))

    def _recolored(self, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
        look = self.real_looks[seed_for(self.seed, "look", scene.key) % len(self.real_looks)]
        own = look_of(scene.moment.opening if scene.moment else scene.image)
        return in_look(scene.image, look, own), look

    @torch.no_grad()
    def translate(self, batch: list[Prepared]) -> Pending:
        def gathered(key: str) -> Tensor:
            return self.compute.send(torch.from_numpy(np.stack([o.extras[key] for o in batch])))

        scenes = self.compute.pixels(np.stack([one.image for one in batch]))
        with self.compute.autocast():
            painted = self.network(scenes, gathered("noise"), gathered("style"))
        return start_download([as_levels(2 * painted - 1)])

    def finish(self, scene: Scene, image: np.ndarray) -> np.ndarray:
        if not self.blends:
            return image
        return blend(replace(scene, image=self._recolored(scene)[0]), image, self.seed)

    def repaint(self, scene: Scene, draft: np.ndarray) -> np.ndarray:
        """Another method's picture of the scene, in the colours that it has."""
        painted = self.translate([self._prepared(scene, draft, look_of(draft))])()[0][0]
        return np.where(
            surround_of(scene.image)[..., None], scene.image, resize(painted, shape_of(draft))
        )

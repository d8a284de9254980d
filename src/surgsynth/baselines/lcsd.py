"""LC-SD (Kaleta et al. 2023): real textures laid on by label, then SDEdit under control."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from diffusers import DPMSolverMultistepScheduler

from surgsynth import hub
from surgsynth.baselines.sdedit import TeacherTranslator
from surgsynth.config.rivals import LcSd
from surgsynth.data.images import IGNORE, as_bytes, pngs_in, read_rgb, resize, resize_mask, shape_of
from surgsynth.data.labelled import Scene
from surgsynth.data.lens import inside_lens
from surgsynth.diffusion.control_images import scene_control
from surgsynth.runtime import Runtime
from surgsynth.seeding import seed_for
from surgsynth.translate.runner import Prepared


def lay_textures(
    render: np.ndarray, mask: np.ndarray, textures: Mapping[int, np.ndarray]
) -> np.ndarray:
    inside = inside_lens(render)
    gamma = np.log(0.5) / np.log(np.clip(render[inside].mean() / 255, 0.05, 0.95))
    light = ((render / 255) ** gamma).astype(np.float32)
    pasted, covered = light.copy(), np.isin(mask, list(textures))
    for index, texture in textures.items():
        pasted[mask == index] = resize(texture, shape_of(render))[mask == index] / 255
    hard_light = np.where(light < 0.5, 2 * light * pasted, 1 - 2 * (1 - light) * (1 - pasted))
    # The blend gives the shading, and the texture keeps its own colour.
    mixed = cv2.cvtColor(pasted, cv2.COLOR_RGB2HSV)
    mixed[..., 2] = hard_light.max(2)
    image = as_bytes(np.where(covered[..., None], cv2.cvtColor(mixed, cv2.COLOR_HSV2RGB), light))
    return np.where((inside & (mask != IGNORE))[..., None], image, render)


class TexturedTranslator(TeacherTranslator):
    def __init__(
        self,
        teacher: Path,
        textures: Path,
        pretrained: Mapping[str, str],
        settings: LcSd,
        seed: int,
        runtime: Runtime,
        edge_controlnet: Path | None = None,
    ) -> None:
        super().__init__(teacher, seed, runtime)
        folder, total = teacher / "scheduler", settings.solver_steps
        scheduler = DPMSolverMultistepScheduler.from_pretrained(folder, use_karras_sigmas=True)
        self.schedule(scheduler, total, max(1, int(total * settings.strength)), settings.guidance)
        edges = edge_controlnet or hub.diffusers_model(pretrained["edges"]).fetch()
        self.add_control("edges", edges, settings.edge_scale)
        if "tile" in pretrained:
            self.add_control(
                "tile", hub.diffusers_model(pretrained["tile"]).fetch(), settings.tile_scale
            )
        self.facts["edges_only"] = "tile" not in pretrained
        organs = (organ for organ in textures.iterdir() if organ.is_dir())
        self.textures = {int(organ.name): list(map(read_rgb, pngs_in(organ))) for organ in organs}

    def prepare(self, scene: Scene) -> Prepared:
        seen, choice = self.view(scene), seed_for(self.seed, "texture", scene.key)
        chosen = {index: some[choice % len(some)] for index, some in self.textures.items()}
        image = lay_textures(seen.image, resize_mask(scene.mask, shape_of(seen.image)), chosen)
        extras = {"edges": scene_control("edges", scene, image), "tile": image}
        return replace(seen, image=image, extras=extras)

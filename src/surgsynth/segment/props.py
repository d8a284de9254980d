"""Things from the scenes, pasted onto frames: what the frames seldom show, with exact outlines."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from surgsynth.data.frames import evenly_spaced
from surgsynth.data.images import Shape, pngs_in
from surgsynth.files import read_json
from surgsynth.segment.augment import jitter_color, move
from surgsynth.segment.examples import LabelledImages
from surgsynth.segment.label_space import LabelSpace

MOST_SCENES, SMALLEST_SHARE, CHANCE = 1000, 0.01, 0.25


class Props:
    def __init__(self, scenes: Path, names: Sequence[str], space: LabelSpace, shape: Shape) -> None:
        files, values = pngs_in(scenes / "images"), read_json(scenes / "classes.json")
        files = [files[number] for number in evenly_spaced(len(files), MOST_SCENES)]
        self.scenes, self.space = LabelledImages(files, space.from_scenes, shape), space
        wanted = [int(space.from_scenes[values[name]]) for name in names if name in values]
        self.showing: dict[int, list[int]] = {}
        for number, mask in enumerate(map(self.scenes.mask, range(len(files)) if wanted else ())):
            for index in wanted:
                if np.mean(mask == index) > SMALLEST_SHARE:
                    self.showing.setdefault(index, []).append(number)

    def paste(
        self, example: dict[str, np.ndarray], rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        image, mask = example["image"], example["mask"]
        for index, numbers in sorted(self.showing.items(), reverse=True):
            if rng.random() < CHANCE:
                scene, labels = self.scenes[rng.choice(numbers)]
                scene, labels = move(jitter_color(scene, rng), labels, rng)
                weight = cv2.GaussianBlur((labels == index).astype(np.float32), (3, 3), 0)
                image = cv2.blendLinear(scene, image, weight, 1 - weight)
                mask = np.where(labels == index, np.uint8(self.space.counts_as[index]), mask)
        return {"image": image, "mask": mask}

"""What the painter learns from: crops of scenes, and of real frames with the labeller's masks."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

from surgsynth.data.images import Shape, opened, pngs_in, read_rgb, resize, resize_mask, shape_of
from surgsynth.paint.looks import in_look, look_of, style_of
from surgsynth.translate.pixels import working_shape

MOST_LOOKS = 2000
# Below this share of the real pixels, the critic cannot learn what a class looks like.
RAREST = 0.002


class Examples:
    def __init__(
        self,
        scenes: Path,
        scene_classes: dict[str, int],
        frames: Path,
        shape: Shape,
        crop: int,
        recolors: bool,
    ) -> None:
        self.scenes, self.frames = pngs_in(scenes / "images"), pngs_in(frames / "images")
        self.shape, self.crop, self.recolors = shape, min(crop, *shape), recolors
        self.classes = classes = len(scene_classes)
        looks, counts = [], np.zeros(256)
        for file in self.frames[:: -(-len(self.frames) // MOST_LOOKS)]:
            image, mask = self._read(file)
            looks.append(look_of(image))
            counts += np.bincount(mask.ravel(), minlength=256)
        self.looks, shares = np.array(looks), counts[:classes] / counts.sum()
        weights = np.maximum(shares, 0.03) ** -0.5
        self.weights = np.append(weights / (weights @ shares), 1).astype(np.float32)
        # The frames' masks number the scenes' classes without gaps. The next number is `any`.
        self.from_scenes = np.full(256, classes, np.uint8)
        for index, value in enumerate(sorted(scene_classes.values())):
            self.from_scenes[value] = index if shares[index] >= RAREST else classes

    def _read(self, file: Path) -> tuple[np.ndarray, np.ndarray]:
        image = read_rgb(file)
        shape = working_shape(shape_of(image), self.shape)
        with opened(file.parents[1] / "masks" / file.name) as mask:
            return resize(image, shape), resize_mask(np.asarray(mask), shape)

    def _cut(self, rng: Generator, *planes: np.ndarray) -> list[np.ndarray]:
        top, left = rng.integers(np.array(planes[0].shape[:2]) - self.crop + 1)
        return [plane[top : top + self.crop, left : left + self.crop].copy() for plane in planes]

    def draw(self, rng: Generator) -> dict[str, np.ndarray]:
        """A scene in a real frame's look, with that frame. The critic cannot go by colour."""
        frame, frame_mask = self._read(self.frames[int(rng.integers(len(self.frames)))])
        scene, scene_mask = self._read(self.scenes[int(rng.integers(len(self.scenes)))])
        look = look_of(frame)
        if self.recolors:
            scene = in_look(scene, look)
        styles = {"frame_style": style_of(look)}
        styles["scene_style"] = style_of(look if self.recolors else look_of(scene))
        flip = rng.choice([-1, 1])
        frame, frame_mask = self._cut(
            rng, frame[:, ::flip], frame_mask[:, ::flip].clip(max=self.classes)
        )
        scene, scene_mask = self._cut(
            rng, scene[:, ::flip], self.from_scenes[scene_mask[:, ::flip]]
        )
        return styles | {
            "frame": frame,
            "frame_mask": frame_mask,
            "scene": scene,
            "scene_mask": scene_mask,
        }

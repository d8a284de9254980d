"""Translating a clip so that it does not flicker."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import cv2
import numpy as np

from surgsynth.clips.noise import CarriedNoise
from surgsynth.data.flow import Flow
from surgsynth.data.images import resize, shape_of
from surgsynth.data.labelled import Scene
from surgsynth.data.lens import is_blank
from surgsynth.data.moment import Moment
from surgsynth.errors import UserError
from surgsynth.translate.runner import Translator

Translated = tuple[Scene, np.ndarray]


class Noises:
    """Each noise that a translator asks for, moved on to the frame that it is asked for."""

    def __init__(self) -> None:
        self.flows: dict[int, Flow] = {}
        self.carried: dict[object, tuple[CarriedNoise, int]] = {}

    def at(self, frame: int, seed: int, shape: tuple[int, int, int]) -> np.ndarray:
        noise, reached = self.carried.get((seed, shape)) or (CarriedNoise(seed, shape), frame)
        for number in range(reached, frame):
            noise.move(self.flows[number])
        self.carried[seed, shape] = noise, frame
        return noise.field()


def frame_by_frame(translator: Translator, scenes: Iterator[Scene]) -> Iterator[Translated]:
    while batch := list(islice(scenes, translator.batch_size)):
        images = translator.translate([translator.prepare(scene) for scene in batch])()[0]
        for scene, image in zip(batch, images, strict=True):
            if image.min() == image.max() and not is_blank(scene.image):
                raise UserError(f"{scene.name} came out blank or NaN. Look at the training curves.")
            yield scene, translator.finish(scene, resize(image, shape_of(scene.mask)))


def steadily(
    translator: Translator, clip: str, scenes: Iterator[Scene], carry: float
) -> Iterator[Translated]:
    """Colours, prompt and blend are drawn once, and the noise moves with the surfaces.

    Then `carry` of the change to each frame is the change to the frame before, moved likewise.
    """
    first, noises = next(scenes), Noises()

    def placed() -> Iterator[Scene]:
        for number, scene in enumerate(chain([first], scenes)):
            noises.flows[number] = flow_of(scene)
            noises.flows.pop(number - translator.batch_size - 1, None)
            yield replace(scene, moment=Moment(clip, first.image, partial(noises.at, number)))

    frames = frame_by_frame(translator, placed())
    return _carrying(frames, carry) if carry else frames


def _carrying(frames: Iterator[Translated], carry: float) -> Iterator[Translated]:
    before: tuple[np.ndarray, Flow] | None = None
    for scene, image in frames:
        change = image.astype(np.float32) - scene.image
        if before:
            back = before[1].reversed()
            share = cv2.erode(np.float32(carry) * ~back.hidden, np.ones((3, 3)))[..., None]
            change += share * (back.pull(before[0], cv2.INTER_LANCZOS4) - change)
        before = change, flow_of(scene)
        yield scene, (scene.image + change).round().clip(0, 255).astype(np.uint8)


def flow_of(scene: Scene) -> Flow:
    assert scene.flow is not None
    return scene.flow

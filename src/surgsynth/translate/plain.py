"""The methods with no network: scenes as they are, and scenes recoloured."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from surgsynth.color.bank import ColorBank
from surgsynth.data.labelled import Scene
from surgsynth.runtime import Runtime
from surgsynth.translate.runner import Pending, Prepared, run_translator, shard_of


@dataclass
class PlainTranslator:
    bank: ColorBank | None
    seed: int
    batch_size: int = 1

    def prepare(self, scene: Scene) -> Prepared:
        if self.bank is None:
            return Prepared(scene, scene.image)
        number = self.bank.choose(self.seed, scene.name)
        return Prepared(scene, self.bank.apply(scene.image, number))

    def translate(self, batch: list[Prepared]) -> Pending:
        return lambda: [np.stack([one.image for one in batch])]


def translate_plain(
    scenes: Path,
    span: tuple[int, int],
    seed: int,
    out: Path,
    runtime: Runtime,
    colors: Path | None = None,
) -> None:
    translator = PlainTranslator(ColorBank.load(colors) if colors else None, seed)
    run_translator(translator, *shard_of(scenes, span), [out], runtime.threads)

"""The methods with no network: scenes as they are, and scenes recoloured."""

from dataclasses import dataclass
from pathlib import Path

from surgsynth.color.bank import ColorBank
from surgsynth.data.labelled import Scene
from surgsynth.translate.runner import Prepared, Translator


@dataclass
class PlainTranslator(Translator):
    bank: ColorBank | None
    seed: int

    def prepare(self, scene: Scene) -> Prepared:
        if self.bank is None:
            return Prepared(scene, scene.image)
        number = self.bank.choose(self.seed, scene.key)
        return Prepared(scene, self.bank.apply(scene.image, number))


def translator(seed: int, colors: Path | None = None) -> PlainTranslator:
    return PlainTranslator(ColorBank.load(colors) if colors else None, seed)

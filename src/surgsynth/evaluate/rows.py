"""The downstream table's rows: how each segmenter is trained."""

from dataclasses import dataclass
from typing import Literal

Augmentation = Literal["none", "color", "spatial"]


@dataclass(frozen=True)
class Row:
    title: str
    augmentation: Augmentation = "spatial"
    # In multiples of `downstream.steps`.
    length: int = 1
    synthetic: str | None = None
    # How many of the examples are synthetic. The rest are real.
    synthetic_share: float = 0

    @property
    def uses_real(self) -> bool:
        return self.synthetic_share < 1


REAL_ROWS = {
    "real_plain": Row("Real, no augmentation", "none"),
    "real_color": Row("Real, colour", "color"),
    "real_spatial": Row("Real, colour and spatial"),
    "real_long": Row("Real, colour and spatial, equal steps", length=2),
}


def row_named(name: str) -> Row:
    if name in REAL_ROWS:
        return REAL_ROWS[name]
    method, _, use = name.partition("_")
    if use == "only":
        return Row(f"{method} only", synthetic=method, synthetic_share=1)
    share = {"then_real": 0, "then_mixed": 0.5}[use]
    return Row(f"{method}, {use.replace('_', ' ')}", synthetic=method, synthetic_share=share)


@dataclass(frozen=True)
class Run:
    model: str
    row: str
    # The number of labelled training videos, or `all`.
    budget: str
    seed: int

"""The tables' rows: what each segmenter is trained on."""

from dataclasses import dataclass
from typing import Literal

from surgsynth.config.methods import METHODS

Augmentation = Literal["none", "color", "spatial"]


@dataclass(frozen=True)
class Phase:
    synthetic: str | None = None
    # How many of the examples come from that method's set. The rest are real.
    synthetic_share: float = 0
    augmentation: Augmentation = "spatial"
    # In multiples of `downstream.steps`.
    length: int = 1

    @property
    def uses_real(self) -> bool:
        return self.synthetic_share < 1


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    phase: Phase = Phase()
    # The row whose model this one goes on training.
    start: "Row | None" = None
    # The real-only rows that its gain is measured against. The first trains for as long.
    rivals: tuple[str, ...] = ()


@dataclass(frozen=True)
class Run:
    model: str
    row: str
    # The number of labelled training patients, or `all`.
    budget: str
    seed: int


EQUAL_STEPS = Row("real_long", "Real, colour and spatial, equal steps", Phase(length=2))
REAL_ROWS = (
    Row("real_plain", "Real, no augmentation", Phase(augmentation="none")),
    Row("real_color", "Real, colour", Phase(augmentation="color")),
    Row("real_spatial", "Real, colour and spatial"),
    EQUAL_STEPS,
)
SECOND_PHASE_SHARES = {"real": 0, "mixed": 0.5}

LABELLER, FAST = "labeller", "segmenter"
WITHOUT_SCENES = Row("without_scenes", "Labeller, no synthetic data")
WITH_SCENES = Row("with_scenes", "Labeller", rivals=(WITHOUT_SCENES.name,))
TAUGHT = Row("taught", "Fast segmenter")


def synthetic_only(method: str) -> Row:
    return Row(f"{method}_only", f"{method} only", Phase(method, 1))


def synthetic_then(method: str, second: str) -> Row:
    share = SECOND_PHASE_SHARES[second]
    return Row(
        f"{method}_then_{second}",
        f"{method}, then {second}",
        Phase(method if share else None, share),
        synthetic_only(method),
        tuple(row.name for row in reversed(REAL_ROWS)),
    )


ROWS = {
    row.name: row
    for row in (
        *REAL_ROWS,
        WITHOUT_SCENES,
        WITH_SCENES,
        TAUGHT,
        *map(synthetic_only, METHODS),
        *(synthetic_then(method, second) for method in METHODS for second in SECOND_PHASE_SHARES),
    )
}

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
    # If this is given, the set counts as so many labelled patients, and that sets its share.
    worth: float = 0

    def share_beside(self, patients: int) -> float:
        return self.worth / (self.worth + patients) if self.worth else self.synthetic_share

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
    # The rows that its gain is measured against. The first trains for as long.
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
# Few real frames by themselves make a segmenter forget the set. Many are crowded out by it.
SECOND_PHASE_WORTH = {"real": 0, "mixed": 3}

UNTRANSLATED = "simulated_only"

LABELLER, FAST = "labeller", "segmenter"
WITHOUT_SCENES = Row("without_scenes", "Labeller, no synthetic data")
WITH_SCENES = Row("with_scenes", "Labeller", rivals=(WITHOUT_SCENES.name,))
TAUGHT = Row("taught", "Fast segmenter")


def synthetic_only(method: str) -> Row:
    rivals = () if method == "simulated" else (UNTRANSLATED,)
    return Row(f"{method}_only", f"{method} only", Phase(method, 1), rivals=rivals)


def synthetic_then(method: str, second: str) -> Row:
    worth = SECOND_PHASE_WORTH[second]
    return Row(
        f"{method}_then_{second}",
        f"{method}, then {second}",
        Phase(method if worth else None, worth=worth),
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
        *(synthetic_then(method, second) for method in METHODS for second in SECOND_PHASE_WORTH),
    )
}

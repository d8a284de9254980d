"""The painter's settings. The defaults fit two CPU cores, at about 224x128."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from surgsynth.config.sections import Section, Training
from surgsynth.files import read_json

# The most real frames that the critic learns from.
MOST_FRAMES = 10_000


class Schedule(Training):
    steps: PositiveInt = 1200
    batch_size: PositiveInt = 6
    learning_rate: PositiveFloat = 1e-3
    warmup_steps: int = Field(default=20, ge=0)


class PainterTraining(Schedule):
    width: PositiveInt = 32
    levels: Annotated[int, Field(ge=1, le=6)] = 3
    crop: Annotated[int, Field(ge=32)] = 112
    critic: str = "facebook/dinov2-small"
    hold: NonNegativeFloat = 3


class Painting(Section):
    looks: PositiveInt = 1
    blend: bool = False


class Painter(PainterTraining, Painting):
    pass


class Finisher(Schedule):
    """The painter goes on learning on drafts of `cd1`, to become its last pass."""

    steps: PositiveInt = 400
    scenes: PositiveInt = 200

    def after(self, painter: Painter) -> PainterTraining:
        return painter.part(PainterTraining).model_copy(update=dict(self.part(Schedule)))


def are_akin(critic: str, judge: str) -> bool:
    """Every size of a backbone shares the weaknesses that a generator learns to use."""
    if judge == "random-dinov2":
        return critic == judge
    config = Path(judge).expanduser() / "config.json"
    kind = read_json(config).get("model_type", "") if config.is_file() else judge
    return critic == judge or bool(re.search("dino.?v2", kind, re.IGNORECASE))

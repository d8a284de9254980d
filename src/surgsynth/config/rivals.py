"""The rival methods' settings, with the published values as defaults."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from surgsynth.config.sections import Guidance, Section, Strength, Training
from surgsynth.config.sources import Names, UserPath

GanSide = Annotated[int, Field(ge=64, le=4096, multiple_of=8)]
SolverSteps = Annotated[int, Field(ge=4, le=999)]


class Gan(Training):
    # 200 epochs of the full study's 10,000 scenes.
    steps: PositiveInt = 2_000_000
    batch_size: PositiveInt = 1
    learning_rate: PositiveFloat = 2e-4
    width: PositiveInt = 64
    side: GanSide = 256
    crop: GanSide = 256

    @model_validator(mode="after")
    def _crop_fits(self) -> "Gan":
        if self.crop > self.side:
            raise ValueError(f"crop is {self.crop}, and may be at most side, {self.side}")
        return self


class Cut(Gan):
    steps: PositiveInt = 4_000_000
    structure_weight: NonNegativeFloat = 0


class ConStructS(Cut):
    structure_weight: NonNegativeFloat = 5


class LapMunit(Gan):
    steps: PositiveInt = 500_000
    learning_rate: PositiveFloat = 1e-4
    structure_weights: tuple[NonNegativeFloat, NonNegativeFloat] = (5, 3)
    noise: NonNegativeFloat = 0.1
    real_style_share: float = Field(default=0.5, ge=0, le=1)
    # These three do not bear on training, and a path may name a patient. Translation watches them.
    styles: PositiveInt = Field(default=1, exclude=True)
    style_image: UserPath | None = Field(default=None, exclude=True)
    frame_styles: bool = Field(default=False, exclude=True)

    @model_validator(mode="after")
    def _one_source_of_styles(self) -> "LapMunit":
        if self.style_image and (self.styles > 1 or self.frame_styles):
            raise ValueError("style_image gives one style; remove it, or styles and frame_styles")
        return self


class Sdedit(Section):
    solver_steps: SolverSteps = 50
    guidance: Guidance = 7.5
    dpmpp_strength: float = Field(default=0.5, ge=0.05, le=1)


class CycleDiffusion(Section):
    solver_steps: SolverSteps = 100
    strength: Strength = 0.8
    eta: float = Field(default=0.1, gt=0, le=1)
    guidance: Guidance = 2
    source_guidance: Guidance = 1
    source_prompt: str = "a computer rendering of surgery"


class LcSd(Section):
    solver_steps: SolverSteps = 20
    strength: Strength = 0.5
    guidance: Guidance = 5
    edge_scale: NonNegativeFloat = 0.55
    tile_scale: NonNegativeFloat = 0.3
    tile: str | None = None
    variants: PositiveInt = 2
    keep_rendered: Names = ["tool", "background"]
    # A path may name a patient. Its files are watched.
    textures: UserPath | None = Field(default=None, exclude=True)

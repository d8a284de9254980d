"""Each stage's settings, with the full study's values as defaults."""

from typing import Annotated, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
)

from surgsynth.config.methods import known_method

Strength = Annotated[float, Field(ge=0.02, le=1)]
Guidance = Annotated[float, Field(ge=1)]
ControlKind = Literal["edges", "depth", "flat"]
Architecture = Literal["deeplabv3plus", "upernet", "segformer"]
MethodName = Annotated[str, AfterValidator(known_method)]
SecondPhase = Literal["real", "mixed"]
Budget = PositiveInt | Literal["all"]
Side = Annotated[int, Field(ge=32, le=4096, multiple_of=8)]
Size = tuple[Side, Side]
S = TypeVar("S", bound="Section")
# The best control comes first.
USUAL_SCALES: dict[ControlKind, float] = {"edges": 0.5, "depth": 0.65, "flat": 1}


class Section(BaseModel):
    """A field with `exclude=True` changes speed or memory only, and triggers no rerun."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    def part(self, kind: type[S]) -> S:
        """Only the settings that one stage reads, so that the others do not rerun it."""
        return kind(**{name: getattr(self, name) for name in kind.model_fields})


class Simulate(Section):
    scenes: PositiveInt = 10_000


class Training(Section):
    steps: PositiveInt
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat
    warmup_steps: int = Field(default=0, ge=0)
    cosine_decay: bool = False
    accumulate: PositiveInt = Field(default=1, exclude=True)


class DiffusionTraining(Training):
    crop: Side = 512
    max_strength: Strength = 1
    ema: float = Field(default=0, ge=0, lt=1)
    gradient_checkpointing: bool = Field(default=False, exclude=True)


class Finetune(DiffusionTraining):
    steps: PositiveInt = 10_000
    learning_rate: PositiveFloat = 1e-5
    lora_rank: PositiveInt | None = None
    prompt_dropout: float = Field(default=0.1, ge=0, lt=1)
    prompt_per_video: bool = False
    mirror: bool = True


class Control(DiffusionTraining):
    kind: Literal["edges", "flat"] = "flat"
    steps: PositiveInt = 3000
    learning_rate: PositiveFloat = 1e-3


class Distill(DiffusionTraining):
    steps: PositiveInt = 4000
    learning_rate: PositiveFloat = 1e-6
    lora_rank: PositiveInt | None = None
    ema: float = Field(default=0.95, ge=0, lt=1)
    guidance: tuple[Guidance, Guidance] = (4.5, 7.5)


class Recolor(Section):
    enabled: bool = True
    maps: PositiveInt = 32
    samples: int = Field(default=400, ge=16, le=2000)
    regularization: PositiveFloat = 1


class Sampling(Section):
    strength: Strength = 0.5
    guidance: Guidance | None = None
    control: dict[ControlKind, NonNegativeFloat] | None = None
    blend: bool = True


class Translate(Sampling):
    finish: bool | None = None
    batch_size: PositiveInt | None = Field(default=None, exclude=True)
    shard_size: PositiveInt = 1000
    max_scenes: dict[MethodName, PositiveInt] = {}


class Sweep(Section):
    """A list that is left out follows from the study's own settings."""

    strength: list[Strength] | None = Field(default=None, min_length=1)
    guidance: list[Guidance] | None = Field(default=None, min_length=1)
    control_scale: list[NonNegativeFloat] | None = Field(default=None, min_length=1)
    scenes: PositiveInt = 1000
    seeds: list[int] = Field(default=[0], min_length=1)


class Networks(Section):
    frechet: str = "inception"
    mmd: str = "clip"
    perceptual: str = "lpips"


class Evaluate(Section):
    split: Literal["val", "test"] = "val"
    cross_validate: bool | Literal["auto"] = "auto"
    networks: Networks = Networks()
    samples: int = Field(default=10_000, ge=4)
    draws: PositiveInt = 5
    batch_size: PositiveInt | None = Field(default=None, exclude=True)


class Segmenter(Training):
    steps: PositiveInt = 5000
    batch_size: int = Field(default=8, ge=2)
    learning_rate: PositiveFloat = 3e-4
    cosine_decay: bool = True
    # Tracked here, because batch norm sees only the part.
    accumulate: PositiveInt = 1
    encoder: str = "resnet50.a1_in1k"
    pretrained: bool = True


class Downstream(Segmenter):
    models: list[Architecture] = Field(
        default=["deeplabv3plus", "upernet", "segformer"], min_length=1
    )
    methods: list[MethodName] | None = None
    second_phases: list[SecondPhase] = Field(default=["real", "mixed"], min_length=1)
    short_rows: bool = True
    seeds: list[int] = Field(default=[0, 1, 2], min_length=1)
    labelled_videos: list[Budget] = Field(default=["all"], min_length=1)


class Report(Section):
    show_real_frames: bool = False

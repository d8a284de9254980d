"""How real frames are sampled, screened and held out."""

from pydantic import Field, PositiveFloat, PositiveInt

from surgsynth.config.sections import Section


class Screening(Section):
    out_of_body: bool = True
    overlays: bool = True


class Prepare(Section):
    frames_per_second: PositiveFloat = 1
    max_frames_per_video: PositiveInt | None = None
    max_frames: PositiveInt | None = None
    held_out_share: float = Field(default=0.2, gt=0, lt=1)
    screen: Screening = Screening()

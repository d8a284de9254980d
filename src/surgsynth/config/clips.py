"""The settings of the `clips` target."""

from pydantic import Field, PositiveFloat, PositiveInt

from surgsynth.config.sections import MethodName, Section

# The warp error is measured over so many frames.
GAPS = (1, 10)


class Filming(Section):
    count: PositiveInt = 20
    frames: int = Field(default=50, ge=2)
    frames_per_second: PositiveFloat = 10


class Clips(Filming):
    methods: list[MethodName] | None = Field(default=None, min_length=1)
    max_clips: dict[MethodName, PositiveInt] = {}
    # How much of each frame's change is that of the frame before, moved along the flow.
    carry: float = Field(default=0, ge=0, lt=1)
    # On how many clips each method is compared with translating frame by frame.
    compared: PositiveInt = 20

    def compared_of(self, method: str) -> int:
        return min(self.compared, self.max_clips.get(method, self.compared))

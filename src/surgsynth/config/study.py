"""A study: all its settings, checked against each other."""

from collections.abc import Iterable
from functools import cached_property
from itertools import product
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from surgsynth.config import rivals, sections
from surgsynth.config.clips import Clips
from surgsynth.config.methods import METHODS, Method
from surgsynth.config.paint import Finisher, Painter, Painting, are_akin
from surgsynth.config.prepare import Prepare
from surgsynth.config.sections import USUAL_SCALES, ControlKind, MethodName, Sampling, Section, Size
from surgsynth.config.segment import TINY_DEFAULTS, FastSegmenter, Labeller
from surgsynth.config.sources import Domain

Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
BUILT_IN_BASES = ("small", "tiny")
SD15 = "stable-diffusion-v1-5/stable-diffusion-v1-5"
SD15_CONTROLNETS: dict[ControlKind, str] = {
    "edges": "lllyasviel/control_v11p_sd15_softedge",
    "depth": "lllyasviel/control_v11f1p_sd15_depth",
}
SD15_TILE = "lllyasviel/control_v11f1e_sd15_tile"


class Cluster(Section):
    account: str | None = None
    cpu_partition: str = "cpu"
    gpu_partition: str = "gpu"
    checkpoint_minutes: PositiveFloat = 10
    longest_minutes: PositiveInt | None = None


class Request(Section):
    gpus: NonNegativeInt | None = None
    cpus: PositiveInt | None = None
    mem_mb: PositiveInt | None = None
    minutes: PositiveInt | None = None
    partition: str | None = None
    qos: str | None = None
    constraint: str | None = None
    gpu_model: Annotated[str, Field(pattern=r"^[\w.]+$")] | None = None
    gres: Annotated[str, Field(pattern=r"^\w+(:[\w.]+){0,2}$")] | None = None


class Study(Section):
    name: str = Field(pattern=r"^\w[^/\\{}]*$")
    seed: int = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "float16", "float32"] = "auto"
    compile: bool = False
    size: Size = (896, 512)
    base: str = SD15
    controlnets: dict[ControlKind, str] | None = None
    domains: dict[Name, Domain] = Field(min_length=1)
    methods: list[MethodName] = Field(
        default=["simulated", "recolored", "painted", "cd1", "cd2", "cd4"], min_length=1
    )
    prepare: Prepare = Prepare()
    simulate: sections.Simulate = sections.Simulate()
    finetune: sections.Finetune = sections.Finetune()
    control: sections.Control = sections.Control()
    distill: sections.Distill = sections.Distill()
    recolor: sections.Recolor = sections.Recolor()
    translate: sections.Translate = sections.Translate()
    painter: Painter = Painter()
    finisher: Finisher = Finisher()
    clips: Clips = Clips()
    sweep: sections.Sweep = sections.Sweep()
    sdedit: rivals.Sdedit = rivals.Sdedit()
    cyclediffusion: rivals.CycleDiffusion = rivals.CycleDiffusion()
    lcsd: rivals.LcSd = rivals.LcSd()
    cyclegan: rivals.Gan = rivals.Gan()
    cut: rivals.Cut = rivals.Cut()
    constructs: rivals.ConStructS = rivals.ConStructS()
    lapmunit: rivals.LapMunit = rivals.LapMunit()
    labeller: Labeller = Labeller()
    segmenter: FastSegmenter = FastSegmenter()
    evaluate: sections.Evaluate = sections.Evaluate()
    downstream: sections.Downstream = sections.Downstream()
    report: sections.Report = sections.Report()
    cluster: Cluster = Cluster()
    resources: dict[str, Request] = {}

    @model_validator(mode="before")
    @classmethod
    def _shorthands(cls, values: dict[str, Any]) -> dict[str, Any]:
        values = {key: value for key, value in values.items() if value is not None}
        if "frames" in values:
            values["domains"] = {"real": {"frames": values.pop("frames")}}
        if isinstance(domains := values.get("domains"), dict):
            values["domains"] = {name: one for name, one in domains.items() if one is not None}
        for section, defaults in TINY_DEFAULTS.items() if values.get("base") == "tiny" else ():
            if isinstance(given := values.get(section, {}), dict):
                values[section] = defaults | given
        return values

    @model_validator(mode="after")
    def _consistent(self) -> "Study":
        if "methods" not in self.model_fields_set and self.partial_judges:
            # DINOv2 cannot judge it, and it was not asked for by name.
            self.methods.remove("painted")
        if problems := list(self._contradictions()):
            raise ValueError("\n  - ".join(problems))
        return self

    def _contradictions(self) -> Iterable[str]:
        low, high = self.distill.guidance
        if low > high:
            yield f"distill.guidance: write the lower end first, as [{high}, {low}]"
        elif not low <= (self.translate.guidance or low) <= high:
            yield f"translate.guidance: keep it within distill.guidance, {low} to {high}"
        if self.translate.strength > self.distill.max_strength:
            yield f"translate.strength: at most distill.max_strength, {self.distill.max_strength}"
        if max(self.sweep.strength or [0]) > self.distill.max_strength:
            yield f"sweep.strength: at most distill.max_strength, {self.distill.max_strength}"
        if not all(low <= guidance <= high for guidance in self.sweep.guidance or ()):
            yield f"sweep.guidance: keep it within distill.guidance, {low} to {high}"
        steps = [METHODS[name].options["steps"] for name in self.distilled_methods]
        if self.translate.strength * 50 < max(steps, default=0):
            yield "translate.strength: too low for these methods; each step needs 0.02"
        for kind, scale in (self.translate.control or {}).items():
            if scale and kind not in self.control_kinds:
                yield f"translate.control.{kind}: this base has {', '.join(self.control_kinds)}"
        if "recolored" in self.methods and not self.recolor.enabled:
            yield "methods: `recolored` needs recolor.enabled; remove one of them"
        for method in set(self.downstream.methods or ()) - set(self.methods):
            yield f"downstream.methods: add {method} to `methods` too"
        for method in set(self.clips.methods or ()) - set(self.methods):
            yield f"clips.methods: add {method} to `methods` too"
        for name, section in (("downstream", self.downstream), ("segmenter", self.segmenter)):
            if section.batch_size // section.accumulate < 2:
                yield f"{name}.accumulate: batch norm needs two images at a time"
        if self.labeller.synthetic not in ("simulated", *self.methods):
            yield f"labeller.synthetic: add {self.labeller.synthetic} to `methods` too"
        for key in self.partial_judges if self.paints else ():
            yield (
                f"evaluate.networks.{key}: the painter is trained against DINOv2, which would "
                "flatter it; score with another network, such as google/vit-base-patch16-224"
            )
        if self.evaluate.cross_validate is True and self.evaluate.split == "test":
            yield "evaluate.cross_validate: folds replace the validation split; set `split: val`"

    @property
    def partial_judges(self) -> list[str]:
        """The quality table's networks that the painter learns to please."""
        return [key for key, name in self.evaluate.networks if are_akin(self.painter.critic, name)]

    @property
    def finishes(self) -> bool:
        """By default, not in the paper's plain method, and not before a partial judge."""
        if self.translate.finish is None:
            return self.translate.blend and not self.partial_judges
        return self.translate.finish

    @property
    def paints(self) -> bool:
        inputs = {name for method in self.methods for name in METHODS[method].inputs}
        return "painter" in inputs or ("finisher" in inputs and self.finishes)

    @property
    def clip_methods(self) -> list[str]:
        usual: list[str] = [method for method in ("painted", "cd1") if method in self.methods]
        return self.clips.methods or usual or self.methods[-1:]

    @property
    def painting(self) -> Painting:
        return self.painter.part(Painting)

    @property
    def pretrained_controlnets(self) -> dict[ControlKind, str]:
        if self.controlnets is not None:
            return self.controlnets
        return {} if self.base in BUILT_IN_BASES else SD15_CONTROLNETS

    @property
    def controlnets_in_use(self) -> dict[ControlKind, str]:
        available, scales = self.pretrained_controlnets, self.translate.control
        if scales is None:  # Edges do best, and depth is the second choice.
            kinds = [kind for kind in ("edges", "depth", "flat") if kind in available][:1]
            return {kind: name for kind, name in available.items() if kind in kinds}
        return {kind: name for kind, name in available.items() if scales.get(kind)}

    @property
    def control_kinds(self) -> list[ControlKind]:
        return list(self.pretrained_controlnets) or [self.control.kind]

    def controlnets_of(self, method: Method) -> dict[str, str]:
        """The pretrained ones that it runs under."""
        if "edge_controlnet" not in method.inputs:
            in_use = self.controlnets_in_use if "student" in method.inputs else {}
            return dict(in_use.items())
        is_sd15 = self.pretrained_controlnets == SD15_CONTROLNETS
        tile = self.lcsd.tile or (SD15_TILE if is_sd15 else None)
        both = {"edges": self.pretrained_controlnets.get("edges"), "tile": tile}
        return {kind: name for kind, name in both.items() if name}

    @property
    def distilled_methods(self) -> list[str]:
        return [name for name in self.methods if "student" in METHODS[name].inputs]

    @property
    def sampling(self) -> Sampling:
        return self.translate.part(Sampling)

    @property
    def paper_sampling(self) -> Sampling:
        return self.sampling.model_copy(update={"blend": False})

    @cached_property
    def sweep_cells(self) -> dict[str, Sampling]:
        """Each is `cd1` under a name of its own. The scale multiplies those of the controls."""
        own, (low, high) = self.sampling, self.distill.guidance
        kind = next(kind for kind in USUAL_SCALES if kind in self.control_kinds)
        control = own.control or {kind: USUAL_SCALES[kind] if self.pretrained_controlnets else 1}
        near = (round(own.strength * share, 2) for share in (0.6, 1, 1.4))
        strengths = [min(max(one, 0.02), self.distill.max_strength) for one in near]
        grid = product(
            self.sweep.strength or strengths,
            self.sweep.guidance or [low, (low + high) / 2, high],
            self.sweep.control_scale or [0.6, 1],
        )
        return {
            "sweep" + "x".join(f"{100 * value:.0f}" for value in cell): own.model_copy(
                update={
                    "strength": cell[0],
                    "guidance": cell[1],
                    "control": {kind: cell[2] * scale for kind, scale in control.items()},
                }
            )
            for cell in grid
        }

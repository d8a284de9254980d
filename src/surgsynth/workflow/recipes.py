"""What one method needs in one domain: its files, its arguments, its training and its credits."""

from dataclasses import dataclass
from typing import Any

from surgsynth.config.methods import METHODS, Method
from surgsynth.config.paint import PainterTraining
from surgsynth.config.rivals import LapMunit
from surgsynth.config.sections import Section
from surgsynth.datasets.credits import frame_credits, model_credit, model_title, source_credit
from surgsynth.workflow.domain import DomainPlan
from surgsynth.workflow.fingerprint import code_digest, file_stamp, model_digest
from surgsynth.workflow.paths import fill
from surgsynth.workflow.runs import Runs


@dataclass(frozen=True)
class Recipe:
    domain: DomainPlan
    name: str

    @property
    def method(self) -> Method:
        return METHODS["cd1" if self.name in self.domain.study.sweep_cells else self.name]

    @property
    def settings(self) -> Section | None:
        study, section = self.domain.study, self.method.section
        return study.sweep_cells.get(self.name) or (getattr(study, section) if section else None)

    @property
    def pretrained(self) -> dict[str, str]:
        return self.domain.study.controlnets_of(self.method)

    def files(self, shard: object = 0) -> dict[str, str]:
        """The method's inputs, less those that the study does without. Clips have no `shard`."""
        study, at = self.domain.study, self.domain.paths
        paths = {
            "student": at.student,
            "teacher": at.teacher,
            "painter": at.painter,
            "finisher": study.finishes and at.finisher,
            "weights": fill(at.gan, method=self.name),
            "colors": study.recolor.enabled and at.colors,
            "latents": shard is not None and fill(at.encoded, encoded="encoded", shard=shard),
            "scene_latents": shard is not None
            and fill(at.encoded, encoded="encoded_plain", shard=shard),
            "textures": at.textures,
            "style_frames": study.lapmunit.frame_styles and at.frames,
            "edge_controlnet": "edges" not in self.pretrained
            and fill(at.controlnet, other_kind=self._edges),
        }
        return {name: path for name in self.method.inputs if (path := paths[name])}

    @property
    def _edges(self) -> str:
        return "" if self.domain.study.control.kind == "edges" else "_edges"

    @property
    def trainings(self) -> list[str]:
        """As named under `curves/`."""
        own_control = [] if self.domain.study.pretrained_controlnets else ["control"]
        behind = {
            "student": ["finetune", *own_control, "distill"],
            "teacher": ["finetune"],
            "painter": ["painter"],
            "finisher": ["painter", "finisher"],
            "weights": [self.name],
            "edge_controlnet": [f"control{self._edges}"],
        }
        return [training for name in self.files() for training in behind.get(name, [])]

    @property
    def options(self) -> dict[str, Any]:
        given = {"settings": self.settings, "pretrained": self.pretrained}
        return {"seed": self.domain.study.seed, **given, **self.method.options}

    @property
    def watched(self) -> list[object]:
        watched: list[object] = [code_digest(self.method.builder.partition(":")[0])]
        if isinstance(settings := self.settings, LapMunit):
            watched += [settings.styles, settings.style_image and file_stamp(settings.style_image)]
        return [*watched, *map(model_digest, self.pretrained.values())]

    @property
    def record(self) -> dict[str, Any]:
        """How the data set was made, for those who are given it."""
        study, files = self.domain.study, self.files()
        record: dict[str, Any] = {"method": self.name, "seed": study.seed}
        if "colors" in files:
            record["recolor"] = study.recolor
        if "textures" in files and not study.lcsd.textures:
            record["labelled_patients"] = Runs(study).smallest_budget or "all"
        if "finetune" in self.trainings:
            record |= {"base": model_credit(study.base), "size": self.domain.shape}
        other_names = {
            "control_edges": study.control.model_copy(update={"kind": "edges"}),
            "painter": study.painter.part(PainterTraining).model_copy(
                update={"critic": model_title(study.painter.critic)}
            ),
        }
        for name in self.trainings:
            record[name] = other_names.get(name) or getattr(study, name)
        if self.settings:
            record["translate" if "student" in files else str(self.method.section)] = self.settings
        return record

    @property
    def credits(self) -> list[str]:
        domain, study = self.domain.settings, self.domain.study
        scenes = source_credit(domain.scenes, "paired") if domain.scenes else "surgsynth"
        credits = [f"Scenes: {scenes}"]
        if self.files():
            credits += [f"Frames: {credit}" for credit in frame_credits(domain)]
        if "textures" in self.files() and study.lcsd.textures:
            credits.append("Textures: a folder of the study's own")
        elif "textures" in self.files() and domain.labelled:
            credits.append(f"Textures: {source_credit(domain.labelled, 'paired')}")
        if "finetune" in self.trainings:
            credits += [
                f"Model: {model_credit(n)}" for n in (study.base, *self.pretrained.values())
            ]
        if "painter" in self.trainings:
            names = filter(
                None, (study.painter.critic, study.labeller.backbone, study.labeller.snap)
            )
            credits += [f"Model: {model_credit(name)}" for name in dict.fromkeys(names)]
        return credits

    @property
    def clip_credits(self) -> list[str]:
        own = self.domain.settings.clips
        scenes = source_credit(own, "paired") if own else "surgsynth"
        return [f"Scenes: {scenes}", *self.credits[1:]]


def labeller_credits(domain: DomainPlan, *models: str | None) -> list[str]:
    settings, study = domain.settings, domain.study
    credits = Recipe(domain, study.labeller.synthetic).credits
    credits += [f"Frames: {credit}" for credit in frame_credits(settings)]
    if settings.labelled:
        credits.append(f"Masks: {source_credit(settings.labelled, 'paired')}")
    names = filter(None, (study.labeller.backbone, study.labeller.snap, *models))
    return list(dict.fromkeys([*credits, *(f"Model: {model_credit(name)}" for name in names)]))

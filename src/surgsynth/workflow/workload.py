"""How much of each kind of job a study holds, so that a trial's times can be scaled up."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from surgsynth.config.methods import METHODS
from surgsynth.config.paint import MOST_FRAMES
from surgsynth.config.rows import FAST, LABELLER, ROWS, Run
from surgsynth.data.check import expected_frames
from surgsynth.data.frames import by_video, capped
from surgsynth.workflow.plan import Plan


class Load(NamedTuple):
    jobs: int
    # Steps or images, in all of those jobs.
    amount: float
    unit: str = "images"


def kind_of(rule: str, wildcards: dict[str, str]) -> str:
    """What sets one job's pace apart from another's of the same rule."""
    return next((wildcards[key] for key in ("method", "model", "images") if key in wildcards), "")


@dataclass
class Workload:
    plan: Plan
    domain: str

    def __post_init__(self) -> None:
        self.study, self.own = self.plan.study, self.plan.domains[self.domain]

    def of(self, rule: str, kind: str) -> Load | None:
        """For one fold. None for a rule whose work does not grow with the study."""
        study, own, stage = self.study, self.own, rule.partition("_")[0]
        if rule == "downstream_train":
            lengths = [ROWS[run.row].phase.length for run in self._runs(kind)]
            return Load(len(lengths), sum(lengths) * study.downstream.steps, "steps")
        if rule in ("label_train", "segmenter_train"):
            is_fast, labeller = stage == FAST, study.labeller
            steps = study.segmenter.steps if is_fast else labeller.steps * (1 + labeller.rounds)
            count = len(self._runs(FAST if is_fast else LABELLER))
            return Load(count, count * steps, "steps")
        if rule.endswith("_train"):
            return Load(1, getattr(study, kind or stage).steps, "steps")
        if rule in ("translate_plain", "translate_shard", "translate_collect"):
            jobs = 1 if rule == "translate_collect" else own.shard_count(kind)
            return Load(jobs, own.scene_count(kind))
        if rule == "translate_encode":
            users = [
                name for name in study.methods if {"student", "teacher"} & {*METHODS[name].inputs}
            ]
            most = max(users, key=own.scene_count)
            return Load(own.shard_count(most), own.scene_count(most))
        if rule in ("evaluate_features", "evaluate_lpips", "evaluate_consistency"):
            count = self.frames if kind in ("real", "reference") else own.scene_count(kind)
            return Load(1, min(count, study.evaluate.samples))
        each = {
            **dict.fromkeys(["prepare_frames", "label_frames", "label_apply"], self.frames),
            "painter_frames": min(self.frames, MOST_FRAMES),
            **dict.fromkeys(["finetune_latents", "control_images"], self.frames),
            **dict.fromkeys(["prepare_labelled", "label_labelled"], sum(self.labelled)),
            **dict.fromkeys(["evaluate_segmenter", "evaluate_labeller"], self.labelled[1]),
            **dict.fromkeys(["simulate_scenes", "simulate_import"], own.scene_count()),
            "label_scenes": study.labeller.scenes,
            "label_tokens": self._encoded(kind),
        }.get(rule)
        model = {"label_apply": FAST, "evaluate_labeller": LABELLER, "evaluate_segmenter": kind}
        jobs = len(self._runs(model[rule])) if rule in model else 1
        return None if each is None else Load(jobs, jobs * each)

    @cached_property
    def frames(self) -> int:
        if phantom := self.own.settings.phantom:
            return phantom.videos * phantom.frames_per_video
        train = self.own.division.train
        settings = capped(self.study.prepare, train)
        return sum(expected_frames(video, settings) for video in by_video(train))

    @cached_property
    def labelled(self) -> tuple[float, float]:
        """The frames that are not scored on, and those that are."""
        if self.own.rendered:
            return self.frames * (1 - self.own.share), self.frames * self.own.share
        items = self.own.own_labelled.items if self.own.own_labelled else []
        scored = sum(item.split == self.study.evaluate.split for item in items)
        return len(items) - scored, scored

    def _encoded(self, kind: str) -> float:
        most = self.study.labeller.frames
        real = {
            "frames": min(self.frames, most),
            "labelled": min(self.labelled[0], most) + self.labelled[1],
        }
        return real.get(kind, self.study.labeller.scenes)

    def _runs(self, model: str) -> list[Run]:
        runs = self.plan.runs
        planned = runs.scored if self.own.labelled else [*map(runs.delivered, (LABELLER, FAST))]
        return [run for run in planned if run.model == model]

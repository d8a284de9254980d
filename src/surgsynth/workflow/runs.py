"""Which segmenters a study trains, and from what."""

from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

from surgsynth.config import rows
from surgsynth.config.rows import FAST, LABELLER, Row, Run
from surgsynth.config.study import Study
from surgsynth.workflow.domain import DomainPlan
from surgsynth.workflow.paths import fill

# The labeller that teaches the painter, in a study whose own labeller learns from a translated set.
FIRST_ROUND = "first_round"


def patients_in(budget: str) -> int | None:
    return None if budget == "all" else int(budget)


class Runs:
    def __init__(self, study: Study) -> None:
        self.study, settings = study, study.downstream
        self.methods = list(
            settings.methods or [m for m in study.methods if m != "recolored"] or study.methods
        )
        swept = map(rows.synthetic_only, study.sweep_cells)
        self.rows: dict[str, Row] = rows.ROWS | {row.name: row for row in swept}
        self.labeller_seeds = study.labeller.seeds or settings.seeds
        self.labeller_set = "synthetic" if study.labeller.synthetic == "simulated" else "translated"

    @property
    def smallest_budget(self) -> int | None:
        """The patients whose masks a method may read: no more than any segmenter is allowed."""
        return min((b for b in self.study.downstream.labelled_videos if b != "all"), default=None)

    @property
    def headline_row(self) -> str:
        ours = (m for start in ("painted", "cd") for m in self.methods if m.startswith(start))
        method = next(ours, self.methods[0])
        return rows.synthetic_then(method, self.study.downstream.second_phases[-1]).name

    @cached_property
    def downstream(self) -> list[Run]:
        """The first label budget gets every real-only row; the others the one with equal steps."""
        settings = self.study.downstream
        chosen = [(rows.synthetic_only(method), "0") for method in self.methods]
        for number, budget in enumerate(map(str, settings.labelled_videos)):
            is_full = settings.short_rows and not number
            chosen += [(row, budget) for row in (rows.REAL_ROWS if is_full else [rows.EQUAL_STEPS])]
            pairs = product(self.methods, settings.second_phases)
            chosen += [(rows.synthetic_then(*pair), budget) for pair in pairs]
        every = product(settings.models, chosen, settings.seeds)
        return list(dict.fromkeys(Run(m, row.name, b, seed) for m, (row, b), seed in every))

    @cached_property
    def labelling(self) -> list[Run]:
        budgets = self.study.labeller.labelled_videos
        if budgets is None:
            budgets = [0, *self.study.downstream.labelled_videos]
        chosen = [(LABELLER, rows.WITH_SCENES, budget) for budget in budgets]
        chosen += [(LABELLER, rows.WITHOUT_SCENES, budget) for budget in budgets if budget]
        chosen += [(FAST, rows.TAUGHT, budget) for budget in self.study.segmenter.labelled_videos]
        every = product(chosen, self.labeller_seeds)
        runs = [Run(model, row.name, str(budget), seed) for (model, row, budget), seed in every]
        labeller = self.delivered(LABELLER)
        its_peer = replace(labeller, row=rows.WITHOUT_SCENES.name)
        return list(dict.fromkeys([*runs, labeller, its_peer, self.delivered(FAST)]))

    @property
    def scored(self) -> list[Run]:
        return self.labelling + self.downstream

    @property
    def sweep(self) -> list[Run]:
        model, cells = self.study.downstream.models[0], self.study.sweep_cells
        pairs = product(map(rows.synthetic_only, cells), self.study.sweep.seeds)
        return [Run(model, row.name, "0", seed) for row, seed in pairs]

    @property
    def judge(self) -> Run:
        """The segmenter that reads the synthetic images: the best that real frames can give."""
        settings = self.study.downstream
        return Run(settings.models[0], rows.EQUAL_STEPS.name, "all", settings.seeds[0])

    def delivered(self, model: str) -> Run:
        """The run behind a model under `models/`. It has all the labels, which may be none."""
        row = rows.WITH_SCENES if model == LABELLER else rows.TAUGHT
        return Run(model, row.name, "all", self.labeller_seeds[0])

    def split_of(self, row: str) -> str:
        """A sweep chooses settings, so it never sees the test split."""
        return self.study.evaluate.split if row in rows.ROWS else "val"

    def downstream_inputs(self, domain: DomainPlan, wildcards: Any) -> dict[str, str]:
        row, inputs = self.rows[wildcards.row], {"labelled": domain.paths.labelled}
        if row.start:
            first = Run(wildcards.model, row.start.name, "0", wildcards.seed)
            inputs["start"] = fill(domain.paths.run, **vars(first))
        if row.phase.synthetic:
            inputs["manifest"] = fill(domain.paths.manifest, method=row.phase.synthetic)
        return inputs

    def labeller_inputs(self, domain: DomainPlan, wildcards: Any) -> dict[str, Any]:
        """With no budget, the labelled frames are no input at all."""
        inputs = self.real_masks(domain, wildcards.budget)
        own = "synthetic" if wildcards.row == FIRST_ROUND else self.labeller_set
        sets = ["frames", own, *inputs]
        inputs["synthetic"] = domain.labeller_images(own)
        return inputs | {"tokens": [fill(domain.paths.tokens, images=name) for name in sets]}

    def real_masks(self, domain: DomainPlan, budget: str) -> dict[str, str]:
        return {"labelled": domain.labeller_labelled} if domain.labelled and budget != "0" else {}

    def teaching_manifest(self, domain: DomainPlan, wildcards: Any) -> str:
        run = self.delivered(FAST)
        is_delivered = (wildcards.budget, wildcards.seed) == (run.budget, str(run.seed))
        folder = domain.paths.model_labelled if is_delivered else domain.paths.teaching_frames
        return fill(f"{folder}/manifest.csv", budget=wildcards.budget, seed=wildcards.seed)

    def painters_labeller(self, domain: DomainPlan) -> Run:
        """It has seen no real mask, and nothing that a painter made."""
        run = self.delivered(LABELLER)
        if self.labeller_set == "translated":
            return replace(run, row=FIRST_ROUND, budget="0")
        return replace(run, budget="0") if domain.labelled else run

    def delivery_inputs(self, domain: DomainPlan, model: str) -> dict[str, str]:
        run = vars(self.delivered(model))
        scores = {"scores": fill(domain.paths.scores, **run)} if domain.labelled else {}
        return {"trained": fill(domain.paths.run, **run), **scores}

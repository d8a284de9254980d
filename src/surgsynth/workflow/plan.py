"""A study as the rules see it: its domains, folds and files."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

from surgsynth.config.methods import METHODS
from surgsynth.config.rows import Run
from surgsynth.config.sections import Control
from surgsynth.config.study import Study
from surgsynth.report.names import CAPTIONS
from surgsynth.workflow.domain import DomainPlan
from surgsynth.workflow.fingerprint import digest
from surgsynth.workflow.folds import further_folds
from surgsynth.workflow.paths import Paths, fill
from surgsynth.workflow.recipes import Recipe
from surgsynth.workflow.runs import Runs


class Plan:
    def __init__(self, study: Study) -> None:
        self.study, self.paths, self.runs = study, Paths(study.name), Runs(study)
        self.domains = {name: DomainPlan(study, name) for name in study.domains}
        self.labelled_domains = [name for name, one in self.domains.items() if one.labelled]

    @cached_property
    def folds(self) -> dict[str, list[DomainPlan]]:
        """Each domain, followed by its further folds if it is cross-validated."""
        return {name: [one, *further_folds(one)] for name, one in self.domains.items()}

    @cached_property
    def domains_and_folds(self) -> dict[str, DomainPlan]:
        return {fold.name: fold for folds in self.folds.values() for fold in folds}

    def __getitem__(self, wildcards: Any) -> DomainPlan:
        return self.domains_and_folds[wildcards.domain]

    def recipe(self, wildcards: Any) -> Recipe:
        return Recipe(self[wildcards], wildcards.method)

    def trainings(self, domain: str) -> dict[str, list[str]]:
        return {name: Recipe(self.domains[domain], name).trainings for name in self.study.methods}

    def curves(self, domain: str) -> list[str]:
        names = dict.fromkeys(name for own in self.trainings(domain).values() for name in own)
        return [fill(self.paths.curves, domain=domain, method=name) for name in names]

    def control_settings(self, wildcards: Any) -> Control:
        kind = wildcards.other_kind.removeprefix("_") or self.study.control.kind
        return self.study.control.model_copy(update={"kind": kind})

    def method_pattern(self, needs_gpu: bool) -> str:
        names = [name for name, method in METHODS.items() if method.needs_gpu == needs_gpu]
        return "|".join([*names, *(self.study.sweep_cells if needs_gpu else ())])

    def domain_pattern(self, source: str, is_given: bool) -> str:
        domains = self.domains_and_folds.items()
        names = [name for name, one in domains if bool(getattr(one.settings, source)) == is_given]
        return "|".join(map(re.escape, names)) or "(?!)"

    def score_files(self, domain: str, runs: list[Run]) -> list[str]:
        """Run by run, and fold by fold within each."""
        folds = self.folds[domain] if self.domains[domain].labelled else []
        return [fill(fold.paths.scores, **vars(run)) for run in runs for fold in folds]

    def figures(self) -> list[str]:
        shows_real = self.study.report.show_real_frames
        return [
            one.paths.predictions if name == "predictions" else fill(one.paths.figure, name=name)
            for domain, one in self.domains.items()
            for name in CAPTIONS
            if name != "predictions" or shows_real
            if name != "label_budget" or one.labelled
            if name != "training_curves" or self.curves(domain)
            if name != "control_ablation" or self.study.distilled_methods
        ]

    @cached_property
    def feature_keys(self) -> list[tuple[str, str]]:
        networks = dict.fromkeys(self.study.evaluate.networks.model_dump().values())
        keys = [
            (name, net) for name in ("reference", *self.study.methods, "real") for net in networks
        ]
        return [key for key in dict.fromkeys(keys) if key != ("reference", "lpips")]

    @cached_property
    def network_tags(self) -> dict[str, str]:
        """File names for networks, whose own names may be paths."""
        return {
            net if net.replace("-", "").isalnum() else digest([net]): net
            for _, net in self.feature_keys
        }

    def feature_file(self, domain: str, images: str, network: str) -> str:
        tag = next(tag for tag, its in self.network_tags.items() if its == network)
        return fill(self.paths.features, domain=domain, method=images, tag=tag)

    def feature_files(self, domain: str) -> list[str]:
        return [self.feature_file(domain, *key) for key in self.feature_keys]

    @cached_property
    def clip_rows(self) -> dict[str, tuple[str, str]]:
        """The temporal table's rows: each one's way of translating, and its method."""
        rows = {"scenes": ("clip_scenes", "none")}
        for method in self.study.clip_methods:
            rows |= {
                f"{method}, frame by frame": ("unsteady_clips", method),
                method: ("clips", method),
            }
        return rows

    def clip_folder(self, domain: str, way: str, method: str) -> str:
        return fill(getattr(self.paths, way), domain=domain, method=method)

    def public_settings(self) -> dict[str, Any]:
        """For the report, which is mailed around: nothing that could name a patient or a site."""
        settings = self.study.model_dump(
            mode="json", exclude={"device", "precision", "compile", "cluster", "resources"}
        )
        used = {METHODS[method].section for method in self.study.methods}
        for section in {method.section for method in METHODS.values()} - used:
            settings.pop(str(section), None)
        for domain in settings["domains"].values():
            others = (domain[name] for name in ("labelled", "scenes", "clips"))
            for source in filter(None, [*domain["frames"], *others]):
                for key in ("path", "labels", "split", "exclude"):
                    del source[key]
                source.pop("patient", None)
                source["layout"] = source["layout"] and Path(source["layout"]).stem
        return settings

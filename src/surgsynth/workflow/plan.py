"""A study as the rules see it: its paths, shards and runs."""

import re
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from surgsynth.config.methods import METHODS
from surgsynth.config.sections import Control, Size
from surgsynth.config.sources import Source
from surgsynth.config.study import Study
from surgsynth.data.catalog import Catalog, list_labelled
from surgsynth.data.classes import Members, members
from surgsynth.data.splits import Division, divide_frames, split_labelled
from surgsynth.evaluate.rows import REAL_ROWS, Run, row_named
from surgsynth.report.names import CAPTIONS
from surgsynth.workflow.fingerprint import digest, items_digest
from surgsynth.workflow.recipes import Recipe


class DomainPlan:
    def __init__(self, study: Study, name: str, results: str) -> None:
        self.study, self.name, self.settings = study, name, study.domains[name]
        self.work, self.models = f"{results}/work/{name}", f"{results}/models/{name}"
        self.shape: Size = self.settings.size or study.size
        self.prompt = self.settings.prompt or f"an image of {name}"
        self.share = study.prepare.held_out_share
        frames, self.labelled = self.settings.frames, self.settings.labelled
        self.classes = dict(self.settings.classes)
        # What the workflow renders before it can read real frames: the phantom, or nothing.
        self.rendered = [f"{self.work}/phantom"] if self.settings.phantom else []
        if self.rendered:
            self.labelled = Source(path=Path(self.rendered[0]))
            frames = [self.labelled]
        # The generator never sees a label, so a mended label table does not retrain it.
        self.frames = [_without_labels(source) for source in frames]
        self.held_out_source = self.labelled and _without_labels(self.labelled)

    def members(self, side: str) -> Members:
        return members(self.classes, side)

    @cached_property
    def division(self) -> Division:
        return divide_frames(self.frames, self.held_out_source, self.share)

    @cached_property
    def frames_digest(self) -> str:
        if self.rendered:
            return ""
        return items_digest(self.division.train + self.division.held_out, with_companions=False)

    @cached_property
    def own_labelled(self) -> Catalog | None:
        source = self.settings.labelled
        return split_labelled(source, self.share) if source else None

    @cached_property
    def labelled_digest(self) -> str:
        return _catalog_digest(self.own_labelled) if self.own_labelled else ""

    @cached_property
    def own_scenes(self) -> Catalog | None:
        return list_labelled(self.settings.scenes) if self.settings.scenes else None

    @cached_property
    def scenes_digest(self) -> str:
        return _catalog_digest(self.own_scenes) if self.own_scenes else ""

    def scene_count(self, method: str | None = None) -> int:
        count = self.settings.scene_count
        if self.own_scenes:
            count = min(count or len(self.own_scenes.items), len(self.own_scenes.items))
        elif count is None:
            count = self.study.simulate.scenes
        if method in self.study.sweep_cells:
            return min(count, self.study.sweep.scenes)
        return min(count, self.study.translate.max_scenes.get(str(method), count))

    def shard_count(self, method: str) -> int:
        return -(-self.scene_count(method) // self.study.translate.shard_size)

    def span(self, shard: int, method: str | None = None) -> tuple[int, int]:
        size = self.study.translate.shard_size
        return shard * size, min((shard + 1) * size, self.scene_count(method))

    def recipe(self, method: str) -> Recipe:
        return Recipe(self, method)

    @property
    def trainings(self) -> list[str]:
        recipes = map(self.recipe, self.study.methods)
        return list(dict.fromkeys(name for recipe in recipes for name in recipe.trainings))


class Plan:
    def __init__(self, study: Study) -> None:
        self.study, self.results = study, f"results/{study.name}"
        self.domains = {name: DomainPlan(study, name, self.results) for name in study.domains}
        self.labelled_domains = [name for name, one in self.domains.items() if one.labelled]

    def __getitem__(self, wildcards: Any) -> DomainPlan:
        return self.domains[wildcards.domain]

    def recipe(self, wildcards: Any) -> Recipe:
        return self[wildcards].recipe(wildcards.method)

    def control_settings(self, wildcards: Any) -> Control:
        kind = wildcards.other_kind.removeprefix("_") or self.study.control.kind
        return self.study.control.model_copy(update={"kind": kind})

    def method_pattern(self, needs_gpu: bool) -> str:
        names = [name for name, method in METHODS.items() if method.needs_gpu == needs_gpu]
        return "|".join([*names, *(self.study.sweep_cells if needs_gpu else ())])

    @property
    def label_budget(self) -> int | None:
        """The videos whose masks a method may read: no more than any segmenter is allowed."""
        return min((b for b in self.study.downstream.labelled_videos if b != "all"), default=None)

    def domain_pattern(self, own_scenes: bool) -> str:
        names = [n for n, domain in self.study.domains.items() if bool(domain.scenes) == own_scenes]
        return "|".join(map(re.escape, names)) or "(?!)"

    @property
    def downstream_methods(self) -> list[str]:
        chosen = self.study.downstream.methods
        return list(
            chosen or [m for m in self.study.methods if m != "recolored"] or self.study.methods
        )

    @property
    def headline_row(self) -> str:
        methods, phase = self.downstream_methods, self.study.downstream.second_phases[-1]
        return f"{next((m for m in methods if m.startswith('cd')), methods[0])}_then_{phase}"

    @cached_property
    def runs(self) -> list[Run]:
        """The first label budget gets every real-only row; the others the one with equal steps."""
        settings = self.study.downstream
        rows = [(f"{method}_only", "0") for method in self.downstream_methods]
        for number, budget in enumerate(map(str, settings.labelled_videos)):
            rows += [(row, budget) for row in (["real_long"] if number else REAL_ROWS)]
            pairs = product(self.downstream_methods, settings.second_phases)
            rows += [(f"{method}_then_{phase}", budget) for method, phase in pairs]
        runs = (
            Run(m, *row, seed) for m in settings.models for row in rows for seed in settings.seeds
        )
        return list(dict.fromkeys(runs))

    @property
    def judge(self) -> Run:
        """The segmenter that reads the synthetic images: the best that real frames can give."""
        return Run(
            self.study.downstream.models[0], "real_long", "all", self.study.downstream.seeds[0]
        )

    def run_folder(self, domain: str, run: Run) -> str:
        folder = f"{run.model}/{run.row}/{run.budget}/{run.seed}"
        return f"{self.results}/work/{domain}/segmenters/{folder}"

    def run_folders(self, domain: str) -> list[str]:
        runs = self.runs if self.domains[domain].labelled else []
        return [self.run_folder(domain, run) for run in runs]

    def segmenter_inputs(self, wildcards: Any) -> dict[str, str]:
        row, inputs = row_named(wildcards.row), {}
        if row.synthetic and row.uses_real:
            first = Run(wildcards.model, f"{row.synthetic}_only", "0", wildcards.seed)
            inputs["start"] = self.run_folder(wildcards.domain, first)
        if row.synthetic_share:
            folder = f"{self.results}/datasets/{wildcards.domain}/{row.synthetic}"
            inputs["manifest"] = f"{folder}/manifest.csv"
        return inputs

    def sweep_folders(self, domain: str) -> list[str]:
        model, cells = self.study.downstream.models[0], self.study.sweep_cells
        runs = product(cells, self.study.sweep.seeds)
        return [self.run_folder(domain, Run(model, f"{c}_only", "0", seed)) for c, seed in runs]

    def figures(self) -> list[str]:
        return [
            f"{self.results}/figures/{domain}/{name}.png"
            for domain, one in self.domains.items()
            for name in CAPTIONS
            if name != "label_budget" or one.labelled
            if name != "training_curves" or one.trainings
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

    def feature_files(self, domain: str) -> list[str]:
        tag_of = {network: tag for tag, network in self.network_tags.items()}
        folder = f"{self.results}/work/{domain}/features"
        return [f"{folder}/{name}/{tag_of[network]}.npy" for name, network in self.feature_keys]

    def public_settings(self) -> dict[str, Any]:
        """For the report, which is mailed around: nothing that could name a patient or a site."""
        settings = self.study.model_dump(
            mode="json", exclude={"device", "precision", "compile", "cluster", "resources"}
        )
        used = {METHODS[method].section for method in self.study.methods}
        for section in {method.section for method in METHODS.values()} - used:
            settings.pop(str(section), None)
        for domain in settings["domains"].values():
            for source in filter(None, [*domain["frames"], domain["labelled"], domain["scenes"]]):
                for key in ("path", "labels", "split", "exclude"):
                    del source[key]
                source["layout"] = source["layout"] and Path(source["layout"]).stem
        return settings


def _without_labels(source: Source) -> Source:
    return source.model_copy(update={"labels": None})


def _catalog_digest(catalog: Catalog) -> str:
    table = catalog.table_file and catalog.table_file.is_file() and catalog.table_file.read_bytes()
    files = items_digest(catalog.items, with_companions=True)
    return digest([files, catalog.layout.labels, table, catalog.errors])

"""One domain as the rules see it: its sources, sizes and shards."""

from functools import cached_property
from pathlib import Path

from surgsynth.config.prepare import Screening
from surgsynth.config.sections import Size
from surgsynth.config.sources import ClassMatch, Source, Split
from surgsynth.config.study import Study
from surgsynth.data.catalog import Catalog, list_labelled
from surgsynth.data.classes import Members, members
from surgsynth.data.splits import Division, divide_frames, split_labelled
from surgsynth.workflow.fingerprint import digest, items_digest
from surgsynth.workflow.paths import Paths, fill


class DomainPlan:
    def __init__(self, study: Study, name: str, fold: int = 1, split: Split | None = None) -> None:
        """A later `fold` is the whole domain again, with the other `split`."""
        self.study, self.settings = study, study.domains[name]
        self.name = name if fold == 1 else f"{name}~fold{fold}"
        self.paths = Paths(study.name, self.name)
        self.shape: Size = self.settings.size or study.size
        self.prompt = self.settings.prompt or f"an image of {name}"
        self.share = study.prepare.held_out_share
        frames, self.labelled = self.settings.frames, self.settings.labelled
        self.classes = dict(self.settings.classes)
        # What the workflow renders before it can read real frames: the phantom, or nothing.
        self.rendered = [self.paths.phantom] if self.settings.phantom else []
        if self.rendered:
            self.labelled = Source(path=Path(self.rendered[0]))
            frames = [self.labelled]
        if self.labelled and split:
            self.labelled = self.labelled.model_copy(update={"split": split})
            frames = [self.labelled] if self.rendered else frames
        # A rendered phantom has no theatre and no text.
        unscreened = {"screen": Screening(out_of_body=False, overlays=False)}
        self.prepare = study.prepare.model_copy(update=unscreened if self.rendered else {})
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
        items = self.division.train + self.division.held_out + self.division.withheld
        return items_digest(items, with_companions=False)

    @cached_property
    def own_labelled(self) -> Catalog | None:
        source = None if self.rendered else self.labelled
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

    @cached_property
    def own_clips(self) -> Catalog | None:
        return list_labelled(self.settings.clips) if self.settings.clips else None

    @cached_property
    def clips_digest(self) -> str:
        return _catalog_digest(self.own_clips) if self.own_clips else ""

    def scene_count(self, method: str | None = None) -> int:
        count = self.settings.scene_count
        if self.own_scenes:
            count = min(count or len(self.own_scenes.items), len(self.own_scenes.items))
        elif count is None:
            count = self.study.simulate.scenes
        if method in self.study.sweep_cells:
            return min(count, self.study.sweep.scenes)
        if method == "draft":
            return min(count, self.study.finisher.scenes)
        return min(count, self.study.translate.max_scenes.get(str(method), count))

    def shard_count(self, method: str) -> int:
        return -(-self.scene_count(method) // self.study.translate.shard_size)

    def span(self, shard: int, method: str | None = None) -> tuple[int, int]:
        size = self.study.translate.shard_size
        return shard * size, min((shard + 1) * size, self.scene_count(method))

    def scaled(self, side: int) -> Size:
        """The working size's proportions, with this shorter side."""
        width, height = (round(length * side / min(self.shape)) for length in self.shape)
        return width, height

    @property
    def needs_larger_frames(self) -> bool:
        return not self.rendered and min(self.shape) < self.study.labeller.side

    @property
    def scored_classes(self) -> dict[str, ClassMatch]:
        """Without labelled frames nothing is scored, and the labeller keeps the scenes' classes."""
        return self.classes if self.labelled else {}

    def labeller_images(self, kind: str) -> str:
        return {
            "frames": self.labeller_frames,
            "labelled": self.labeller_labelled,
            "synthetic": self.paths.scenes if self.settings.scenes else self.paths.labeller_scenes,
            "translated": fill(self.paths.manifest, method=self.study.labeller.synthetic),
        }[kind]

    @property
    def labeller_frames(self) -> str:
        return self.paths.larger_frames if self.needs_larger_frames else self.paths.frames

    @property
    def labeller_labelled(self) -> str:
        return self.paths.larger_labelled if self.needs_larger_frames else self.paths.labelled


def _without_labels(source: Source) -> Source:
    return source.model_copy(update={"labels": None})


def _catalog_digest(catalog: Catalog) -> str:
    table = catalog.table_file and catalog.table_file.is_file() and catalog.table_file.read_bytes()
    files = items_digest(catalog.items, with_companions=True)
    return digest([files, catalog.layout.labels, table, catalog.errors])

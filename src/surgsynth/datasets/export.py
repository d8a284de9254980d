"""`surgsynth export`: a data set, in a study's classes and with its splits, for a trainer."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from surgsynth.config.sources import ClassMatch, Domain, Source
from surgsynth.data.catalog import Catalog, list_labelled
from surgsynth.data.classes import Members, class_lookup, class_problems
from surgsynth.data.clips import clip_problems, clips_of
from surgsynth.data.images import IGNORE
from surgsynth.data.instances import read_notes
from surgsynth.data.item import Item
from surgsynth.data.labelled import Scene, read_scene, scene_name, with_instances
from surgsynth.data.labels import plain_name
from surgsynth.data.patients import hold_out
from surgsynth.data.splits import split_labelled
from surgsynth.datasets.clip_formats import CLIP_WRITERS
from surgsynth.datasets.formats import WRITERS, Dataset
from surgsynth.datasets.integrity import CARD, current_card, whole_record
from surgsynth.datasets.record import DatasetRecord
from surgsynth.errors import BadFile, UserError, refuse
from surgsynth.files import new_folder, require_new_folder
from surgsynth.progress import in_threads, log, progress
from surgsynth.runtime import available_cores
from surgsynth.seeding import shuffled
from surgsynth.text import escape_markdown

WARNING_FILE = "PRIVATE.md"
# YOLO cannot train without a validation split.
OWN_VALIDATION_SHARE = 0.1
FRAMES = "This export holds real frames of patients. Keep it private."
TISSUE = "This export is not shareable: it holds patches of patients' real tissue."
UNKNOWN = "Nothing says that this set is synthetic. If it holds real frames, keep it private."


class StudyDomain(Protocol):
    """What an export needs of the workflow's plan of a domain."""

    name: str
    settings: Domain
    classes: dict[str, ClassMatch]
    labelled: Source | None
    share: float

    def members(self, side: str) -> Members: ...


@dataclass(frozen=True)
class Part:
    """The items of one split, and how their classes are numbered in the export."""

    catalog: Catalog
    items: list[Item]
    lookup: np.ndarray
    # With one, images are numbered, as their own names may be patients'.
    prefix: str | None = None

    # The class of each kind of instrument, if they are to be told apart.
    kinds: Mapping[str, int] = field(default_factory=dict)

    def scenes(self, split: str) -> Iterator[Scene]:
        scenes = in_threads(self._read, self.items, available_cores())
        for number, scene in enumerate(progress(scenes, f"export {split}", len(self.items))):
            yield replace(scene, name=f"{self.prefix}{number:06d}") if self.prefix else scene

    def clips(self, split: str) -> Iterator[Scene]:
        """Each frame bears its clip's name."""
        clips = clips_of(replace(self.catalog, items=self.items))
        for name, items in progress(clips.items(), f"export {split}"):
            colors: dict[int, int] = {}
            yield from (replace(self._read(item, colors), name=name) for item in items)

    def _read(self, item: Item, colors: dict[int, int] | None = None) -> Scene:
        scene = with_instances(read_scene(self.catalog, item, with_planes=False), item, colors)
        mask = self.lookup[scene.mask]
        for note in scene.instances.notes if scene.instances else ():
            if scene.instances and note.kind in self.kinds:
                mask[scene.instances.numbers == note.id] = self.kinds[str(note.kind)]
        return replace(scene, mask=mask)


def export(
    source: Source,
    format: str,
    out: Path,
    domain: StudyDomain | None = None,
    real_val: bool = False,
    by_kind: bool = False,
) -> str | None:
    """Gives the warning that the export carries, if it is not to be shared."""
    require_new_folder(out)
    if out.resolve().is_relative_to(source.path.resolve()):
        raise BadFile(out, "lies within the data set; name a folder outside it")
    catalog, side = _list(source, domain)
    record = whole_record(catalog)
    rate = record and record.frames_per_second
    _refuse_shared_names(catalog)
    if format in CLIP_WRITERS:
        _require_clips(catalog, record, real_val)
    for finding in catalog.skipped:
        log.warning("Left out %s", finding)
    classes, lookup = catalog.table.classes, np.arange(256, dtype=np.uint8)
    if domain:
        classes = {name: n for n, name in enumerate(["background", *domain.classes])}
        lookup = _study_lookup(catalog, domain, side or _side_of(record))
    adds_real = real_val and side != "real"
    if format == "yolo" and not real_val:
        _hold_out_own(catalog, is_synthetic=_side_of(record) == "scenes" and not rate)
    kinds = _kinds(catalog, classes) if by_kind else {}
    classes, parts = classes | kinds, _parts(catalog, lookup, kinds)
    if domain and adds_real:
        parts["val"] = _real_validation(domain)
    if format == "yolo" and "val" not in parts:
        log.warning("One image gives no validation split. Set `val` in data.yaml before training.")
    warning = _warning(record, side, adds_real)
    with new_folder(out) as folder:
        read = Part.clips if format in CLIP_WRITERS else Part.scenes
        splits = {split: read(part, split) for split, part in parts.items()}
        dataset = Dataset(dict(splits), classes, rate or Dataset.frames_per_second)
        (WRITERS | CLIP_WRITERS)[format](dataset, folder)
        card = current_card(source.path, record, folder / CARD)
        preface = _preface(
            warning, classes if domain or kinds else {}, parts["val"] if adds_real else None
        )
        if text := "\n\n".join(filter(None, [*preface, card])):
            (folder / CARD).write_text(text, encoding="utf-8")
        if warning:
            (folder / WARNING_FILE).write_text(warning + "\n")
    return warning


def _list(source: Source, domain: StudyDomain | None) -> tuple[Catalog, str | None]:
    """One of the study's own sources is read as the study reads it, and is `real` or `scenes`."""
    if domain and domain.labelled and domain.labelled.path.resolve() == source.path.resolve():
        return split_labelled(domain.labelled, domain.share), "real"
    if domain and (own := domain.settings.scenes) and own.path.resolve() == source.path.resolve():
        return list_labelled(own), "scenes"
    return list_labelled(source), None


def _require_clips(catalog: Catalog, record: DatasetRecord | None, real_val: bool) -> None:
    if record and not record.frames_per_second:
        raise BadFile(catalog.source.path, "holds stills; `snakemake clips` makes clips")
    if real_val:
        raise UserError("The real validation frames are no clips. Leave out --real-val.")
    refuse("The clips cannot be used", clip_problems(catalog))


def _kinds(catalog: Catalog, classes: dict[str, int]) -> dict[str, int]:
    names = {note.kind for item in catalog.items for note in read_notes(item) if note.kind}
    if not names:
        raise BadFile(catalog.source.path, "names no kind of instrument; leave out --kinds")
    new = {
        name: n for n, name in enumerate(sorted(names - set(classes)), 1 + max(classes.values()))
    }
    if max(new.values(), default=0) >= IGNORE:
        raise BadFile(catalog.source.path, f"has more than {IGNORE} classes and kinds")
    return {name: (classes | new)[name] for name in sorted(names)}


def _side_of(record: DatasetRecord | None) -> str | None:
    return "scenes" if record and record.masks_from == "scenes" else None


def _refuse_shared_names(catalog: Catalog) -> None:
    names = Counter(scene_name(item).lower() for item in catalog.items)
    twins = [item.path for item in catalog.items if names[scene_name(item).lower()] > 1]
    refuse("These images would share a file name; rename them", twins)


def _study_lookup(catalog: Catalog, domain: StudyDomain, side: str | None) -> np.ndarray:
    if not domain.classes:
        raise UserError(f"The study gives domains.{domain.name} no `classes` to export.")
    known = catalog.table.classes
    # A model labels frames with the study's classes themselves.
    own = [[plain_name(name)] for name in domain.classes]
    choices = [*map(domain.members, [side] if side else ["real", "scenes"]), own]
    for groups in choices:
        if not class_problems(groups, known):
            return class_lookup(groups, known)
    raise BadFile(catalog.source.path, "; ".join(class_problems(choices[0], known)))


def _hold_out_own(catalog: Catalog, is_synthetic: bool) -> None:
    training = [item for item in catalog.items if item.split in (None, "train")]
    if any(item.split == "val" for item in catalog.items):
        return
    patients = list(dict.fromkeys(item.patient for item in training))
    for item in training:
        item.split = None
    if len(patients) > 1 and not is_synthetic:
        hold_out(training, OWN_VALIDATION_SHARE, patients)
    elif len(training) > 1:
        count = max(1, round(OWN_VALIDATION_SHARE * len(training)))
        held = set(shuffled((item.name for item in training), "export")[:count])
        for item in training:
            item.split = "val" if item.name in held else "train"


def _parts(catalog: Catalog, lookup: np.ndarray, kinds: dict[str, int]) -> dict[str, Part]:
    of_split = {
        split: [item for item in catalog.items if (item.split or "train") == split]
        for split in ("train", "val", "test")
    }
    return {
        split: Part(catalog, items, lookup, None, kinds)
        for split, items in of_split.items()
        if items
    }


def _real_validation(domain: StudyDomain) -> Part:
    if domain.labelled is None:
        raise UserError(f"--real-val needs `labelled` frames, and domains.{domain.name} has none.")
    catalog = split_labelled(domain.labelled, domain.share)
    refuse("The labelled frames cannot be used", catalog.errors)
    if not (items := [item for item in catalog.items if item.split == "val"]):
        raise BadFile(domain.labelled.path, "has no validation patient; give it a `split`")
    return Part(catalog, items, _study_lookup(catalog, domain, "real"), "real_val_")


def _warning(record: DatasetRecord | None, side: str | None, adds_real: bool) -> str | None:
    if adds_real or side == "real" or (record and record.real_content == "frames"):
        return FRAMES
    if record:
        return TISSUE if record.real_content else None
    return None if side == "scenes" else UNKNOWN


def _preface(warning: str | None, classes: dict[str, int], real: Part | None) -> list[str]:
    """Where the export differs from what the card describes."""
    lines = [f"**{warning}**"] if warning in (FRAMES, TISSUE) else []
    if real:
        lines.append(f"Its validation split is {len(real.items)} real frames of held-out patients.")
    if classes:
        names = ", ".join(f"{index} {escape_markdown(name)}" for name, index in classes.items())
        lines.append(f"This export has other classes than the set: {names}.")
    return lines

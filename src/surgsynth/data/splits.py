"""Which patients may be trained on, and which are held out."""

import sys
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import islice

from surgsynth.config.sources import Source
from surgsynth.data.catalog import Catalog, list_frames, list_labelled
from surgsynth.data.item import Item
from surgsynth.data.naming import mentioned_keys, patient_key
from surgsynth.data.patients import PATTERN_HINT, hold_out, is_held_out, known_patient
from surgsynth.data.video import is_playable
from surgsynth.data.walk import natural
from surgsynth.errors import Finding

SAMPLED_PATIENTS, SAMPLED_FRAMES = 3, 16


@dataclass
class Division:
    train: list[Item] = field(default_factory=list)
    # What is scored on: the labelled set's held-out frames or, without one, the frames' own.
    held_out: list[Item] = field(default_factory=list)
    # The items of `frames` that are kept from training, each with its patient's split.
    withheld: list[Item] = field(default_factory=list)
    skipped: list[Finding] = field(default_factory=list)
    errors: list[Finding] = field(default_factory=list)
    # How many frames of each video are searched for copies, if not all.
    most_searched: int | None = None

    def reference(self, split: str) -> list[Item]:
        """All that shows the patients of a held-out split, each file once."""
        items = {i.path: i for i in self.withheld + self.held_out}.values()
        ours = [item for item in items if item.split == split]
        return sorted(ours, key=lambda i: natural(f"{i.patient}\0{i.video}\0{i.name}"))


@dataclass
class _Patient:
    """One patient of one source."""

    catalog: Catalog
    name: str
    items: list[Item]

    def __post_init__(self) -> None:
        source, layout = self.catalog.source, self.catalog.layout
        self.is_numbered = layout.numbering is not None
        self.identity, self.key = known_patient(layout, self.name), patient_key(self.name)
        self.mentions = {self.key}
        self.videos = set() if source.patient else {item.video for item in self.items}
        if not self.is_numbered:
            self.mentions.update(*map(mentioned_keys, self.videos))
        # A folder with no folders in it may be named after its one patient.
        if not self.is_numbered and not any("/" in item.relative for item in self.items):
            self.mentions.add(patient_key(source.path.absolute().name))
        self.split = self.items[0].split

    def may_be(self, other: "_Patient") -> bool:
        if self.catalog is other.catalog:
            return self is other
        if self.is_numbered and other.is_numbered:
            return self.identity == other.identity
        if self.catalog.source.path == other.catalog.source.path:
            return self.key == other.key or bool(self.videos & other.videos - {"."})
        return self.key in other.mentions or other.key in self.mentions


def _patients_of(catalog: Catalog) -> list[_Patient]:
    items = defaultdict(list)
    for item in catalog.items:
        items[item.patient].append(item)
    return [_Patient(catalog, name, own) for name, own in items.items()]


def split_labelled(source: Source, share: float) -> Catalog:
    catalog = list_labelled(source)
    hold_out(catalog.items, share, catalog.patients)
    if source.sample:
        catalog.items = sampled(catalog.items)
    return catalog


def sampled(items: list[Item]) -> list[Item]:
    """Taken after the split, so that it moves no patient."""
    splits: dict[str, dict[str, list[Item]]] = defaultdict(lambda: defaultdict(list))
    for item in items:
        splits[item.split or "train"][item.patient].append(item)
    chosen = {
        id(item)
        for patients in splits.values()
        for own in islice(patients.values(), SAMPLED_PATIENTS)
        for item in own[:: -(-len(own) // (1 if own[0].is_video else SAMPLED_FRAMES))]
    }
    return [item for item in items if id(item) in chosen]


def divide_frames(frames: list[Source], labelled: Source | None, share: float) -> Division:
    """A labelled set decides what is held out; without one, the frames' own splits do."""
    catalogs = [list_frames(source) for source in frames]
    if not labelled:
        _hold_out_frames(catalogs, share)
    whole = labelled and labelled.model_copy(update={"sample": False})
    judged = _patients_of(split_labelled(whole, share)) if whole else []
    patients = [patient for catalog in catalogs for patient in _patients_of(catalog)]
    held = [patient for patient in judged + patients if is_held_out(patient.items[0])]
    _share_names(judged + patients)
    division = Division(
        held_out=[i for one in (judged if labelled else held) for i in one.items if is_held_out(i)],
        skipped=[finding for catalog in catalogs for finding in catalog.skipped],
        errors=[finding for catalog in catalogs for finding in catalog.errors],
    )
    for patient in patients:
        if twin := next(filter(patient.may_be, held), None):
            reason = "kept from the generator: this patient is in a validation or test split"
            where = f"{patient.catalog.source.path}, patient {patient.name}"
            division.skipped.append(Finding(where, reason))
            for item in patient.items:
                item.split = twin.split
        (division.withheld if twin else division.train).extend(patient.items)
    # Two sources may each have a video of the same name.
    for number, catalog in enumerate(catalogs):
        for item in catalog.items:
            item.video = sys.intern(f"{number}/{item.video}")
    order = {one.items[0].patient: natural(one.name) for one in reversed(patients + judged)}
    division.train.sort(key=lambda item: (order[item.patient], item.patient))
    if any(source.sample for source in frames):
        train, held_out, withheld = map(
            sampled, (division.train, division.held_out, division.withheld)
        )
        division = Division(train, held_out, withheld, [], division.errors, SAMPLED_FRAMES)
    if not division.train and not division.errors:
        reason = f"every patient is held out; {PATTERN_HINT}"
        division.errors.append(Finding(str(frames[0].path), reason))
    return division


def _hold_out_frames(catalogs: list[Catalog], share: float) -> None:
    everything = [item for catalog in catalogs for item in catalog.items]
    if any(item.split for item in everything):
        return
    # A broken file must not count as the training patient, or as the held-out one.
    usable = [
        list({item.patient for item in one.items if not item.is_video or is_playable(item.path)})
        for one in catalogs
    ]
    for catalog, patients in zip(catalogs, usable, strict=True):
        hold_out(catalog.items, share, patients)
    # Where each source is one patient, the share is taken of the sources.
    hold_out(everything, share, list({patient for patients in usable for patient in patients}))


def _share_names(patients: list[_Patient]) -> None:
    """A patient gets one name in all sources, and no other patient gets it."""
    names: dict[str, str] = {}
    users: dict[str, set[int]] = defaultdict(set)
    for patient in patients:
        name = names.get(patient.identity)
        # A source's own pattern may tell apart names that look alike.
        if name is None or id(patient.catalog) in users[name]:
            name = patient.name
            if name in users:
                name = f"{name} of {patient.catalog.source.path}"
            names.setdefault(patient.identity, name)
        users[name].add(id(patient.catalog))
        for item in patient.items:
            item.patient = name

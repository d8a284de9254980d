"""Which videos may be trained on, and which are held out."""

import sys
from dataclasses import dataclass, field

from surgsynth.config.sources import Source
from surgsynth.data.catalog import Catalog, list_frames, list_labelled
from surgsynth.data.item import Item
from surgsynth.data.patients import hold_out, is_held_out, known_patient
from surgsynth.data.video import video_seconds
from surgsynth.errors import Finding


@dataclass
class Division:
    train: list[Item] = field(default_factory=list)
    held_out: list[Item] = field(default_factory=list)
    skipped: list[Finding] = field(default_factory=list)
    errors: list[Finding] = field(default_factory=list)


def split_labelled(source: Source, share: float) -> Catalog:
    catalog = list_labelled(source)
    hold_out(catalog.items, share, catalog.videos)
    return catalog


def divide_frames(frames: list[Source], labelled: Source | None, share: float) -> Division:
    """A labelled set decides what is held out; without one, the frames' own splits do."""
    catalogs = [list_frames(source) for source in frames]
    judges = [split_labelled(labelled, share)] if labelled else catalogs
    if not labelled and all(item.split is None for one in catalogs for item in one.items):
        for catalog in catalogs:
            # A broken file must not count as the training video, or as the held-out one.
            usable = {i.video for i in catalog.items if not i.is_video or video_seconds(i.path)}
            hold_out(catalog.items, share, list(usable))
    division = Division(held_out=[i for one in judges for i in one.items if is_held_out(i)])
    # Patients are matched by known identity, and by video name where one side has no numbering.
    held = [(one.layout, i.video) for one in judges + catalogs for i in one.items if is_held_out(i)]
    patients = {known_patient(layout, video) for layout, video in held}
    names = {video for _, video in held}
    for number, catalog in enumerate(catalogs):
        division.skipped += catalog.skipped
        division.errors += catalog.errors
        layout = catalog.layout
        barred = {
            video
            for video in catalog.videos
            if known_patient(layout, video) in patients
            or video in patients
            or (layout.numbering is None and video in names)
        }
        for video in sorted(barred):
            reason = "kept from the generator: this patient is in a validation or test split"
            division.skipped.append(Finding(f"{catalog.source.path}, video {video}", reason))
        division.train += [item for item in catalog.items if item.video not in barred]
        # Two sources may each have a video of the same name.
        for item in catalog.items:
            item.video = sys.intern(f"{number}/{item.video}")
    if not division.train and not division.errors:
        division.errors.append(Finding(str(frames[0].path), "every video is held out"))
    return division

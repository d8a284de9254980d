"""What is in a folder or a study's folders, and what is wrong, all in one list."""

import math
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from surgsynth.config.sections import Prepare
from surgsynth.config.sources import Domain, Source
from surgsynth.data.catalog import Catalog, Item, list_frames, list_labelled
from surgsynth.data.frames import FrameReader, evenly_spaced, video_seconds
from surgsynth.data.images import IGNORE, Shape, fit, fit_mask, shape_of
from surgsynth.data.labelled import Scene, read_scene, scene_name
from surgsynth.data.lens import is_blank
from surgsynth.data.splits import divide_frames
from surgsynth.errors import BadFile, Finding, refuse
from surgsynth.progress import in_threads, progress
from surgsynth.report.sheet import color_mask, draw_sheet

# Of more unlabelled frames than this, a sample is decoded. The prepare stage reads them all.
MOST_DECODED = 3000
THUMBNAIL, SHEET_COLUMNS, SHEET_ROWS = (224, 128), 6, 3


@dataclass
class Survey:
    title: str
    items: int = 0
    videos: int = 0
    sizes: Counter[Shape] = field(default_factory=Counter)
    class_shares: dict[str, float] = field(default_factory=dict)
    pictures: list[np.ndarray] = field(default_factory=list)
    skipped: list[Finding] = field(default_factory=list)
    errors: list[Finding] = field(default_factory=list)
    is_estimate: bool = False

    def describe(self) -> str:
        about = "about " if self.is_estimate else ""
        lines = [f"{self.title}: {about}{self.items} usable images, {self.videos} videos"]
        if self.sizes:
            sizes = (f"{w}x{h} ({count})" for (w, h), count in self.sizes.most_common(8))
            lines.append(f"  sizes: {', '.join(sizes)}")
        if self.class_shares:
            shares = (f"{name} {share:.1%}" for name, share in self.class_shares.items())
            lines.append(f"  classes: {', '.join(shares)}")
        lines += [f"  skipped {finding}" for finding in self.skipped[:20]]
        if len(self.skipped) > 20:
            lines.append(f"  skipped {len(self.skipped) - 20} more; --json lists them all")
        return "\n".join(lines)

    def save_sheet(self, file: Path) -> None:
        starts = range(0, len(self.pictures), SHEET_COLUMNS)
        rows = [self.pictures[start : start + SHEET_COLUMNS] for start in starts]
        file.parent.mkdir(parents=True, exist_ok=True)
        draw_sheet(rows, legend=[name for name in self.class_shares if name != "ignore"]).save(file)


def survey_frames(survey: Survey, items: list[Item], settings: Prepare, threads: int) -> Survey:
    clips = [item for item in items if item.is_video]
    stills = [item for item in items if not item.is_video]
    lengths = [math.ceil(video_seconds(clip.path) * settings.frames_per_second) for clip in clips]
    expected = len(stills) + sum(lengths)
    survey.is_estimate = expected > MOST_DECODED
    first_only = max(3, 100 // len(clips)) if clips and survey.is_estimate else None
    uncapped = settings.model_copy(update={"max_frames_per_video": None})
    reader = FrameReader(THUMBNAIL, uncapped, threads, first_only, survey.skipped, survey.errors)
    sample = [stills[i] for i in evenly_spaced(len(stills), MOST_DECODED)]
    already_skipped, videos = len(survey.skipped), set()
    for frame in progress(reader.read(sample + clips), "check frames"):
        survey.sizes[frame.original_shape] += 1
        videos.add(frame.item.video)
    survey.items, survey.videos = survey.sizes.total(), len(videos)
    if survey.is_estimate:
        survey.items = expected - (len(survey.skipped) - already_skipped)
        survey.videos = len({item.video for item in items})
    if items and not survey.items:
        survey.errors.append(Finding(survey.title, "holds no usable frame"))
    return survey


def survey_labelled(catalog: Catalog, threads: int, are_scenes: bool = False) -> Survey:
    survey = Survey(str(catalog.source.path), skipped=catalog.skipped, errors=catalog.errors)
    try:
        classes = catalog.table.classes if catalog.items else {}
    except BadFile as error:
        survey.errors.append(error.finding)
        return survey
    shown = set(evenly_spaced(len(catalog.items), SHEET_COLUMNS * SHEET_ROWS))
    pixels, videos = np.zeros(256), set()
    scenes = in_threads(lambda item: _read_or_complain(catalog, item), catalog.items, threads)
    for number, scene in enumerate(progress(scenes, "check masks", len(catalog.items))):
        item = catalog.items[number]
        if isinstance(scene, Finding):
            survey.errors.append(scene)
        elif is_blank(scene.image):
            survey.skipped.append(Finding(item.path, "black or blank"))
        else:
            image, mask = scene.image, scene.mask
            survey.sizes[shape_of(image)] += 1
            videos.add(item.video)
            pixels += np.bincount(mask.ravel(), minlength=256)
            if number in shown:
                labels = color_mask(fit_mask(mask, THUMBNAIL), classes)
                survey.pictures.append(fit(image, THUMBNAIL) // 2 + labels // 2)
    survey.items, survey.videos = survey.sizes.total(), len(videos)
    if survey.items:
        indices = classes | {"ignore": IGNORE}
        survey.class_shares = {name: pixels[i] / pixels.sum() for name, i in indices.items()}
    elif not survey.errors:
        survey.errors.append(Finding(survey.title, "holds no usable image"))
    names = Counter(scene_name(item).lower() for item in catalog.items)
    for item in catalog.items if are_scenes else ():
        if names[scene_name(item).lower()] > 1:
            survey.errors.append(Finding(item.path, "would share its file name with another scene"))
    return survey


def _read_or_complain(catalog: Catalog, item: Item) -> Scene | Finding:
    try:
        return read_scene(catalog, item)
    except BadFile as error:
        return error.finding


def survey_folder(source: Source, threads: int) -> Survey:
    """As a labelled set if it has a label table, and otherwise as unlabelled frames."""
    if source.layout or source.labels or (source.path / "classes.json").exists():
        catalog = list_labelled(source)
        if catalog.layout.masks:
            return survey_labelled(catalog, threads)
    catalog = list_frames(source)
    survey = Survey(str(source.path), skipped=catalog.skipped, errors=catalog.errors)
    if (source.path / "masks").is_dir():
        reason = "no classes.json, so these are not checked; add one, or give --labels or --layout"
        survey.skipped.append(Finding(str(source.path / "masks"), reason))
    return survey_frames(survey, catalog.items, Prepare(), threads)


def survey_domains(
    domains: dict[str, Domain], settings: Prepare, threads: int
) -> dict[str, Survey]:
    surveys = {}
    for name, domain in domains.items():
        if domain.frames:
            found = divide_frames(domain.frames, domain.labelled, settings.held_out_share)
            survey = Survey(f"{name} training frames", skipped=found.skipped, errors=found.errors)
            surveys[f"{name}-frames"] = survey_frames(survey, found.train, settings, threads)
        for kind, source in (("labelled", domain.labelled), ("scenes", domain.scenes)):
            if source:
                catalog = list_labelled(source)
                surveys[f"{name}-{kind}"] = survey_labelled(catalog, threads, kind == "scenes")
    return surveys


def show_surveys(surveys: dict[str, Survey], sheets: Path) -> None:
    for name, survey in surveys.items():
        print(survey.describe())
        if survey.pictures:
            survey.save_sheet(sheet := sheets / f"{name}.png")
            print(f"  masks drawn over images: {sheet}")
    refuse("The input cannot be used", [error for one in surveys.values() for error in one.errors])

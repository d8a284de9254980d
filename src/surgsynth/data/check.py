"""What is in a study's folders, and what is wrong, all in one list."""

import math
from dataclasses import replace
from pathlib import Path

from surgsynth.config.prepare import Prepare
from surgsynth.config.sources import Domain
from surgsynth.data.catalog import list_labelled
from surgsynth.data.check_labelled import survey_labelled
from surgsynth.data.frames import FrameReader, evenly_spaced
from surgsynth.data.item import Item
from surgsynth.data.splits import divide_frames, split_labelled
from surgsynth.data.survey import THUMBNAIL, Survey
from surgsynth.data.video import video_seconds
from surgsynth.errors import Finding, refuse
from surgsynth.progress import progress

# Of more unlabelled frames than this, a sample is decoded. The prepare stage reads them all.
MOST_DECODED = 3000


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
    survey.note_patients(items)
    if items and not survey.items:
        survey.errors.append(Finding(survey.title, "holds no usable frame"))
    return survey


def survey_domains(
    domains: dict[str, Domain], settings: Prepare, threads: int
) -> dict[str, Survey]:
    surveys = {}
    for name, domain in domains.items():
        if domain.frames:
            found = divide_frames(domain.frames, domain.labelled, settings.held_out_share)
            survey = Survey(f"{name} training frames", skipped=found.skipped, errors=found.errors)
            surveys[f"{name}-frames"] = survey_frames(survey, found.train, settings, threads)
            survey.note_patients([replace(i, split="train") for i in found.train] + found.withheld)
        if domain.labelled:
            catalog = split_labelled(domain.labelled, settings.held_out_share)
            survey = surveys[f"{name}-labelled"] = survey_labelled(catalog, threads)
            survey.note_patients(catalog.items)
        if domain.scenes:
            survey = survey_labelled(list_labelled(domain.scenes), threads, True)
            surveys[f"{name}-scenes"] = replace(survey, patients=set(), grouping=[])
    return surveys


def show_surveys(surveys: dict[str, Survey], sheets: Path) -> None:
    for name, survey in surveys.items():
        print(survey.describe())
        if survey.pictures:
            survey.save_sheet(sheet := sheets / f"{name}.png")
            print(f"  masks drawn over images: {sheet}")
    refuse("The input cannot be used", [error for one in surveys.values() for error in one.errors])

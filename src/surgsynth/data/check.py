"""What is in a study's folders, and what is wrong, all in one list."""

import math
from dataclasses import replace
from itertools import chain
from pathlib import Path

from surgsynth.config.prepare import Prepare
from surgsynth.config.sources import Domain
from surgsynth.data.catalog import list_labelled
from surgsynth.data.check_labelled import survey_labelled
from surgsynth.data.frames import FrameReader, by_video, capped, evenly_spaced
from surgsynth.data.item import Item
from surgsynth.data.leakage import settle_leaks
from surgsynth.data.scenes import choose_scenes
from surgsynth.data.splits import divide_frames, split_labelled
from surgsynth.data.survey import THUMBNAIL, Survey
from surgsynth.data.video import video_seconds
from surgsynth.errors import Finding, refuse
from surgsynth.progress import progress

# Of more unlabelled frames than this, a sample is decoded. The prepare stage reads them all.
MOST_DECODED = 3000
ESTIMATE_FRAMES, MOST_VIDEOS_DECODED = 1000, 100


def expected_frames(video: list[Item], settings: Prepare) -> int:
    rate, most = settings.frames_per_second, settings.max_frames_per_video or math.inf
    counts = [math.ceil(video_seconds(item.path) * rate) for item in video if item.is_video]
    stills = sum(not item.is_video for item in video)
    return int(sum(min(count, most) for count in [stills, *counts]))


def survey_frames(survey: Survey, items: list[Item], settings: Prepare, threads: int) -> Survey:
    """Reads as the prepare stage will, and so counts what will be used."""
    settings, videos = capped(settings, items), list(by_video(items))
    expected = sum(expected_frames(video, settings) for video in videos)
    survey.is_estimate = expected > MOST_DECODED
    sample = videos
    if survey.is_estimate:
        sample = [videos[number] for number in evenly_spaced(len(videos), MOST_VIDEOS_DECODED)]
        each = min(max(1, ESTIMATE_FRAMES // len(sample)), MOST_DECODED)
        limit = min(each, settings.max_frames_per_video or each)
        settings = settings.model_copy(update={"max_frames_per_video": limit})
    reader = FrameReader(
        THUMBNAIL, settings, threads, survey.skipped, survey.errors, survey.screened
    )
    usable = set()
    for frame in progress(reader.read(chain.from_iterable(sample)), "check frames"):
        survey.sizes[frame.original_shape] += 1
        usable.add(frame.item.video)
    survey.items, survey.videos = survey.sizes.total(), len(usable)
    if survey.is_estimate:
        tried = sum(expected_frames(video, settings) for video in sample)
        survey.items = round(expected * survey.items / max(tried, survey.items, 1))
        survey.videos += len(videos) - len(sample)
    survey.note_patients(items)
    if items and not survey.items:
        survey.errors.append(Finding(survey.title, "holds no usable frame"))
    return survey


def _survey_training_frames(name: str, domain: Domain, settings: Prepare, threads: int) -> Survey:
    found = divide_frames(domain.frames, domain.labelled, settings.held_out_share)
    # The search for copies reads everything, so a large one is left to the prepare stage.
    videos = by_video(found.train + found.reference("val") + found.reference("test"))
    if sum(expected_frames(video, Prepare()) for video in videos) <= MOST_DECODED:
        for leak in settle_leaks(found, bool(domain.labelled), settings.screen, threads):
            found.errors.append(Finding(leak.file, f"{leak.reason}; remove it, or `exclude` it"))
    survey = Survey(f"{name} training frames", skipped=found.skipped, errors=found.errors)
    survey_frames(survey, found.train, settings, threads)
    survey.note_patients([replace(item, split="train") for item in found.train] + found.withheld)
    return survey


def survey_domains(
    domains: dict[str, Domain], settings: Prepare, threads: int
) -> dict[str, Survey]:
    surveys = {}
    for name, domain in domains.items():
        if domain.frames:
            surveys[f"{name}-frames"] = _survey_training_frames(name, domain, settings, threads)
        if domain.labelled:
            catalog = split_labelled(domain.labelled, settings.held_out_share)
            survey = surveys[f"{name}-labelled"] = survey_labelled(catalog, threads)
            survey.note_patients(catalog.items)
        if domain.scenes:
            catalog = list_labelled(domain.scenes)
            if domain.scenes.sample:
                catalog.items = choose_scenes(catalog, domain.scene_count)
            survey = survey_labelled(catalog, threads, True)
            surveys[f"{name}-scenes"] = replace(survey, patients=set(), grouping=[])
    return surveys


def show_surveys(surveys: dict[str, Survey], sheets: Path) -> None:
    for name, survey in surveys.items():
        print(survey.describe())
        if survey.pictures:
            survey.save_sheet(sheet := sheets / f"{name}.png")
            print(f"  masks drawn over images: {sheet}")
        if survey.screened.save(sheet := sheets / f"{name}-screened.png"):
            print(f"  dropped and masked, private: {sheet}")
    refuse("The input cannot be used", [error for one in surveys.values() for error in one.errors])

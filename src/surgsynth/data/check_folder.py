"""Checking a folder that no study describes."""

from surgsynth.config.prepare import Prepare
from surgsynth.config.sources import Source
from surgsynth.data.catalog import Catalog, list_frames, list_labelled
from surgsynth.data.check import survey_frames
from surgsynth.data.check_labelled import survey_labelled
from surgsynth.data.survey import Survey
from surgsynth.errors import Finding


def survey_folder(source: Source, threads: int) -> Survey:
    """As a labelled set if it has labels, and otherwise as unlabelled frames."""
    labelled = list_labelled(source)
    if labelled.layout.masks or source.labels:
        return survey_labelled(labelled, threads)
    frames = list_frames(source)
    if labelled.layout.images or not source.path.is_dir():
        return _as_frames(frames, threads)
    masked = [item for item in labelled.items if item.files("masks")]
    if masked and not labelled.found_tables:
        reason = (
            "no label table, so the masks are not checked; add a classes.json, or give --labels"
        )
        frames.skipped.append(Finding(str(source.path), reason))
        survey = _as_frames(frames, threads)
        unusable = {finding.file for finding in survey.skipped}
        survey.labelled = sum(item.path not in unusable for item in masked)
        return survey
    if labelled.items or (source.path / "classes.json").exists():
        return _with_unlabelled(survey_labelled(labelled, threads), labelled, frames, threads)
    # What is wrong with annotation files still matters, though no image has a label.
    media = {item.path for item in frames.items} | {str(source.path)}
    frames.skipped += [one for one in labelled.skipped if one.file not in media]
    frames.errors += [one for one in labelled.errors if one.file not in media]
    frames.skipped, frames.errors = (
        list(dict.fromkeys(f)) for f in (frames.skipped, frames.errors)
    )
    return _as_frames(frames, threads)


def _as_frames(catalog: Catalog, threads: int) -> Survey:
    survey = Survey(str(catalog.source.path), skipped=catalog.skipped, errors=catalog.errors)
    return survey_frames(survey, catalog.items, Prepare(), threads)


def _with_unlabelled(survey: Survey, labelled: Catalog, frames: Catalog, threads: int) -> Survey:
    """Frames and videos without labels are still of use as `frames`."""
    taken = {item.path for item in labelled.items} | {finding.file for finding in survey.errors}
    if survey.labelled and (rest := [item for item in frames.items if item.path not in taken]):
        others = Survey(survey.title, screened=survey.screened)
        survey_frames(others, rest, Prepare(), threads)
        survey.items, survey.is_estimate = survey.items + others.items, others.is_estimate
        survey.sizes += others.sizes
        survey.skipped += others.skipped
        survey.errors += [error for error in others.errors if error.file != survey.title]
        survey.videos = len(frames.videos)
        survey.note_patients(frames.items)
    return survey

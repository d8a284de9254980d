"""Checking a folder that no study describes."""

from surgsynth.config.prepare import Prepare
from surgsynth.config.sources import Source
from surgsynth.data.catalog import list_frames, list_labelled
from surgsynth.data.check import survey_frames
from surgsynth.data.check_labelled import survey_labelled
from surgsynth.data.survey import Survey
from surgsynth.errors import Finding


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

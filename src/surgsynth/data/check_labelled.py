"""Checking images with masks."""

from collections import Counter

import numpy as np

from surgsynth.data.catalog import Catalog
from surgsynth.data.frames import evenly_spaced
from surgsynth.data.images import IGNORE, fit, fit_mask, shape_of
from surgsynth.data.item import Item
from surgsynth.data.labelled import Scene, read_scene, scene_name
from surgsynth.data.lens import is_blank
from surgsynth.data.sheet import color_mask
from surgsynth.data.survey import SHEET_COLUMNS, SHEET_ROWS, THUMBNAIL, Survey
from surgsynth.errors import BadFile, Finding
from surgsynth.progress import in_threads, progress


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
    survey.labelled, survey.patients = survey.items, set(catalog.patients)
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

"""Checking images with masks."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from surgsynth.config.prepare import Screening
from surgsynth.data.catalog import Catalog
from surgsynth.data.frames import evenly_spaced
from surgsynth.data.images import IGNORE, fit, fit_mask, shape_of
from surgsynth.data.item import Item
from surgsynth.data.labelled import Scene, read_with_flaws, scene_name, with_instances
from surgsynth.data.labels import BACKGROUND, describe
from surgsynth.data.masks import Flaws
from surgsynth.data.screen import Screen, Screened
from surgsynth.data.sheet import color_mask
from surgsynth.data.survey import SHEET_COLUMNS, SHEET_ROWS, THUMBNAIL, Survey
from surgsynth.errors import BadFile, Finding
from surgsynth.progress import in_threads, progress

# A value that has this many stray pixels in most masks is a small class, not a slip.
RECURRING_PIXELS, RECURRING_MASKS = 9, 3


@dataclass
class LabelledSurvey(Survey):
    # What is worth knowing, though it stops nothing and leaves nothing out.
    notes: list[str] = field(default_factory=list)

    def describe(self) -> str:
        return "\n".join([super().describe(), *(f"  note: {note}" for note in self.notes)])


def survey_labelled(
    catalog: Catalog, threads: int, are_scenes: bool = False, screening: Screening | None = None
) -> LabelledSurvey:
    """With `screening`, frames outside the body are left out, as the prepare stage leaves them."""
    survey = LabelledSurvey(
        str(catalog.source.path), skipped=catalog.skipped, errors=catalog.errors
    )
    try:
        classes = catalog.table.classes if catalog.items else {}
    except BadFile as error:
        survey.errors.append(error.finding)
        return survey
    shown = set(evenly_spaced(len(catalog.items), SHEET_COLUMNS * SHEET_ROWS))
    pixels, videos = np.zeros(256), set()
    flaws: dict[str, Flaws] = {}
    # Overlays change no count, and are slow to find.
    screen = Screen(
        Screening(out_of_body=bool(screening and screening.out_of_body), overlays=False), []
    )
    scenes = in_threads(
        partial(_read_or_complain, catalog, screen, are_scenes), catalog.items, threads
    )
    for number, found in enumerate(progress(scenes, "check masks", len(catalog.items))):
        item = catalog.items[number]
        if isinstance(found, Finding):
            survey.errors.append(found)
            continue
        scene, its_flaws, screened = found
        survey.screened.note(item.video, screened)
        if screened.fault:
            survey.skipped.append(Finding(item.path, screened.fault))
        else:
            image, mask = scene.image, scene.mask
            if its_flaws != Flaws():
                flaws[str(item.files("masks")[""])] = its_flaws
            survey.sizes[shape_of(image)] += 1
            videos.add(item.video)
            pixels += np.bincount(mask.ravel(), minlength=256)
            if number in shown:
                labels = color_mask(fit_mask(mask, THUMBNAIL), classes)
                survey.pictures.append(fit(image, THUMBNAIL) // 2 + labels // 2)
    survey.items, survey.videos = survey.sizes.total(), len(videos)
    survey.labelled = survey.items
    survey.note_patients(catalog.items)
    if survey.items:
        indices = classes | {"ignore": IGNORE}
        survey.class_shares = {name: pixels[i] / pixels.sum() for name, i in indices.items()}
        _note_absent_classes(survey)
        _note_flaws(survey, flaws)
    elif not survey.errors:
        survey.errors.append(Finding(survey.title, "holds no usable image"))
    names = Counter(scene_name(item).lower() for item in catalog.items)
    for item in catalog.items if are_scenes else ():
        if names[scene_name(item).lower()] > 1:
            survey.errors.append(Finding(item.path, "would share its file name with another scene"))
    return survey


def _note_absent_classes(survey: LabelledSurvey) -> None:
    objects = {n: s for n, s in survey.class_shares.items() if n not in (BACKGROUND, "ignore")}
    if not (absent := ", ".join(name for name, share in objects.items() if not share)):
        return
    if survey.class_shares["ignore"] and not any(objects.values()):
        fix = f"if 255 or white is a class, give it that value, as `{next(iter(objects))}: 255`"
        reason = f"no mask has a pixel of {absent}, while 255 is being ignored; {fix}"
        survey.errors.append(Finding(survey.title, reason))
    else:
        survey.notes.append(f"no mask has a pixel of {absent}")


def _note_flaws(survey: LabelledSurvey, flaws: dict[str, Flaws]) -> None:
    if blended := [one.blended for one in flaws.values() if one.blended]:
        survey.notes.append(
            f"{sum(blended)} pixels between classes in {len(blended)} masks have blended or "
            "unlisted values, and are ignored"
        )
    strays: Counter[float] = Counter()
    recurring: Counter[float] = Counter()
    for one in flaws.values():
        strays.update(one.strays)
        if one.blended < one.strays.total():
            recurring.update(v for v, count in one.strays.items() if count >= RECURRING_PIXELS)
    for value, count in recurring.items():
        if count >= max(RECURRING_MASKS, survey.items / 2):
            reason = f"{count} masks hold {describe(value)}, which the label table lacks"
            survey.errors.append(Finding(survey.title, reason))
    if files := [file for file, one in flaws.items() if one.strays]:
        values = ", ".join(describe(value) for value, _ in strays.most_common(3))
        survey.notes.append(
            f"{strays.total()} stray pixels in {len(files)} masks, such as {files[0]}, are "
            f"ignored: the label table lacks {values}" + " and more" * (len(strays) > 3)
        )


def _read_or_complain(
    catalog: Catalog, screen: Screen, are_scenes: bool, item: Item
) -> tuple[Scene, Flaws, Screened] | Finding:
    try:
        scene, flaws = read_with_flaws(catalog, item)
        scene = with_instances(scene, item) if are_scenes else scene
        return scene, flaws, screen(scene.image)
    except BadFile as error:
        return error.finding

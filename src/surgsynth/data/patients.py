"""Which video, patient and split each item belongs to, from names alone."""

import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator

from surgsynth.config.sources import Source
from surgsynth.data.item import Item
from surgsynth.data.layout import Layout
from surgsynth.data.naming import (
    explicit_patient,
    guess_patients,
    patient_key,
    split_of_folder,
    video_of,
)
from surgsynth.data.walk import natural
from surgsynth.errors import Finding
from surgsynth.seeding import shuffled

MOST_LISTED = 20
PATTERN_HINT = "if the patients are told apart wrongly, give the source a `patient` pattern"


def group_items(items: list[Item], source: Source, layout: Layout) -> list[Finding]:
    """Fills in the items' videos, patients and splits, and sorts them. Gives the errors."""
    ends_in_file = {}
    for item in items:
        stem = posixpath.splitext(item.relative)[0]
        folders = stem.split("/")[:-1]
        item.video = sys.intern(item.video or video_of(stem, item.is_video))
        item.split = next(filter(None, map(split_of_folder, folders)), None)
        ends_in_file[item.video] = item.is_video or posixpath.basename(item.video) not in folders
    errors = []
    if source.patient:
        errors += _match_patients(items, source.patient, source)
    elif layout.numbering:
        for item in items:
            item.patient = item.video
    else:
        _guess_patients(items, ends_in_file, source)
    items.sort(key=lambda item: natural(f"{item.patient}\0{item.video}\0{item.name}"))
    return errors + list(_assign_splits(items, source, layout))


def _match_patients(items: list[Item], pattern: re.Pattern[str], source: Source) -> list[Finding]:
    unmatched = []
    for item in items:
        name = ""
        if match := pattern.search(item.relative):
            groups = "/".join(filter(None, match.groups()))
            name = match.groupdict().get("patient") or groups or match[0]
        if not name:
            unmatched.append(item.relative)
        item.patient = sys.intern(name or item.video)
    reason = f"the `patient` pattern finds no name in {listed(unmatched)}; mend it, or `exclude`"
    return [Finding(str(source.path), reason)] if unmatched else []


def _guess_patients(items: list[Item], ends_in_file: dict[str, bool], source: Source) -> None:
    folder = source.path.absolute().name
    guessed = guess_patients(dict(sorted(ends_in_file.items())))
    own = explicit_patient(folder)
    for item in items:
        name = guessed[item.video]
        if own and "/" not in item.relative and not explicit_patient(name):
            name = own
        # With no names at all, the user's own folders are all that tells patients apart.
        item.patient = name or sys.intern(f"{folder}/{item.split}" if item.split else folder)


def hold_out(items: list[Item], share: float, patients: list[str]) -> None:
    """Where nothing says how to split, keep a seeded share of the patients for validation."""
    if len(patients) > 1 and all(item.split is None for item in items):
        held = set(shuffled(patients, "held out")[: held_out_count(len(patients), share)])
        for item in items:
            item.split = "val" if item.patient in held else "train"


def held_out_count(patients: int, share: float) -> int:
    return min(patients - 1, max(1, round(share * patients)))


def is_held_out(item: Item) -> bool:
    return item.split in ("val", "test")


def listed(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    rest = len(unique) - MOST_LISTED
    return ", ".join(unique[:MOST_LISTED]) + f" and {rest} more" * (rest > 0)


def _assign_splits(items: list[Item], source: Source, layout: Layout) -> Iterator[Finding]:
    split = source.split or layout.split
    if split is None:
        # A patient with frames in two splits' folders goes to the more guarded one.
        held = {i.patient: name for name in ("val", "test") for i in items if i.split == name}
        for item in items:
            item.split = held.get(item.patient, item.split)
        return
    videos: dict[str, set[str]] = defaultdict(set)
    for item in items:
        videos[item.patient].add(item.video)
    split_of = dict.fromkeys(videos, "train")
    for name, entries in (("val", split.val), ("test", split.test)):
        for entry in entries:
            named = _patients_named(entry, videos)
            split_of.update(dict.fromkeys(named, name))
            if source.split and videos and not named:
                reason = f"split.{name} names `{entry}`, but the patients are {listed(videos)}"
                yield Finding(str(source.path), f"{reason}; {PATTERN_HINT}")
    for item in items:
        item.split = split_of[item.patient]


def _patients_named(entry: str, videos: dict[str, set[str]]) -> list[str]:
    """Whom an entry of a split list means: `P005`, `8`, `41-80`, or a video or folder."""
    if entry in videos:
        return [entry]
    if span := re.fullmatch(r"(\d+)(?:-(\d+))?", entry):
        numbers = range(int(span[1]), int(span[2] or span[1]) + 1)
        return [name for name in videos if (n := patient_number(name)) is not None and n in numbers]
    owners = [name for name, own in videos.items() if any(f"/{entry}/" in f"/{v}/" for v in own)]
    return owners or [name for name in videos if patient_key(name) == patient_key(entry)]


def known_patient(layout: Layout, patient: str) -> str:
    """One name for a patient, whichever data set they are read from."""
    number = patient_number(patient)
    if layout.numbering is None or number is None:
        return patient_key(patient)
    return layout.same_patient.get(number, f"{layout.numbering} {number}")


def patient_number(patient: str) -> int | None:
    numbers = re.findall(r"\d+", patient)
    return int(numbers[-1]) if numbers else None

"""Finding held-out patients among the training frames by what the frames show.

The search reads the files themselves, so no cap on frames can hide a copy from it.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from surgsynth.config.prepare import Screening
from surgsynth.data.copies import COPY_SIMILARITY, CopyFinder
from surgsynth.data.frames import Place, by_video, origin_of, places_in, read_still
from surgsynth.data.images import resize
from surgsynth.data.item import Item
from surgsynth.data.lens import is_blank
from surgsynth.data.outside import PROBE, is_outside_body, is_test_card
from surgsynth.data.sketch import SketchFile, sketch
from surgsynth.data.splits import Division
from surgsynth.data.store import FrameStore
from surgsynth.data.video import video_seconds
from surgsynth.errors import BadFile, Finding
from surgsynth.progress import in_threads, progress

MOST_PER_HELD_OUT_VIDEO = 300
# Videos are searched once a second, or more often while that makes no more frames than this.
DENSE_FRAMES, DENSEST_RATE = 1000, 30
REMEDY = (
    "Held-out pictures are among the training frames. Remove their videos, or list them under "
    "`exclude`"
)


@dataclass(frozen=True)
class Leak:
    patient: str
    origin: str
    held_out: str

    @property
    def finding(self) -> Finding:
        return Finding(self.origin, f"is a copy of the held-out {self.held_out}")


def settle_leaks(
    division: Division, is_labelled: bool, screening: Screening, threads: int
) -> list[Finding]:
    """Takes the patients with a copy out of training, and gives what must stop the run instead.

    A copy of a labelled patient is an error: the scores rest on names that have proved wrong.
    """
    held_out = division.reference("val") + division.reference("test")
    leaks = find_leaks(division.train, held_out, screening, threads, division.most_searched)
    if is_labelled or {leak.patient for leak in leaks} == {i.patient for i in division.train}:
        return [leak.finding for leak in leaks]
    for leak in leaks:
        reason = f"kept from the generator (patient {leak.patient}): {leak.finding.reason}"
        division.skipped.append(Finding(leak.origin, reason))
    patients = {leak.patient for leak in leaks}
    division.train = [item for item in division.train if item.patient not in patients]
    return []


def find_leaks(
    train: list[Item],
    held_out: list[Item],
    screening: Screening,
    threads: int,
    most: int | None = None,
) -> list[Leak]:
    """The first copy of a held-out frame in each training video that has one."""
    if not train or not held_out:
        return []
    with TemporaryDirectory() as folder:
        sketches, origins, rate = SketchFile(Path(folder, "sketches.bin")), [], _rate(held_out)
        each = most or MOST_PER_HELD_OUT_VIDEO
        places = (
            place for video in by_video(held_out) for place in places_in(video, rate, each, [])
        )
        for seen in progress(in_threads(_look, places, threads), "index held-out frames"):
            if seen:
                origins.append(seen.origin)
                sketches.append(seen.sketch)
        finder, rate, videos = CopyFinder(sketches), _rate(train), list(by_video(train))
        copies = (
            _first_copy(places_in(video, rate, most, []), finder, screening, threads)
            for video in videos
        )
        found = zip(videos, progress(copies, "search videos for copies", len(videos)), strict=True)
        return [Leak(video[0].patient, copy[0], origins[copy[1]]) for video, copy in found if copy]


def copies_between(train: FrameStore, held_out: FrameStore) -> Iterator[Finding]:
    if len(train) and len(held_out):
        finder, origins = CopyFinder(held_out.sketches), held_out.origins()
        for number, origin in enumerate(train.origins()):
            similarity, match = finder.nearest(train.sketches[number])
            if similarity > COPY_SIMILARITY:
                yield Finding(origin, f"is a copy of the held-out {origins[match]}")


@dataclass(frozen=True)
class _Seen:
    origin: str
    probe: np.ndarray
    sketch: np.ndarray


def _rate(items: list[Item]) -> float:
    seconds = sum(video_seconds(item.path) for item in items if item.is_video)
    return float(np.clip(DENSE_FRAMES / max(seconds, 1), 1, DENSEST_RATE))


def _look(place: Place) -> _Seen | None:
    item, seconds, image = place
    with suppress(BadFile):  # The reader reports it.
        image = read_still(item) if image is None else image
        if not is_blank(probe := resize(image, PROBE)):
            return _Seen(origin_of(item, seconds), probe, sketch(image))
    return None


def _first_copy(
    places: Iterator[Place], finder: CopyFinder, screening: Screening, threads: int
) -> tuple[str, int] | None:
    def compare(place: Place) -> tuple[_Seen | None, float, int]:
        seen = _look(place)
        return seen, *(finder.nearest(seen.sketch) if seen else (0.0, -1))

    cards, count = [], 0
    for seen, similarity, match in in_threads(compare, places, threads):
        count += seen is not None
        if not seen or similarity <= COPY_SIMILARITY:
            continue
        # All patients' videos may show the same theatre, or begin with the same colour bars.
        if is_test_card(seen.probe):
            cards.append((seen.origin, match))
        elif not (screening.out_of_body and is_outside_body(seen.probe)):
            return seen.origin, match
    return cards[0] if len(cards) > count / 2 else None

"""Whether a data set on disk is whole, and whether its card is its own."""

import csv
import re
from pathlib import Path

import yaml

from surgsynth.data.annotations.attach import NO_IMAGE
from surgsynth.data.catalog import Catalog
from surgsynth.datasets.card import write_card
from surgsynth.datasets.record import RECORD, DatasetRecord
from surgsynth.errors import Finding, refuse
from surgsynth.files import read_text

MANIFEST, CARD = "manifest.csv", "README.md"
MOST_NAMED = 10


def whole_record(catalog: Catalog) -> DatasetRecord | None:
    """Refuses a set that lacks files or has strangers. One that we did not make has no record."""
    folder = catalog.source.path
    problems = catalog.errors + [one for one in catalog.skipped if one.reason == NO_IMAGE]
    record = None
    if _is_ours(folder):
        missing = [name for name in (RECORD, MANIFEST) if not (folder / name).is_file()]
        problems += [Finding(str(folder / name), "is missing") for name in missing]
        if not missing:
            record = DatasetRecord.read(folder)
            problems += _against_manifest(catalog, record)
    rest = [f"and {len(problems) - MOST_NAMED} more"] * (len(problems) > MOST_NAMED)
    heading = "The data set is incomplete or damaged. Mend it, or copy or make it again"
    refuse(heading, [*problems[:MOST_NAMED], *rest])
    return record


def _is_ours(folder: Path) -> bool:
    marks = {RECORD: '"surgsynth"', MANIFEST: "nearest_real_similarity", CARD: "made by surgsynth"}
    return any(
        (folder / f).is_file() and mark in read_text(folder / f) for f, mark in marks.items()
    )


def _against_manifest(catalog: Catalog, record: DatasetRecord) -> list[Finding]:
    folder = catalog.source.path
    rows = list(csv.DictReader(read_text(folder / MANIFEST).splitlines()))
    listed, found = {row.get("image") or "" for row in rows}, {i.relative for i in catalog.items}
    if len(listed) != record.images or "" in listed:
        reason = f"lists {len(listed - {''})} images, but {RECORD} says {record.images}"
        return [Finding(str(folder / MANIFEST), reason)]
    return [
        Finding(str(folder / name), "is missing, or its mask is") for name in listed - found
    ] + [Finding(str(folder / name), f"is not in {MANIFEST}") for name in found - listed]


def current_card(folder: Path, record: DatasetRecord | None, scratch: Path) -> str:
    """The set's own card or, if that was written for an earlier set, a new one without scores."""
    card = read_text(folder / CARD) if (folder / CARD).is_file() else ""
    if record is None or (card and not _is_stale(card, folder, record)):
        return card
    terms = card.partition("## Licences")[2].partition("\n## ")[0]
    credits = [
        re.sub(r"\\(.)", r"\1", line) for line in re.findall(r"^- (.*)", terms, re.MULTILINE)
    ]
    write_card(folder, credits or ["The frames, scenes and models of its study"], scratch)
    return read_text(scratch)


def _is_stale(card: str, folder: Path, record: DatasetRecord) -> bool:
    count = re.search(r"(\d+) images, made by", card)
    recipe = yaml.safe_dump(record.recipe, sort_keys=False, allow_unicode=True)
    disagrees = count and (int(count[1]) != record.images or recipe not in card.replace("\r", ""))
    # 0.2.0 left the old card in place until the report was made again.
    is_older = (folder / CARD).stat().st_mtime < (folder / RECORD).stat().st_mtime
    return bool(disagrees or (record.labelled_patients is None and is_older))

"""A synthetic set's card, with its rows of the tables."""

import shutil
from pathlib import Path

from surgsynth.datasets.card import write_card
from surgsynth.datasets.record import DatasetRecord
from surgsynth.files import atomic
from surgsynth.report.tables import build_tables, read_metrics


def write_scored_card(card: Path, results: Path, credits: list[str], out: Path) -> None:
    """`card` is the one without scores, and is replaced. `out` keeps a copy."""
    metrics, method = read_metrics(results), DatasetRecord.read(card.parent).method
    relevant = metrics[metrics["method"].str.match(rf"(real|{method})(_|$)")]
    scores = [
        table.markdown().strip()
        for table in build_tables(relevant)
        if table.rows and table.name != "downstream_classes"
    ]
    with atomic(card) as partial:
        write_card(card.parent, credits, partial, scores)
    shutil.copyfile(card, out)

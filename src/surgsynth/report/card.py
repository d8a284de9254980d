"""A synthetic set's card, with its rows of the tables."""

from pathlib import Path

from surgsynth.datasets.card import write_card
from surgsynth.datasets.record import DatasetRecord
from surgsynth.report.tables import build_tables, read_metrics


def write_scored_card(record: Path, results: Path, credits: list[str], out: Path) -> None:
    metrics, method = read_metrics(results), DatasetRecord.read(record.parent).method
    relevant = metrics[metrics["method"].str.match(rf"(real|{method})(_|$)")]
    scores = [table.markdown().strip() for table in build_tables(relevant)[:3] if table.rows]
    write_card(record.parent, credits, out, scores)

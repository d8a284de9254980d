"""The report's opening: did the synthetic data help, by how much, and how surely."""

import math

import pandas as pd

from surgsynth.evaluate.results import GAIN, HIGH, LOW
from surgsynth.evaluate.rows import REAL_ROWS, row_named
from surgsynth.report.tables import MODELS, downstream_rows


def answers(metrics: pd.DataFrame, domain: str, row: str) -> list[str]:
    """About one row that was named in advance: the best of many would flatter."""
    rows = downstream_rows(metrics[metrics["domain"] == domain])
    if rows.empty:
        return [
            "This study cannot tell whether the synthetic data helps, because it has no labelled "
            "real frames to test on. Add `labelled` to the domain to find out."
        ]
    groups = rows[rows["budget"] != "0"].groupby(["model", "budget"], sort=False)
    return [_answer(own, row, str(model), str(budget)) for (model, budget), own in groups]


def _answer(rows: pd.DataFrame, row: str, model: str, budget: str) -> str:
    means = rows.groupby(["row", "metric"])["value"].mean()
    ours = means[row]
    gain, low, high = ours[GAIN], ours[LOW], ours[HIGH]
    best = max(means[real, "Dice"] for real in set(REAL_ROWS) & set(rows["row"]))
    if math.isnan(low):
        verdict, interval = "Unknown: one held-out video is too few to tell.", "no interval"
    else:
        verdict = "No clear effect."
        if low > 0 or high < 0:
            verdict = "Yes, it helped." if low > 0 else "No, it did harm."
        interval = f"95% interval {low:+.3f} to {high:+.3f}"
    seeds = rows["seed"].nunique()
    caveat = " With one seed, the interval leaves out the luck of training." * (seeds == 1)
    return (
        f"{verdict} With {budget} labelled training video{'s' * (budget != '1')}, {MODELS[model]} "
        f"scores {ours['Dice']:.3f} Dice when it trains on {row_named(row).title}, and "
        f"{best:.3f} at best on real frames alone: {gain:+.3f} ({interval}; "
        f"{ours['Videos']:.0f} held-out videos, {seeds} seed{'s' * (seeds != 1)}).{caveat}"
    )

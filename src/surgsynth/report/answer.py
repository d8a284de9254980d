"""The report's opening: did the synthetic data help, by how much, and how surely."""

import math

import pandas as pd

from surgsynth.config.rows import ROWS, UNTRANSLATED, WITH_SCENES, Run
from surgsynth.evaluate.results import GAIN, HIGH, LOW, PATIENTS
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


def translation_answers(metrics: pd.DataFrame, domain: str, row: str) -> list[str]:
    """Whether that row's set teaches more than the scenes that it was made from."""
    rows, first = downstream_rows(metrics[metrics["domain"] == domain]), ROWS[row].start
    if first is None or not first.rivals or UNTRANSLATED not in set(rows["row"]):
        return []
    models = rows[rows["budget"] == "0"].groupby("model", sort=False)
    return [_answer(own, first.name, str(model), "0") for model, own in models]


def setbacks(metrics: pd.DataFrame, domain: str) -> list[str]:
    """Which methods do worse than no translation at all."""
    own = metrics[metrics["domain"] == domain]
    distances = own[(own["table"] == "quality") & own["metric"].str.startswith("KID")]
    alone = downstream_rows(own).query("budget == '0' and metric == 'Dice'")
    names = alone["row"].astype(str).str.removesuffix("_only")
    measures = [
        ("Further from real frames", "KID", 1, distances.groupby("method")["value"].mean()),
        ("Trains a worse segmenter", "Dice", -1, alone.groupby(names)["value"].mean()),
    ]
    sentences = []
    for words, metric, worse, means in measures:
        scenes = means.get("simulated", math.nan)
        if behind := [f"{name} ({x:.3f})" for name, x in means.items() if worse * (x - scenes) > 0]:
            sentences.append(
                f"{words} than the untranslated scenes ({metric} {scenes:.3f}): "
                + ", ".join(behind)
                + "."
            )
    return sentences


def _answer(rows: pd.DataFrame, row: str, model: str, budget: str) -> str:
    means = rows.groupby(["row", "metric"])["value"].mean()
    ours = means[row]
    gain, low, high = ours[GAIN], ours[LOW], ours[HIGH]
    best = max(means[real, "Dice"] for real in set(ROWS[row].rivals) & set(rows["row"]))
    seeds, patients = rows["seed"].nunique(), ours[PATIENTS]
    if math.isnan(low):
        lack = "one seed" if seeds == 1 else "one held-out patient"
        verdict, interval = f"No verdict: {lack} is too few to tell.", "no interval"
    else:
        verdict = "No clear effect."
        if low > 0 or high < 0:
            verdict = "Yes, it helped." if low > 0 else "No, it did harm."
        interval = f"95% interval {low:+.3f} to {high:+.3f}"
    labels, rival = f"the masks of {_counted(budget, 'patient')}", "at best on real frames alone"
    if budget == "0":
        labels, rival = "no real mask", "on the untranslated scenes"
    return (
        f"{verdict} With {labels}, {MODELS[model]} scores {ours['Dice']:.3f} Dice when it trains "
        f"on {ROWS[row].title}, and {best:.3f} {rival}: {gain:+.3f} ({interval}; "
        f"{_counted(f'{patients:.0f}', 'held-out patient')}, {_counted(str(seeds), 'seed')})."
    )


def segmenter_score(metrics: pd.DataFrame, domain: str, delivered: Run) -> str:
    rows = downstream_rows(metrics[metrics["domain"] == domain], "segmenter")
    if rows.empty:
        return (
            "The segmenter is trained, but has no score: there are no labelled real frames to "
            "test it on. Look at its masks in private/, or label the frames that `surgsynth "
            "suggest` picks."
        )
    own = rows[(rows["budget"] == delivered.budget) & (rows["seed"] == delivered.seed)]
    scores = own.set_index(["row", "metric"])["value"]
    sentence = (
        f"The segmenter scores {scores[delivered.row, 'Dice']:.3f} Dice on "
        f"{_counted(f'{scores[delivered.row, PATIENTS]:.0f}', 'held-out patient')}, and the "
        f"labeller that taught it {scores[WITH_SCENES.name, 'Dice']:.3f}. Both had all the "
        "masks of the training patients."
    )
    unaided = rows[(rows["budget"] == "0") & (rows["metric"] == "Dice")].groupby("row")["value"]
    for name, dice in unaided.mean().items():
        sentence += f" With no real mask, the {ROWS[str(name)].title.lower()} scores {dice:.3f}."
    return sentence


def _counted(count: str, unit: str) -> str:
    return f"{count} {unit}{'s' * (count != '1')}"

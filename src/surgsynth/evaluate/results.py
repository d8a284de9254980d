"""One domain's measurements, gathered in long form."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from surgsynth.config.rows import FAST, LABELLER, ROWS, Run
from surgsynth.evaluate.gain import gain_over_best
from surgsynth.evaluate.overlap import class_scores, false_alarms, mean_of_named, pixel_accuracy
from surgsynth.files import read_json

COLUMNS = ["domain", "table", "method", "model", "metric", "seed", "value"]
SECONDS, GAIN, LOW, HIGH = "s/image", "Dice gain", "Dice gain, low", "Dice gain, high"
TRAINING, EDGES_ONLY, FALSE_ALARMS = "Training, min", "Edges only", "False alarms, %"
# Programs that read metrics.csv know the count by this name.
PATIENTS = "Videos"
Measurement = tuple[str, str, str, str, int | None, float]


def gather_results(
    domain: str,
    quality: Path,
    records: list[Path],
    classes: list[str],
    runs: list[Run],
    judge: str,
    trainings: dict[str, list[str]],
    out: Path,
    curves: Sequence[Path] = (),
    consistency: list[Path] | None = None,
    scores: list[Path] | None = None,
) -> None:
    """`scores` has a file for each run and, within that, for each fold."""
    datasets = [read_json(record) for record in records]
    rows = list(_quality(pd.read_csv(quality)))
    costs = {one["method"]: _costs(one, trainings[one["method"]], curves) for one in datasets}
    for method, values in costs.items():
        rows += [("quality", method, "", metric, None, value) for metric, value in values.items()]
    if consistency and scores:
        rows += _consistency(costs, consistency, judge)
        folds = len(scores) // len(runs)
        files = {run: scores[n * folds : (n + 1) * folds] for n, run in enumerate(runs)}
        rows += _segmenters(files, classes)
    table = pd.DataFrame([(domain, *row) for row in rows], columns=COLUMNS)
    table.astype({"seed": "Int64"}).to_csv(out, index=False)


def _quality(scores: pd.DataFrame) -> Iterator[Measurement]:
    for method, rows in scores.groupby("method", sort=False):
        for metric, seed, value in rows[["metric", "seed", "value"]].to_numpy():
            yield "quality", str(method), "", metric, seed, value
        yield "quality", str(method), "", "Images", None, rows["images"].iloc[0]
        yield "quality", str(method), "", "Reference", None, rows["reference"].iloc[0]


def _costs(dataset: dict, trainings: list[str], curves: Sequence[Path]) -> dict[str, float]:
    timings = [folder / "seconds.json" for folder in curves if folder.name in trainings]
    seconds = sum(read_json(file) if file.exists() else np.nan for file in timings)
    costs = {SECONDS: dataset["seconds_per_image"], TRAINING: seconds / 60}
    return costs | (
        {EDGES_ONLY: 1} if dataset["recipe"].get("as_run", {}).get("edges_only") else {}
    )


def _consistency(costs: dict[str, dict], files: list[Path], model: str) -> Iterator[Measurement]:
    for method, file in zip(costs, files, strict=True):
        confusion = np.load(file)["confusion"].sum(0)
        values = {name: float(mean_of_named(v)) for name, v in class_scores(confusion).items()}
        values |= {"Pixel accuracy": pixel_accuracy(confusion), **costs[method]}
        values |= _total_false_alarms(confusion)
        for metric, value in values.items():
            yield "consistency", method, model, metric, None, value


def _segmenters(files: dict[Run, list[Path]], classes: list[str]) -> Iterator[Measurement]:
    by_patient: dict[tuple[str, str, str], dict[int, np.ndarray]] = defaultdict(dict)
    for run, folds in files.items():
        scores = _pooled(folds)
        cases, confusion = scores["cases"], scores["confusion"]
        patients = [confusion[cases == case].sum(0) for case in np.unique(cases)]
        by_patient[run.model, run.budget, run.row][run.seed] = np.stack(patients)
        for metric, value in _run_scores(scores, classes).items():
            yield (
                _table_of(run.model),
                f"{run.row}@{run.budget}",
                run.model,
                metric,
                run.seed,
                value,
            )
    for (model, budget, row), seeds in by_patient.items():
        rivals = [
            by_patient[k] for name in ROWS[row].rivals if (k := (model, budget, name)) in by_patient
        ]
        if rivals:
            ours, *theirs = (np.stack([one[seed] for seed in seeds]) for one in (seeds, *rivals))
            for metric, value in zip((GAIN, LOW, HIGH), gain_over_best(ours, theirs), strict=True):
                yield _table_of(model), f"{row}@{budget}", model, metric, None, value


def _table_of(model: str) -> str:
    return "segmenter" if model in (LABELLER, FAST) else "downstream"


def _pooled(files: list[Path]) -> dict[str, np.ndarray]:
    """Each fold numbers its own patients from 0."""
    folds = [dict(np.load(file)) for file in files]
    for number, fold in enumerate(folds):
        fold["cases"] = fold["cases"] * len(folds) + number
    by_frame = ("cases", "confusion", "hausdorff")
    return folds[0] | {key: np.concatenate([fold[key] for fold in folds]) for key in by_frame}


def _total_false_alarms(confusion: np.ndarray) -> dict[str, float]:
    alarms = false_alarms(confusion)[1:]
    return {} if np.isnan(alarms).all() else {FALSE_ALARMS: np.nansum(alarms)}


def _run_scores(scores: dict[str, np.ndarray], classes: list[str]) -> dict[str, float]:
    distances, confusion = scores["hausdorff"], scores["confusion"].sum(0)
    # Dropping the misses would reward predicting nothing, so each costs the image's diagonal.
    charged = np.ma.masked_invalid(np.where(np.isinf(distances), scores["diagonal"], distances))
    per_class, is_shown = class_scores(confusion), confusion.sum(1) > 0
    per_class["Hausdorff"] = np.where(is_shown, charged.mean(0).filled(np.nan), np.nan)
    per_class["Misses"] = np.where(is_shown, np.isinf(distances).sum(0), np.nan)
    values = {metric: float(mean_of_named(each)) for metric, each in per_class.items()}
    values |= {"Misses": np.nansum(per_class["Misses"][1:]), PATIENTS: len(set(scores["cases"]))}
    values |= _total_false_alarms(confusion)
    for index, name in enumerate(classes, 1):
        own = per_class if is_shown[index] else {FALSE_ALARMS: false_alarms(confusion)}
        values |= {f"{metric}: {name}": each[index] for metric, each in own.items()}
    return values

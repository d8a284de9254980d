"""One domain's measurements, gathered in long form."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from surgsynth.evaluate.overlap import class_scores, mean_of_named, paired_gain, pixel_accuracy
from surgsynth.evaluate.rows import REAL_ROWS, Run, row_named
from surgsynth.files import read_json

COLUMNS = ["domain", "table", "method", "model", "metric", "seed", "value"]
SECONDS, GAIN, LOW, HIGH = "s/image", "Dice gain", "Dice gain, low", "Dice gain, high"
TRAINING, EDGES_ONLY = "Training, min", "Edges only"
Measurement = tuple[str, str, str, str, int | None, float]


def gather_results(
    domain: str,
    quality: Path,
    records: list[Path],
    classes: list[str],
    runs: list[Run],
    split: str,
    trainings: dict[str, list[str]],
    out: Path,
    curves: Sequence[Path] = (),
    consistency: list[Path] | None = None,
    segmenters: list[Path] | None = None,
) -> None:
    datasets = [read_json(record) for record in records]
    rows = list(_quality(pd.read_csv(quality)))
    costs = {one["method"]: _costs(one, trainings[one["method"]], curves) for one in datasets}
    for method, values in costs.items():
        rows += [("quality", method, "", metric, None, value) for metric, value in values.items()]
    if consistency and segmenters:
        rows += _consistency(costs, consistency, runs[0].model)
        rows += _downstream(dict(zip(runs, segmenters, strict=True)), classes, split)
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
        for metric, value in values.items():
            yield "consistency", method, model, metric, None, value


def _downstream(folders: dict[Run, Path], classes: list[str], split: str) -> Iterator[Measurement]:
    by_video: dict[tuple[str, str, str], list[np.ndarray]] = defaultdict(list)
    for run, folder in folders.items():
        scores = dict(np.load(folder / f"{split}.npz"))
        cases, confusion = scores["cases"], scores["confusion"]
        videos = [confusion[cases == case].sum(0) for case in np.unique(cases)]
        by_video[run.model, run.budget, run.row].append(np.stack(videos))
        for metric, value in _run_scores(scores, classes).items():
            yield "downstream", f"{run.row}@{run.budget}", run.model, metric, run.seed, value
    stacked = {key: np.stack(seeds) for key, seeds in by_video.items()}
    for (model, budget, row), matrices in stacked.items():
        if row not in REAL_ROWS and row_named(row).uses_real:
            rivals = [
                stacked[key] for name in REAL_ROWS if (key := (model, budget, name)) in stacked
            ]
            best = max(rivals, key=lambda m: mean_of_named(class_scores(m.sum(1))["Dice"]).mean())
            for metric, value in zip((GAIN, LOW, HIGH), paired_gain(matrices, best), strict=True):
                yield "downstream", f"{row}@{budget}", model, metric, None, value


def _run_scores(scores: dict[str, np.ndarray], classes: list[str]) -> dict[str, float]:
    distances = scores["hausdorff"]
    # Dropping the misses would reward predicting nothing, so each costs the image's diagonal.
    charged = np.ma.masked_invalid(np.where(np.isinf(distances), scores["diagonal"], distances))
    per_class = class_scores(scores["confusion"].sum(0))
    per_class["Hausdorff"] = charged.mean(0).filled(np.nan)
    per_class["Misses"] = np.isinf(distances).sum(0)
    values = {metric: float(mean_of_named(each)) for metric, each in per_class.items()}
    values |= {"Misses": per_class["Misses"][1:].sum(), "Videos": len(set(scores["cases"]))}
    for metric, each in per_class.items():
        values |= {f"{metric}: {name}": each[index] for index, name in enumerate(classes, 1)}
    return values

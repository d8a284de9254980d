"""The paper's tables, built from the measurements in long form."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from surgsynth.config.rows import ROWS
from surgsynth.evaluate.results import EDGES_ONLY, FALSE_ALARMS, GAIN, HIGH, LOW, SECONDS, TRAINING
from surgsynth.report.formats import Cell, Column, Table

MODELS = {"deeplabv3plus": "DeepLabV3+", "upernet": "UPerNet", "segformer": "SegFormer"}
FALSE_ALARM_NOTE = " False alarms are pixels given to a class that the truth never shows."
COUNTS = ("Images", "Reference")
OVERLAP = [Column("Dice", 1), Column("IoU", 1), Column("Hausdorff", -1, 1), Column("Misses", -1, 1)]


def read_metrics(*files: Path) -> pd.DataFrame:
    def read(file: Path) -> pd.DataFrame:
        # As text first: a domain may be called NA, or 2024.
        table = pd.read_csv(file, dtype=str, keep_default_na=False)
        seeds, values = (pd.to_numeric(table[name]) for name in ("seed", "value"))
        return table.assign(seed=seeds.astype("Int64"), value=values)

    return pd.concat(map(read, files), ignore_index=True)


def downstream_rows(metrics: pd.DataFrame, table: str = "downstream") -> pd.DataFrame:
    """With `method`, such as `cd1_then_real@3`, split into its row and its label budget."""
    rows = metrics[metrics["table"] == table]
    parts = [method.split("@") for method in rows["method"]]
    return rows.assign(row=[row for row, _ in parts], budget=[budget for _, budget in parts])


def build_tables(metrics: pd.DataFrame) -> list[Table]:
    downstream = downstream_rows(metrics)
    return [
        _segmenter(downstream_rows(metrics, "segmenter")),
        _quality(metrics[metrics["table"] == "quality"]),
        _consistency(metrics[metrics["table"] == "consistency"]),
        _downstream(downstream),
        _per_class(downstream),
    ]


def write_tables(results: list[Path], out: Path) -> None:
    metrics = read_metrics(*results)
    out.mkdir()
    metrics.to_csv(out / "metrics.csv", index=False)
    for table in build_tables(metrics):
        table.write(out)


def _fill(
    table: Table, rows: pd.DataFrame, rivals: list[str], label: Callable[..., Sequence[str]]
) -> Table:
    """One line for each method. Lines that agree in the `rivals` columns compete for bold."""
    for key, group in rows.groupby(rivals, sort=False):
        competing = []
        for method, own in group.groupby("method", sort=False):
            cells = [_cell(own, column.name) for column in table.columns]
            title = f"{method} (edges only)" if EDGES_ONLY in set(own["metric"]) else method
            table.rows.append((list(label(*key, title)), cells))
            if method != "real":
                competing.append(cells)
        table.mark_best(competing)
    return table


def _cell(rows: pd.DataFrame, metric: str) -> Cell:
    values, low, high = (rows.loc[rows["metric"] == name, "value"] for name in (metric, LOW, HIGH))
    interval = (low.mean(), high.mean()) if metric == GAIN and len(values) else None
    too_few = len(values) > 0 and values.isna().all() and set(rows["table"]) == {"quality"}
    note = "too few images" if too_few and metric != TRAINING else ""
    return Cell(values.mean(), values.std(), interval, note=note)


def _false_alarms(rows: pd.DataFrame) -> list[Column]:
    """Only where the truth lacks a class."""
    return [Column(FALSE_ALARMS, -1, 2)] * (FALSE_ALARMS in set(rows["metric"]))


def _title(method: str) -> str:
    return ROWS[method.partition("@")[0]].title


def _segmenter(rows: pd.DataFrame) -> Table:
    caption = (
        "The labeller, and the fast segmenter that it teaches, on held-out patients: means over "
        "the named classes, ± standard deviation over seeds. Dice is the overlap with the true "
        "masks, where 1 is perfect. The row with no synthetic data has the same backbone and "
        "self-training, so the gain over it is what the synthetic images add; it comes with a 95% "
        "interval over patients and seeds."
    )
    by_class = [Column(name, 1) for name in rows["metric"].unique() if name.startswith("Dice: ")]
    columns = [Column("Dice", 1), Column("IoU", 1), *by_class, *_false_alarms(rows), Column(GAIN)]
    table = Table("segmenter", caption, ["Domain", "Labelled videos", "Model"], columns)
    return _fill(table, rows, ["domain", "budget"], lambda *key: [*key[:2], _title(key[2])])


def _quality(rows: pd.DataFrame) -> Table:
    columns = []
    for name in rows["metric"].unique():
        if name not in (*COUNTS, SECONDS, TRAINING, EDGES_ONLY):
            higher = any(word in name.lower() for word in ("density", "coverage", "diversity"))
            columns.append(
                Column(name, 1 if higher else -1, 1 if name.startswith(("FD", "CFID")) else 3)
            )
    caption = (
        "Each set against held-out real frames, on equal numbers of images, inside the lens. FD, "
        "KID and MMD are distances between the sets. Density is how closely the images crowd "
        "around real frames, and coverage the share of real frames that have one near. "
        "Mean ± standard deviation over random draws of the images. The real row is frames of "
        "other patients than the reference: it shows what a perfect method would score."
    )
    if set(rows["domain"]) - set(rows.loc[rows["method"] == "real", "domain"]):
        caption += " A domain without that row has one patient, and its training frames stand in."
    columns += [Column(TRAINING, digits=1), *(Column(name, digits=0) for name in COUNTS)]
    return _fill(
        Table("quality", caption, ["Domain", "Method"], columns), rows, ["domain"], lambda *k: k
    )


def _consistency(rows: pd.DataFrame) -> Table:
    columns = [
        Column("Pixel accuracy", 1),
        Column("IoU", 1),
        Column("Dice", 1),
        *_false_alarms(rows),
        Column(SECONDS, -1),
        Column(TRAINING, digits=1),
    ]
    caption = (
        "A segmenter trained on real frames reads each method's images, and is scored against the "
        "scenes' masks. IoU and Dice are means over the named classes. Time is from files to "
        "files, without loading the model. Training counts every network that the method uses."
    )
    table = Table("consistency", caption, ["Domain", "Method"], columns)
    return _fill(table, rows, ["domain"], lambda *key: key)


def _training_labels(domain: str, model: str, budget: str, *rest: str) -> list[str]:
    *class_name, method = rest
    return [domain, MODELS[model], budget, *class_name, _title(method)]


def _downstream(rows: pd.DataFrame) -> Table:
    caption = (
        "Segmenters scored on held-out patients: means over the named classes that the truth "
        "shows, ± standard deviation over seeds. Hausdorff distance is in pixels at the working "
        "size; a miss is a class that only one of prediction and truth shows in a frame, and costs "
        "the frame's diagonal. The gain is over the best real-only row or, with no labelled video, "
        "over the untranslated scenes. It has a 95% interval over patients and seeds. In a mixed "
        "phase, the synthetic set gets the share of three labelled videos."
    ) + FALSE_ALARM_NOTE * len(_false_alarms(rows))
    labels = ["Domain", "Model", "Labelled videos", "Training"]
    table = Table("downstream", caption, labels, [*OVERLAP, *_false_alarms(rows), Column(GAIN)])
    return _fill(table, rows, ["domain", "model", "budget"], _training_labels)


def _per_class(rows: pd.DataFrame) -> Table:
    rows = rows[[": " in metric for metric in rows["metric"]]] if len(rows) else rows
    parts = [metric.split(": ", 1) for metric in rows["metric"]]
    rows = rows.assign(metric=[metric for metric, _ in parts], name=[name for _, name in parts])
    labels = ["Domain", "Model", "Labelled videos", "Class", "Training"]
    columns = [*OVERLAP, *_false_alarms(rows)]
    table = Table("downstream_classes", "The downstream scores of each class.", labels, columns)
    return _fill(table, rows, ["domain", "model", "budget", "name"], _training_labels)

"""Training curves, Dice against the label budget, and quality against time."""

from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from surgsynth.config.rows import ROWS
from surgsynth.data.images import pngs_in, read_rgb
from surgsynth.evaluate.results import SECONDS
from surgsynth.files import read_json
from surgsynth.report.tables import MODELS, downstream_rows, read_metrics

matplotlib.rcParams.update(
    {"axes.spines.top": False, "axes.spines.right": False, "text.parse_math": False, "font.size": 9}
)


def draw_curves(curves: list[Path], out: Path) -> None:
    figure = Figure((12, 2 * len(curves)), dpi=110, layout="constrained")
    grid = figure.add_gridspec(len(curves), 8)
    for row, folder in enumerate(curves):
        losses = pd.read_csv(folder / "losses.csv", index_col="step")
        axes = figure.add_subplot(grid[row, :2], title=folder.name, xlabel="step", ylabel="loss")
        smooth = losses.rolling(max(1, len(losses) // 40), min_periods=1).mean()
        axes.plot(smooth, label=list(smooth.columns))
        axes.legend(frameon=False)
        scored = read_json(file) if (file := folder / "validation.json").exists() else None
        for column, file in enumerate(pngs_in(folder), 2):
            step = int(file.stem)
            title = f"step {step}"
            if scored:
                title += f"\nerror {scored['errors'][str(step)]:.3f}"
                title += ", kept" * (step == scored["kept"])
            axes = figure.add_subplot(grid[row, column])
            axes.set_title(title, fontsize=10)
            axes.imshow(read_rgb(file))
            axes.set_axis_off()
    figure.savefig(out)


def draw_budgets(results: Path, out: Path) -> None:
    rows = downstream_rows(read_metrics(results))
    rows = rows[rows["metric"] == "Dice"]
    budgets = sorted(set(rows["budget"]), key=lambda b: float("inf" if b == "all" else b))
    models = list(rows.groupby("model", sort=False))
    figure = Figure((3 + 4 * len(models), 3.6), dpi=110, layout="constrained")
    panels = figure.subplots(1, len(models), sharey=True, squeeze=False)[0]
    for axes, (model, own) in zip(panels, models, strict=True):
        names = [name for name in own["row"].unique() if ROWS[name].phase.uses_real]
        for number, name in enumerate(names):
            # A synthetic set's line begins at no labelled video.
            start = ROWS[name].start
            line = own[own["row"].isin([name, start and start.name])]
            dice = line.groupby("budget")["value"].agg(["mean", "std"]).reindex(budgets)
            places = [place + 0.02 * (number - len(names) / 2) for place in range(len(budgets))]
            style = "o-" if start else "s--"
            title = ROWS[name].title
            axes.errorbar(places, dice["mean"], dice["std"].fillna(0), fmt=style, ms=4, label=title)
        axes.set_xticks(range(len(budgets)), budgets)
        axes.set(title=MODELS[str(model)], xlabel="labelled training videos", ylabel="Dice")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(out)


def draw_quality_against_time(results: Path, out: Path) -> None:
    metrics = read_metrics(results)
    quality = metrics[metrics["table"] == "quality"]
    figure = Figure((7, 4.4), dpi=110, layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="seconds per image")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    for metric, rows in quality[quality["metric"].str.startswith("KID")].groupby("metric"):
        axes.set_ylabel(f"{metric}, lower is better")
        for number, (method, own) in enumerate(rows.groupby("method", sort=False)):
            mean, spread = own["value"].mean(), own["value"].std()
            if method == "real":
                axes.axhline(mean, color="grey", linestyle="--", label="real frames")
                continue
            marker = "os^"[number // 10 % 3]  # There are ten colours.
            timing = quality[(quality["method"] == method) & (quality["metric"] == SECONDS)]
            axes.errorbar(timing["value"], [mean], [spread], fmt=marker, label=str(method))
        figure.legend(loc="outside right center", frameon=False)
    figure.savefig(out)

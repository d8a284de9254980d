"""The sweep's result: Dice on the validation videos for each way of sampling."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from surgsynth.config.sections import Sampling
from surgsynth.evaluate.overlap import class_scores, mean_of_named
from surgsynth.progress import log


def draw_sweep(scores: list[Path], cells: list[Sampling], table: Path, out: Path) -> None:
    """`scores` lists each cell's seeds and folds in turn."""
    confusions = np.stack([np.load(file)["confusion"].sum(0) for file in scores])
    dice = mean_of_named(class_scores(confusions)["Dice"]).reshape(len(cells), -1).mean(1)
    controls = [", ".join(f"{k}: {v:g}" for k, v in (c.control or {}).items()) for c in cells]
    results = pd.DataFrame({"strength": c.strength, "guidance": c.guidance} for c in cells)
    results = results.assign(control=controls, Dice=dice)
    ranked = results.sort_values("Dice", ascending=False)
    ranked.to_csv(table, index=False, float_format="%.4g")
    log.info("Best on the validation videos: %s", ranked.iloc[0].to_dict())
    panels = list(results.groupby("control", sort=False))
    figure = Figure((1 + 3 * len(panels), 3), dpi=110, layout="constrained")
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (control, own) in zip(row, panels, strict=True):
        grid = own.pivot_table("Dice", "strength", "guidance")
        colors = axes.imshow(
            grid,
            "YlGnBu_r",
            vmin=np.nanmin(dice),
            vmax=np.nanmax(dice),
            origin="lower",
            aspect="auto",
        )
        for (y, x), value in np.ndenumerate(grid.to_numpy()):
            box = {"color": "white", "alpha": 0.8}
            axes.text(x, y, f"{value:.3f}", ha="center", va="center", bbox=box)
        axes.set_xticks(range(grid.shape[1]), map(str, grid.columns))
        axes.set_yticks(range(grid.shape[0]), map(str, grid.index))
        axes.set(title=str(control), xlabel="guidance", ylabel="strength")
    figure.colorbar(colors, ax=list(row), label="Dice, trained on synthetic alone")
    figure.savefig(out)

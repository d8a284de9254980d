"""The temporal table, and slices through time."""

from pathlib import Path

import numpy as np

from surgsynth.config.clips import GAPS
from surgsynth.config.sections import Networks
from surgsynth.data.images import pngs_in, read_rgb, resize, shape_of
from surgsynth.data.sheet import draw_sheet
from surgsynth.evaluate.distances import kernel_distance
from surgsynth.evaluate.quality import metric_names
from surgsynth.report.formats import Cell, Column, Table

SLICED_CLIPS, SLICED_FRAMES = 4, 200
CAPTION = (
    "The warp error is the mean difference, in levels of 255, between a frame and one that many "
    "frames later that is moved back along the flow, outside occlusions. Highlights move, so the "
    "scenes' own is not zero; the excess is over theirs, on the same clips. Blur also lowers the "
    "error, so read it beside sharpness, the mean size of the Laplacian, and KID, the distance "
    "from held-out real frames. KID is rough on a few clips."
)


def write_temporal(
    scores: list[Path],
    references: list[Path],
    domains: list[str],
    rows: list[str],
    networks: Networks,
    out: Path,
) -> None:
    """`scores` has each domain's rows in turn. The first row is the scenes'."""
    columns = [Column(f"Warp error, gap {gap}", -1, 2) for gap in GAPS]
    columns += [Column(f"Excess, gap {gap}", -1, 2) for gap in GAPS]
    columns += [Column("Sharpness", 0, 2), Column(metric_names(networks)["kernel"], -1)]
    table = Table("temporal", CAPTION, ["Domain", "Method"], [*columns, Column("Clips", 0, 0)])
    files = iter(scores)
    for domain, reference in zip(domains, map(np.load, references), strict=True):
        own = [np.load(next(files)) for _ in rows]
        for title, one in zip(rows, own, strict=True):
            *errors, sharpness = _means(one["sums"])
            excess = errors - _means(own[0]["sums"][np.isin(own[0]["clips"], one["clips"])])[:-1]
            values = [*errors, *excess, sharpness, _kid(one["features"], reference)]
            table.rows.append(([domain, title], [*map(Cell, values), Cell(len(one["clips"]))]))
    out.mkdir()
    table.write(out)


def _means(sums: np.ndarray) -> np.ndarray:
    totals, counts = sums.sum(0).T
    return totals / np.where(counts, counts, np.nan)


def _kid(features: np.ndarray, reference: np.ndarray) -> float:
    """One frame of each clip at a time, since KID takes its samples to be independent."""
    if min(len(features), len(reference)) < 2:
        return np.nan
    return float(np.mean([kernel_distance(reference, some) for some in features.swapaxes(0, 1)]))


def draw_slices(folders: list[Path], rows: list[str], out: Path) -> None:
    """A clip's middle line in each frame, with time running down. Flicker shows as stripes."""
    names = [{path.name for path in folder.iterdir() if path.is_dir()} for folder in folders]
    lines = []
    for name in sorted(set.intersection(*names) or names[0])[:SLICED_CLIPS]:
        clips = (pngs_in(folder / name / "images")[:SLICED_FRAMES] for folder in folders)
        lines.append([_slice(list(files)) for files in clips if files])
    draw_sheet(lines, rows).save(out)


def _slice(files: list[Path]) -> np.ndarray:
    middles = np.stack([(image := read_rgb(file))[len(image) // 2] for file in files])
    return resize(middles, shape_of(image))

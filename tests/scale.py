"""Measures how the workflow scales: `python tests/scale.py EMPTY_FOLDER`. It takes minutes."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from helpers import SMOKE, snakemake

from surgsynth.cli import main
from surgsynth.data.images import write_png


def write_frames(folder, count):
    rng = np.random.default_rng(0)
    for n in range(count):
        video = f"video{n % 80 + 1:02d}"
        write_png(
            folder / video / f"{video}_{n:06d}.png", rng.integers(0, 256, (24, 32, 3), np.uint8)
        )


def peak_memory(folder, target, frames, scenes):
    name = f"{frames}-frames"
    if not (folder / name).exists():
        write_frames(folder / name, frames)
    study = {"name": name, "frames": name, "methods": ["recolored", "cd1"]}
    study |= {"simulate": {"scenes": scenes}, "translate": {"shard_size": scenes}}
    study |= {"finetune": {"mirror": False}, "prepare": {"held_out_share": 0.05}}
    (folder / "scale.yaml").write_text(json.dumps(study))
    snakemake(folder, target, study=(SMOKE, "scale.yaml"))
    jobs = pd.DataFrame(
        json.loads(f.read_text()) for f in folder.glob(f"results/{name}/logs/**/*.json")
    )
    return jobs.groupby("rule")["peak_memory_mb"].max().rename(name)


def dry_run_seconds(folder, frames):
    """The full study, with these frames as Cholec80 and one labelled frame in each split."""
    for video in ("video01", "video12"):
        for ending in ("", "_watershed_mask"):
            file = folder / f"data/cholecseg8k/{video}/{video}_00080/frame_1_endo{ending}.png"
            write_png(file, np.full((8, 8), 50, np.uint8))
    for video in ("01", "02"):
        for file in ("image00", "mask00_liver"):
            write_png(
                folder / f"data/dsad/multilabel/{video}/{file}.png", np.ones((8, 8), np.uint8)
            )
    for file in ("images/manual_syn/1", "semantic_masks/manual_syn/1"):
        write_png(folder / f"data/sisvse/{file}.png", np.ones((8, 8), np.uint8))
    (folder / "data/sisvse/category.json").write_text('{"liver": 1, "stomach": 2, "pancreas": 3}')
    for file in ("inputs/img1", "labels/lbl1"):
        write_png(folder / f"data/pfeiffer/patient/{file}.png", np.zeros((8, 8), np.uint8))
    write_png(folder / "data/cholect50/VID01/0.png", np.ones((8, 8), np.uint8))
    (folder / "data/cholec80").symlink_to(folder / f"{frames}-frames")
    started = time.perf_counter()
    snakemake(folder, "--dry-run", study=["config/paper-study.yaml"], profile="slurm")
    return time.perf_counter() - started


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    main(["init", str(folder)])
    sizes = [("evaluate", 1000, 300), ("evaluate", 10_000, 3000), ("prepare", 100_000, 1)]
    print(pd.concat([peak_memory(folder, *size) for size in sizes], axis=1).to_string())
    print(f"Dry run with 100,000 frames: {dry_run_seconds(folder, 100_000):.1f} s")

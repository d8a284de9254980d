"""Times each stage at two sizes, on one core: `python tests/timings.py EMPTY_FOLDER STUDENT`."""

import json
import sys
import time
from pathlib import Path

import pandas as pd
from helpers import run, snakemake

from surgsynth.cli import main

STUDY = ("config/demo.yaml", "size.yaml")


def seconds(function, *arguments, **options):
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def timings(folder, student, scale):
    name, scenes = f"x{scale}", f"results/x{scale}/scenes/phantom"
    study = {
        "name": name,
        "domains": {"phantom": {"phantom": {"videos": 10, "frames_per_video": 5 * scale}}},
        "methods": ["recolored"],
        "prepare": {"max_frames": None},
        "simulate": {"scenes": 50 * scale},
        "evaluate": {"samples": 20 * scale},
        "downstream": {"steps": 3 * scale, "methods": ["recolored"], "labelled_videos": ["all"]},
    }
    (folder / "size.yaml").write_text(json.dumps(study))
    dry_run = seconds(snakemake, folder, "--dry-run", study=STUDY)
    whole = seconds(snakemake, folder, "--cores", 1, study=STUDY)
    jobs = pd.DataFrame(
        json.loads(f.read_text()) for f in folder.glob(f"results/{name}/logs/**/*.json")
    )
    times = jobs.sort_values("started").groupby("rule", sort=False)["seconds"].max()
    times["snakemake, for each job"] = (whole - jobs["seconds"].sum()) / len(jobs)
    times["snakemake, dry run"], times["snakemake, whole"] = dry_run, whole
    few = folder / f"few{scale}"
    for file in sorted((folder / scenes).glob("*/*.png")):
        if int(file.stem.removeprefix("scene")) < 5 * scale:
            (few / file.parent.name).mkdir(parents=True, exist_ok=True)
            (few / file.parent.name / file.name).symlink_to(file)
    (few / "classes.json").symlink_to(folder / scenes / "classes.json")
    dataset = f"results/{name}/datasets/phantom/recolored"
    for command in (
        ["--help"],
        ["check", scenes],
        ["translate", "--model", student, "--scenes", few, "--out", f"translated{scale}"],
        ["export", dataset, "--format", "coco", "--out", f"coco{scale}"],
    ):
        times[f"surgsynth {command[0]}"] = seconds(run, ["surgsynth", *command], folder)
    return times.rename(name)


if __name__ == "__main__":
    folder, student = (Path(argument).resolve() for argument in sys.argv[1:])
    main(["init", str(folder)])
    print(
        pd.concat([timings(folder, student, scale) for scale in (1, 10)], axis=1)
        .round(2)
        .to_string()
    )

"""`surgsynth init` and `fetch-models`."""

import argparse
import shutil
from pathlib import Path

from surgsynth.cli.arguments import Commands, user_path
from surgsynth.errors import refuse

RUN = "snakemake --profile profiles/local --configfile"


def register(commands: Commands) -> None:
    init = commands.add_parser("init", help="make a working folder: Snakefile, config/, profiles/")
    init.add_argument("folder", type=user_path)
    init.set_defaults(run=_init)

    fetch = commands.add_parser("fetch-models", help="download what a study needs to run offline")
    fetch.add_argument("study", type=user_path, nargs="+")
    fetch.set_defaults(run=_fetch_models)


def _init(options: argparse.Namespace) -> None:
    template = Path(__file__).parents[1] / "template"
    names = [part.name for part in template.iterdir() if part.name != "__pycache__"]
    taken = [
        options.folder / name for name in [*names, "slurm"] if (options.folder / name).exists()
    ]
    refuse("Nothing was written, because these exist already", taken)
    shutil.copytree(
        template, options.folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True
    )
    (options.folder / "slurm").symlink_to("profiles/slurm")
    print(f"In {options.folder}, run the demo:\n  {RUN} config/demo.yaml")
    print(f"For your own videos, set `frames` in this file, and run:\n  {RUN} config/videos.yaml")


def _fetch_models(options: argparse.Namespace) -> None:
    from surgsynth.config.load import read_study
    from surgsynth.workflow.preflight import fetch_models, needed_models

    study = read_study(options.study)
    fetch_models(study)
    for model in needed_models(study):
        print(f"{model.name}: {model.local()}")

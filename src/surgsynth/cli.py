"""The `surgsynth` command. Each subcommand imports what it needs, so that help is instant."""

import argparse
import json
import shutil
import sys
from dataclasses import asdict
from pathlib import Path

from surgsynth.bench.names import CASES
from surgsynth.errors import BadFile, Finding, UserError, refuse

DEMO = "snakemake --profile profiles/local --configfile config/demo.yaml"


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    from surgsynth.progress import start_logging

    start_logging()
    try:
        return options.run(options) or 0
    except (UserError, OSError) as error:
        print(error, file=sys.stderr)
        return 2


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("surgsynth", description="Labelled synthetic surgical images.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    init = commands.add_parser("init", help="make a working folder: Snakefile, config/, profiles/")
    init.add_argument("folder", type=_path)
    init.set_defaults(run=_init)

    check = commands.add_parser("check", help="say what is in a folder or study, and what is wrong")
    check.add_argument("path", type=_path, help="a study's YAML, or a folder")
    check.add_argument("--json", action="store_true")
    check.add_argument("--sheets", type=_path, default="results/check", help="where overlays go")
    check.set_defaults(run=_check)

    fetch = commands.add_parser("fetch-models", help="download what a study needs to run offline")
    fetch.add_argument("study", type=_path, nargs="+")
    fetch.set_defaults(run=_fetch_models)

    translate = commands.add_parser("translate", help="run a trained model on a folder of scenes")
    for name in ("--model", "--scenes", "--out"):
        translate.add_argument(name, type=_path, required=True, metavar="DIR")
    translate.add_argument("--steps", type=int, nargs="+", default=[1], metavar="N")
    translate.add_argument("--study", type=_path, nargs="+", help="take the settings from a study")
    translate.add_argument("--autoencoder", type=_path, metavar="DIR", help="a light one")
    translate.set_defaults(run=_translate)

    for command in (check, translate):
        command.add_argument("--layout", help="a public set's name, or a layout file")
        command.add_argument("--labels", type=_path, help="a label table, if not classes.json")

    export = commands.add_parser("export", help="write a data set in another format")
    export.add_argument("dataset", type=_path)
    export.add_argument(
        "--format", choices=["coco", "yolo", "nnunet", "huggingface"], required=True
    )
    export.add_argument("--out", type=_path, required=True, metavar="DIR")
    export.set_defaults(run=_export)

    bench = commands.add_parser("bench", help="time translation, training and recolouring")
    bench.add_argument("--repeats", type=int, choices=range(1, 100), default=3, metavar="N")
    bench.add_argument("--cases", nargs="+", choices=CASES, default=CASES, metavar="CASE")
    bench.add_argument("--no-compile", action="store_true", help="start sooner, on both sides")
    bench.set_defaults(run=_bench)

    random = commands.add_parser("random-models", help="save full-size models with random weights")
    random.add_argument("folder", type=_path)
    random.set_defaults(run=_random_models)
    return parser


def _init(options: argparse.Namespace) -> None:
    template = Path(__file__).with_name("template")
    names = [part.name for part in template.iterdir() if part.name != "__pycache__"]
    taken = [
        options.folder / name for name in [*names, "slurm"] if (options.folder / name).exists()
    ]
    refuse("Nothing was written, because these exist already", taken)
    shutil.copytree(
        template, options.folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True
    )
    (options.folder / "slurm").symlink_to("profiles/slurm")
    print(f"In {options.folder}, run:\n{DEMO}")


def _check(options: argparse.Namespace) -> int:
    from surgsynth.data.check import Survey, show_surveys

    try:
        surveys = _surveys(options)
    except UserError as error:
        finding = (
            error.finding if isinstance(error, BadFile) else Finding(str(options.path), str(error))
        )
        surveys = {"": Survey(str(options.path), errors=[finding])}
    if options.json:
        errors = list(dict.fromkeys(error for one in surveys.values() for error in one.errors))
        summary = {
            "items": sum(one.items for one in surveys.values()),
            "videos": sum(one.videos for one in surveys.values()),
            "skipped": [
                asdict(f) for f in dict.fromkeys(f for s in surveys.values() for f in s.skipped)
            ],
            "errors": [asdict(error) for error in errors],
        }
        print(json.dumps(summary))
        return 2 if errors else 0
    show_surveys(surveys, options.sheets)
    print("The input is usable.")
    return 0


def _surveys(options: argparse.Namespace) -> dict:
    from surgsynth.config.load import read_study
    from surgsynth.config.sources import Source
    from surgsynth.data.check import Survey, survey_domains, survey_folder
    from surgsynth.runtime import available_cores
    from surgsynth.workflow.plan import Plan
    from surgsynth.workflow.preflight import input_problems

    if options.path.suffix.lower() not in (".yaml", ".yml"):
        source = Source(path=options.path, layout=options.layout, labels=options.labels)
        return {options.path.resolve().name: survey_folder(source, available_cores())}
    study = read_study([options.path])
    surveys = survey_domains(study.domains, study.prepare, available_cores())
    if problems := list(input_problems(Plan(study))):
        surveys["study"] = Survey(str(options.path), errors=problems)
    return surveys


def _fetch_models(options: argparse.Namespace) -> None:
    from surgsynth.config.load import read_study
    from surgsynth.workflow.preflight import fetch_models, needed_models

    study = read_study(options.study)
    fetch_models(study)
    for model in needed_models(study):
        print(f"{model.name}: {model.local()}")


def _translate(options: argparse.Namespace) -> None:
    from surgsynth.config.load import read_study
    from surgsynth.config.sources import Source
    from surgsynth.config.study import Study
    from surgsynth.translate.command import translate_folder

    study = read_study(options.study) if options.study else Study.model_construct()
    scenes = Source(path=options.scenes, layout=options.layout, labels=options.labels)
    steps = sorted(set(options.steps))
    translate_folder(options.model, scenes, options.out, steps, study, options.autoencoder)
    print(f"Wrote {options.out}")


def _export(options: argparse.Namespace) -> None:
    from surgsynth.share.export import export

    export(options.dataset, options.format, options.out)
    print(f"Wrote {options.out}")


def _bench(options: argparse.Namespace) -> None:
    from surgsynth.bench.run import run_bench

    out = Path("results/bench/bench.csv")
    table = run_bench(out, options.cases, options.repeats, not options.no_compile)
    print(table.to_string(index=False))


def _random_models(options: argparse.Namespace) -> None:
    from surgsynth.diffusion.full_size import save_random_models

    save_random_models(options.folder)

"""`surgsynth check`."""

import argparse
import json
from dataclasses import asdict

from surgsynth.cli.arguments import Commands, add_source_options, user_path
from surgsynth.errors import BadFile, Finding, UserError


def register(commands: Commands) -> None:
    check = commands.add_parser("check", help="say what is in a folder or study, and what is wrong")
    check.add_argument("path", type=user_path, help="a study's YAML, or a folder")
    check.add_argument("--json", action="store_true")
    check.add_argument(
        "--sheets", type=user_path, default="results/check", help="where overlays go"
    )
    check.set_defaults(run=_check)
    add_source_options(check)


def _check(options: argparse.Namespace) -> int:
    from surgsynth.data.check import show_surveys
    from surgsynth.data.survey import Survey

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
            "patients": len({name for one in surveys.values() for name in one.patients}),
            "labelled": sum(one.labelled for one in surveys.values()),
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
    from surgsynth.data.check import survey_domains
    from surgsynth.data.check_folder import survey_folder
    from surgsynth.data.survey import Survey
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

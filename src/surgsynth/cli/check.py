"""`surgsynth check`."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict

from surgsynth.cli.arguments import Commands, add_source_options, user_path
from surgsynth.errors import BadFile, Finding, UserError

STUDY_SUFFIXES = (".yaml", ".yml", ".json")


def register(commands: Commands) -> None:
    check = commands.add_parser("check", help="say what is in a folder or study, and what is wrong")
    check.add_argument(
        "paths", type=user_path, nargs="+", metavar="PATH", help="a folder, or a study's files"
    )
    check.add_argument("--json", action="store_true")
    check.add_argument(
        "--sheets", type=user_path, default="results/check", help="where overlays go"
    )
    check.set_defaults(run=_check)
    add_source_options(check)


def _check(options: argparse.Namespace) -> int:
    from surgsynth.data.check import show_surveys
    from surgsynth.data.survey import Survey

    first = str(options.paths[0])
    notes: list[str] = []
    try:
        # Standard output is for the JSON alone, and decoders print their complaints.
        with redirect_stdout(sys.stderr if options.json else sys.stdout):
            surveys = _surveys(options, notes)
    except UserError as error:
        if not options.json:
            raise
        surveys = {"": Survey(first, errors=_findings(error, first))}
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
            "notes": [note for one in surveys.values() for note in getattr(one, "notes", ())]
            + notes,
            "errors": [asdict(error) for error in errors],
        }
        print(json.dumps(summary))
        return 2 if errors else 0
    show_surveys(surveys, options.sheets)
    print(*notes, "The input is usable.", sep="\n")
    return 0


def _findings(error: UserError, default: str) -> list[Finding]:
    if isinstance(error, BadFile):
        return [error.finding]
    return getattr(error, "findings", None) or [Finding(default, str(error))]


def _surveys(options: argparse.Namespace, notes: list[str]) -> dict:
    from surgsynth.config.load import file_with_key, read_study
    from surgsynth.config.sources import Source
    from surgsynth.data.check import survey_domains
    from surgsynth.data.check_folder import survey_folder
    from surgsynth.data.survey import Survey
    from surgsynth.runtime import available_cores
    from surgsynth.workflow.plan import Plan
    from surgsynth.workflow.power import power_notes
    from surgsynth.workflow.preflight import input_problems

    first, *others = paths = options.paths
    if others and any(path.is_dir() for path in paths):
        raise UserError("Give one folder, or the files of one study.")
    if first.is_dir() or not (others or first.suffix.lower() in STUDY_SUFFIXES):
        source = Source(path=first, layout=options.layout, labels=options.labels)
        return {first.resolve().name: survey_folder(source, available_cores())}
    if options.layout or options.labels:
        raise UserError(
            "--layout and --labels are for a folder. A study gives them in its sources."
        )
    study = read_study(paths)
    surveys = survey_domains(study.domains, study.prepare, available_cores())
    plan = Plan(study)
    if problems := list(input_problems(plan)):
        # Some of these name a key, in place of a file.
        named = [(file_with_key(paths, problem.file), problem) for problem in problems]
        errors = [Finding(file, str(problem)) if file else problem for file, problem in named]
        surveys["study"] = Survey(str(first), errors=errors)
    else:
        notes += power_notes(plan)
    return surveys

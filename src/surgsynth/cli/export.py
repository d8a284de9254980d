"""`surgsynth export`."""

import argparse
from typing import TYPE_CHECKING

from surgsynth.cli.arguments import Commands, add_source_options, user_path
from surgsynth.errors import UserError

if TYPE_CHECKING:
    from surgsynth.workflow.plan import DomainPlan


def register(commands: Commands) -> None:
    export = commands.add_parser("export", help="write a data set in another format")
    export.add_argument("dataset", type=user_path)
    export.add_argument(
        "--format", choices=["coco", "yolo", "nnunet", "huggingface", "mp4", "davis"], required=True
    )
    export.add_argument("--out", type=user_path, required=True, metavar="DIR")
    export.add_argument("--study", type=user_path, nargs="+", help="use this study's classes")
    export.add_argument("--domain", help="which of the study's domains, if it has several")
    export.add_argument(
        "--real-val", action="store_true", help="validate on the study's held-out real frames"
    )
    export.add_argument("--kinds", action="store_true", help="a class for each kind of instrument")
    export.set_defaults(run=_export)
    add_source_options(export)


def _export(options: argparse.Namespace) -> None:
    from surgsynth.config.sources import Source
    from surgsynth.datasets.export import export

    if not options.study and (options.domain or options.real_val):
        raise UserError("--domain and --real-val need --study.")
    source = Source(path=options.dataset, layout=options.layout, labels=options.labels)
    domain = _domain(options) if options.study else None
    warning = export(source, options.format, options.out, domain, options.real_val, options.kinds)
    print(f"Wrote {options.out}", *filter(None, [warning]), sep="\n")


def _domain(options: argparse.Namespace) -> "DomainPlan":
    from surgsynth.config.load import read_study
    from surgsynth.workflow.plan import Plan

    domains = Plan(read_study(options.study)).domains
    # A study's sets lie in folders that are named after their domain.
    implied = next(iter(domains)) if len(domains) == 1 else options.dataset.resolve().parent.name
    if (name := options.domain or implied) not in domains:
        raise UserError(f"Name one of the study's domains with --domain: {', '.join(domains)}.")
    return domains[name]

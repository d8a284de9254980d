"""The `surgsynth` command. Each subcommand imports what it needs, so that help is instant."""

import argparse
import sys

from surgsynth.cli import bench, check, export, predict, study, translate
from surgsynth.errors import UserError


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    from surgsynth.files import in_words
    from surgsynth.progress import start_logging

    start_logging()
    try:
        return options.run(options) or 0
    except (UserError, OSError) as error:
        print(in_words(error), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("surgsynth", description="Labelled synthetic surgical images.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    for module in (study, check, predict, translate, export, bench):
        module.register(commands)
    return parser

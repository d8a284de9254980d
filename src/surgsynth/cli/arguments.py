"""What several commands' arguments share."""

import argparse
from pathlib import Path

Commands = argparse._SubParsersAction


def user_path(text: str) -> Path:
    return Path(text).expanduser()


def add_source_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--layout", help="a public set's name, or a layout file")
    command.add_argument("--labels", type=user_path, help="a label table, if not classes.json")

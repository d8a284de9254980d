"""`surgsynth export`."""

import argparse

from surgsynth.cli.arguments import Commands, user_path


def register(commands: Commands) -> None:
    export = commands.add_parser("export", help="write a data set in another format")
    export.add_argument("dataset", type=user_path)
    export.add_argument(
        "--format", choices=["coco", "yolo", "nnunet", "huggingface"], required=True
    )
    export.add_argument("--out", type=user_path, required=True, metavar="DIR")
    export.set_defaults(run=_export)


def _export(options: argparse.Namespace) -> None:
    from surgsynth.datasets.export import export

    export(options.dataset, options.format, options.out)
    print(f"Wrote {options.out}")

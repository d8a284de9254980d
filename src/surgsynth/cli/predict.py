"""`surgsynth predict` and `suggest`."""

import argparse

from surgsynth.cli.arguments import Commands, user_path
from surgsynth.errors import UserError


def register(commands: Commands) -> None:
    predict = commands.add_parser("predict", help="write a mask for every image or video frame")
    predict.set_defaults(run=_predict)
    suggest = commands.add_parser("suggest", help="pick frames to label, with first masks")
    suggest.add_argument("--count", type=int, required=True, metavar="N")
    suggest.set_defaults(run=_suggest)
    for command in (predict, suggest):
        command.add_argument("input", type=user_path, help="an image, a video, or a folder of them")
        command.add_argument(
            "--model", type=user_path, required=True, metavar="DIR", help="a segmenter or labeller"
        )
        command.add_argument("--out", type=user_path, required=True, metavar="DIR")


def _predict(options: argparse.Namespace) -> None:
    from surgsynth.runtime import Runtime
    from surgsynth.segment.predict import predict

    predict(options.model, options.input, options.out, Runtime())
    print(f"Wrote {options.out}")


def _suggest(options: argparse.Namespace) -> None:
    if options.count < 1:
        raise UserError("--count must be at least 1.")
    from surgsynth.runtime import Runtime
    from surgsynth.segment.suggest import suggest

    count = suggest(options.model, options.input, options.count, options.out, Runtime())
    print(f"Wrote {count} frames with their masks to {options.out}. They show patients.")

"""`surgsynth bench` and `random-models`."""

import argparse
from pathlib import Path

from surgsynth.bench.names import CASES
from surgsynth.cli.arguments import Commands, user_path


def register(commands: Commands) -> None:
    bench = commands.add_parser("bench", help="time translation, training and recolouring")
    bench.add_argument("--repeats", type=int, choices=range(1, 100), default=3, metavar="N")
    bench.add_argument("--cases", nargs="+", choices=CASES, default=CASES, metavar="CASE")
    bench.add_argument("--no-compile", action="store_true", help="use no compiler and no OpenVINO")
    bench.set_defaults(run=_bench)

    random = commands.add_parser("random-models", help="save full-size models with random weights")
    random.add_argument("folder", type=user_path)
    random.set_defaults(run=_random_models)


def _bench(options: argparse.Namespace) -> None:
    from surgsynth.bench.run import run_bench

    out = Path("results/bench/bench.csv")
    table = run_bench(out, options.cases, options.repeats, not options.no_compile)
    print(table.to_string(index=False))


def _random_models(options: argparse.Namespace) -> None:
    from surgsynth.diffusion.full_size import save_random_models

    save_random_models(options.folder)

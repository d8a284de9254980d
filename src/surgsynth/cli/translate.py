"""`surgsynth translate`."""

import argparse

from surgsynth.cli.arguments import Commands, add_source_options, user_path


def register(commands: Commands) -> None:
    translate = commands.add_parser("translate", help="run a trained model on a folder of scenes")
    for name in ("--model", "--scenes", "--out"):
        translate.add_argument(name, type=user_path, required=True, metavar="DIR")
    translate.add_argument("--steps", type=int, nargs="+", default=[1], metavar="N")
    translate.add_argument(
        "--study", type=user_path, nargs="+", help="use a study's settings, not the model's own"
    )
    translate.set_defaults(run=_translate)
    add_source_options(translate)


def _translate(options: argparse.Namespace) -> None:
    from surgsynth.config.load import read_study
    from surgsynth.config.sources import Source
    from surgsynth.datasets.own_settings import own_settings
    from surgsynth.datasets.translate_folder import translate_folder

    study = read_study(options.study) if options.study else own_settings(options.model)
    scenes = Source(path=options.scenes, layout=options.layout, labels=options.labels)
    steps = sorted(set(options.steps))
    translate_folder(options.model, scenes, options.out, steps, study)
    print(f"Wrote {options.out}")

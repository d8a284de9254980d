"""How a data set arranges its files. The layouts themselves are data, in `layouts/`."""

import re
from pathlib import Path
from typing import Any

from surgsynth.config.load import read_yaml, validated
from surgsynth.config.sections import Section
from surgsynth.config.sources import Split
from surgsynth.errors import BadFile

FOLDER = Path(__file__).with_name("layouts")
OWN_DATA = ("frames", "paired")


class Layout(Section):
    title: str = "your own data"
    home: str | None = None
    licence: str = "not stated"
    ignore: re.Pattern[str] | None = None
    # Without it, files are sorted by the names that tools give them.
    images: re.Pattern[str] | None = None
    masks: re.Pattern[str] | None = None
    depths: re.Pattern[str] | None = None
    edges: re.Pattern[str] | None = None
    every_image_has_mask: bool = True
    repeats: bool = False
    exclude: dict[str, str] = {}
    labels: dict[str, Any] | str | None = None
    split: Split | None = None
    numbering: str | None = None
    same_patient: dict[int, str] = {}


def layout_file(name: str) -> Path:
    built_in = FOLDER / f"{name.lower()}.yaml"
    return built_in if "/" not in name and built_in.is_file() else Path(name).expanduser()


def load_layout(name: str) -> Layout:
    if name in OWN_DATA:
        return Layout()
    path = layout_file(name)
    if not path.is_file():
        known = ", ".join(sorted(file.stem for file in FOLDER.glob("*.yaml")))
        raise BadFile(name, f"is not a layout; use one of {known}, or a YAML file of your own")
    return validated(Layout, read_yaml(path), str(path))

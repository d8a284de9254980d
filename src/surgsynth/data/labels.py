"""Label tables: which class each value of a mask means."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import ImageColor

from surgsynth.data.images import IGNORE
from surgsynth.data.table_files import read_entries
from surgsynth.errors import BadFile

# A mask value is an index or grey as it stands, or a colour packed above this bit.
COLOR = 1 << 24
BACKGROUND = "background"


def plain_name(name: str) -> str:
    """`Abdominal Wall` is `abdominal_wall`, and labelme's `_background_` is `background`."""
    plain = re.sub(r"[\s-]+", "_", unicodedata.normalize("NFC", name).strip().lower())
    return plain.strip("_") if plain.strip("_") in (BACKGROUND, "ignore") else plain


@dataclass(frozen=True)
class LabelTable:
    classes: dict[str, int]
    index_of_value: dict[int, int]

    @classmethod
    def parse(cls, entries: Mapping[Any, Any], origin: object) -> "LabelTable":
        values: dict[str, list[int]] = {}
        owners: dict[int, str] = {}
        for given, code in entries.items():
            if (name := plain_name(str(given))) in values:
                raise BadFile(origin, f"gives the name `{name}` twice")
            try:
                values[name] = _values(code)
            except (ValueError, TypeError, KeyError, OverflowError):
                shown = "no value" if code in (None, "") else f"the value `{code}`"
                fix = "write a whole number, [r, g, b], or '#rrggbb' within quotes"
                raise BadFile(origin, f"gives `{given}` {shown}; {fix}") from None
            for value in values[name]:
                if (owner := owners.setdefault(value, name)) != name:
                    raise BadFile(origin, f"gives {describe(value)} to both {owner} and {name}")
        ignored = values.pop("ignore", [])
        if values.get("void") == [IGNORE]:
            del values["void"]
        if not 0 < len(values) < IGNORE:
            raise BadFile(origin, f"should have 1 to {IGNORE - 1} classes")
        are_indices = all(len(group) == 1 and group[0] < IGNORE for group in values.values())
        classes = {name: values[name][0] if are_indices else i for i, name in enumerate(values)}
        lookup = {value: classes[name] for name, group in values.items() for value in group}
        return cls(classes, dict.fromkeys([IGNORE, *ignored], IGNORE) | lookup)

    @classmethod
    def read(cls, path: Path) -> "LabelTable":
        return cls.parse(read_entries(path), path)

    @classmethod
    def of_names(cls, names: Iterable[str], origin: object) -> "LabelTable":
        """Numbered in order, after a background of 0."""
        unique = dict.fromkeys([BACKGROUND, *map(plain_name, names)])
        unique.pop("ignore", None)
        return cls.parse({name: index for index, name in enumerate(unique)}, origin)

    def index_of(self, name: str) -> int | None:
        return (self.classes | {"ignore": IGNORE}).get(plain_name(name))


def pack(red: int, green: int, blue: int) -> int:
    return red if red == green == blue else COLOR | red << 16 | green << 8 | blue


def unpack(value: int) -> tuple[int, int, int]:
    return (value >> 16 & 255, value >> 8 & 255, value & 255) if value >= COLOR else (value,) * 3


def describe(value: float) -> str:
    return f"the value {value:g}" if value < COLOR else f"the colour #{int(value) - COLOR:06x}"


def _values(code: Any) -> list[int]:
    if isinstance(code, dict):
        return list(dict.fromkeys(value for one in code["any"] for value in _values(one)))
    if isinstance(code, str):
        code = code.strip()
        if code.startswith(("#", "rgb")):
            code = ImageColor.getrgb(code)[:3]
        elif len(numbers := re.split(r"[,;\s]+", code.strip("()[] "))) in (3, 4):
            code = numbers
    if isinstance(code, list | tuple) and len(code) in (3, 4):
        red, green, blue = bytes(map(_whole, code[:3]))
        return [pack(red, green, blue)]
    number = _whole(code)
    if number < -1:
        raise ValueError
    return [IGNORE if number == -1 else number]  # A mask of bytes stores -1 as 255.


def _whole(given: Any) -> int:
    # A spreadsheet may show 21 as 21,0.
    number = float(re.sub(r",0{1,2}$", "", given) if isinstance(given, str) else given)
    if not number.is_integer():
        raise ValueError
    return int(number)

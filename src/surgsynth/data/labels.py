"""Label tables, and masks decoded through them into class indices."""

import csv
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageOps

from surgsynth.config.load import read_yaml
from surgsynth.data.images import IGNORE, opened
from surgsynth.errors import BadFile
from surgsynth.files import read_json

# A mask value is an index or grey as it stands, or a colour packed above this bit.
COLOR = 1 << 24
CSV_HEADINGS = dict.fromkeys(["id", "index", "color", "colour"], "value")
CSV_HEADINGS |= {"class": "name", "red": "r", "green": "g", "blue": "b"}


def plain_name(name: str) -> str:
    """`Abdominal Wall` and `abdominal_wall` are one class."""
    return re.sub(r"[\s-]+", "_", unicodedata.normalize("NFC", name).strip().lower())


@dataclass(frozen=True)
class LabelTable:
    classes: dict[str, int]
    index_of_value: dict[int, int]

    @classmethod
    def parse(cls, entries: Mapping[Any, Any], origin: object) -> "LabelTable":
        try:
            values = {plain_name(str(name)): _values(code) for name, code in entries.items()}
        except (ValueError, TypeError, KeyError) as error:
            fix = "write `name: value`, with a number, [r, g, b] or '#rrggbb' as the value"
            raise BadFile(origin, f"is not a label table ({error}); {fix}") from None
        every = [value for group in values.values() for value in group]
        if len(set(every)) < len(every) or len(values) < len(entries):
            raise BadFile(origin, "gives one name or one value twice")
        ignored = values.pop("ignore", [])
        if not 0 < len(values) < IGNORE:
            raise BadFile(origin, f"should have 1 to {IGNORE - 1} classes")
        are_indices = all(len(group) == 1 and group[0] < IGNORE for group in values.values())
        classes = {name: values[name][0] if are_indices else i for i, name in enumerate(values)}
        lookup = {value: classes[name] for name, group in values.items() for value in group}
        return cls(classes, dict.fromkeys([IGNORE, *ignored], IGNORE) | lookup)

    @classmethod
    def read(cls, path: Path) -> "LabelTable":
        try:
            reader = {".json": read_json, ".csv": _read_csv}.get(path.suffix.lower(), read_yaml)
            content = reader(path)
            if isinstance(content, dict):
                content = content.get("categories", content)
            if isinstance(content, list):
                content = {category["name"]: category["id"] for category in content}
            if all(str(key).isdigit() for key in content):  # Hugging Face's id2label.
                content = {
                    name: {"any": [v for v in content if content[v] == name]}
                    for name in content.values()
                }
            return cls.parse(dict(content), path)
        except (OSError, ValueError, TypeError, KeyError, csv.Error) as error:
            raise BadFile(path, f"cannot be read as a label table ({error})") from None

    def decode(self, path: Path) -> np.ndarray:
        stored, value_of = self._read_values(path)
        if unknown := sorted(set(value_of.values()) - set(self.index_of_value)):
            shown = ", ".join(_describe(value) for value in unknown[:5])
            more = " and more" if len(unknown) > 5 else ""
            raise BadFile(path, f"holds {shown}{more}, which the label table lacks")
        indices = np.array([self.index_of_value[value] for value in value_of.values()], np.uint8)
        return indices[np.searchsorted(list(value_of), stored)]

    def _read_values(self, path: Path) -> tuple[np.ndarray, dict[int, int]]:
        """The stored numbers, and the mask value that each stands for, in ascending order."""
        with opened(path) as image:
            refuse_lossy(image, path)
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode in ("RGB", "RGBA"):
                stored = np.asarray(image.convert("RGBX")).view("<u4")[..., 0] & 0xFFFFFF
                used = np.unique(stored).tolist()
                return stored, {n: _pack(n & 255, n >> 8 & 255, n >> 16) for n in used}
            if image.mode == "1":
                white = 1 if 1 in self.index_of_value else 255
                return np.asarray(image.convert("L")), {0: 0, 255: white}
            stored = np.asarray(image.getchannel(0) if image.mode in ("LA", "PA") else image)
            used = np.unique(stored).tolist()
            palette = image.getpalette() if image.mode.startswith("P") else None
            if palette and self._means_palette(shown := _palette_values(palette, used)):
                return stored, shown
            return stored, {n: n for n in used}

    def _means_palette(self, shown: dict[int, int]) -> bool:
        """Whether a palette holds the labels, or only makes the indices visible."""
        if any(value >= COLOR for value in self.index_of_value):
            return True
        known = set(self.index_of_value)
        black_and_white_indices = set(shown) <= known and set(shown.values()) <= {0, 255}
        return set(shown.values()) <= known and not black_and_white_indices


def refuse_lossy(image: Image.Image, path: Path) -> None:
    if image.format in ("JPEG", "MPO"):
        raise BadFile(path, "is a JPEG, which blurs label values; export the mask again as PNG")


def _palette_values(palette: list[int], used: list[int]) -> dict[int, int]:
    colors = palette + [0] * 768
    return {index: _pack(*colors[3 * index : 3 * index + 3]) for index in used}


def _pack(red: int, green: int, blue: int) -> int:
    return red if red == green == blue else COLOR | red << 16 | green << 8 | blue


def _describe(value: int) -> str:
    return f"the value {value}" if value < COLOR else f"the colour #{int(value) - COLOR:06x}"


def _values(code: Any) -> list[int]:
    if isinstance(code, dict):
        return [value for one in code["any"] for value in _values(one)]
    if isinstance(code, str) and code.startswith("#"):
        code = ImageColor.getrgb(code)[:3]
    if isinstance(code, list | tuple):
        red, green, blue = bytes(map(_whole, code))
        return [_pack(red, green, blue)]
    return [_whole(code)]


def _whole(number: Any) -> int:
    if not float(number).is_integer():
        raise ValueError(f"{number} is not a whole number")
    return int(float(number))


def _read_csv(path: Path) -> dict[str, Any]:
    """Columns go by their headings, in any order. Others are passed over."""
    lines = [line for line in path.read_text("utf-8-sig").splitlines() if line.strip(",;\t ")]
    reader = csv.reader(lines, csv.Sniffer().sniff(lines[0] if lines else "", ",;\t"))
    headings = [CSV_HEADINGS.get(plain_name(cell), plain_name(cell)) for cell in next(reader)]
    columns = ["value"] if "value" in headings else ["r", "g", "b"]
    if any(headings.count(heading) != 1 for heading in ("name", *columns)):
        raise ValueError("its first line should name the columns name,value or name,r,g,b")
    rows = [dict(zip(headings, map(str.strip, row), strict=True)) for row in reader]
    codes = [row["value"] if "value" in row else [row[c] for c in columns] for row in rows]
    entries = dict(zip((row["name"] for row in rows), codes, strict=True))
    if len(entries) < len(rows):
        raise ValueError("a name appears twice")
    return entries

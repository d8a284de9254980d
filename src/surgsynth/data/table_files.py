"""The files in which people and tools list their classes, each read as names with values."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from surgsynth.config.load import read_yaml
from surgsynth.errors import BadFile
from surgsynth.files import parse_json, read_json, read_text

# The names under which a table is found without being named, the most trusted first.
TABLE_NAMES = [
    "classes.json",
    "labelmap.txt",
    "_classes.csv",
    "class_names.txt",
    "annotation_definitions.json",
    *(
        f"{stem}.{suffix}"
        for stem in ("classes", "labels", "id2label", "class_dict", "label_map", "labelmap")
        for suffix in ("json", "yaml", "yml", "csv", "tsv", "txt")
    ),
    "data.yaml",
    "dataset.yaml",
    "obj.names",
]
VALUE_HEADINGS = ["pixel_value", "value", "grey", "gray", "color", "colour", "rgb", "hex"]
VALUE_HEADINGS += ["index", "id", "class_id", "label_id"]
NAME_HEADINGS = ["name", "class_name", "label_name", "class", "label", "category"]
Pairs = Iterable[tuple[Any, Any]]


def read_entries(path: Path) -> dict[str, Any]:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise BadFile(path, "is a workbook; save the label table as CSV")
    readers = dict.fromkeys([".csv", ".tsv"], _spreadsheet) | dict.fromkeys(
        [".txt", ".names"], _text
    )
    is_unity = path.name == "annotation_definitions.json"
    entries: dict[str, Any] = {}
    try:
        for name, code in (_unity if is_unity else readers.get(path.suffix.lower(), _tree))(path):
            if name in entries:
                raise BadFile(path, f"gives the name `{name}` twice")
            entries[name] = code
    except (ValueError, TypeError, KeyError, AttributeError, csv.Error):
        fix = "it should give each class a name and a value, as `liver: 1`"
        raise BadFile(path, f"is not a label table; {fix}") from None
    return entries


def _tree(path: Path) -> Pairs:
    is_json = path.suffix.lower() == ".json"
    content = parse_json(read_text(path), path) if is_json else read_yaml(path)
    for wrapper in ("categories", "id2label", "names", "classes", "labels"):
        inner = content.get(wrapper) if isinstance(content, dict) else None
        if isinstance(inner, dict | list) and not _is_code(inner):
            content = inner
    if isinstance(content, list) and all(isinstance(name, str) for name in content):
        return _in_order(content)
    if isinstance(content, list):  # COCO's categories leave the background out.
        pairs = [(category["name"], category["id"]) for category in content]
        has_zero = any(code in (0, "0") or "background" in name.lower() for name, code in pairs)
        return pairs if has_zero else [("background", 0), *pairs]
    if all(re.fullmatch(r"-?\d+", str(key)) for key in content):
        by_value = sorted(content.items(), key=lambda pair: int(pair[0]))
        return {n: {"any": [v for v, its in by_value if its == n]} for _, n in by_value}.items()
    return content.items()


def _is_code(value: Any) -> bool:
    return "any" in value or (isinstance(value, list) and all(isinstance(v, int) for v in value))


def _in_order(names: list[str]) -> Pairs:
    """labelme puts `__ignore__` before the class 0."""
    start = -1 if names and names[0].strip("_") == "ignore" else 0
    return [(name, index) for index, name in enumerate(names, start)]


def _text(path: Path) -> Pairs:
    lines = [line.strip() for line in read_text(path).splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    # CVAT's `name:r,g,b:parts:actions`, or `name: value`.
    if all(":" in line for line in lines):
        rows = [re.fullmatch(r"(.+?):([^:]*)(?::[^:]*){0,2}", line) for line in lines]
        pairs = [(row[1], row[2].strip()) for row in rows if row]
        return pairs if any(code for _, code in pairs) else _in_order([name for name, _ in pairs])
    # `3 liver`, or `200 60 40 liver`.
    if all(found := [re.fullmatch(r"((?:\d+[\s,]+)+)(\D.*)", line) for line in lines]):
        return [(row[2], row[1].strip(", \t")) for row in found if row]
    return _spreadsheet(path) if any(re.search("[\t,;]", n) for n in lines) else _in_order(lines)


def _spreadsheet(path: Path) -> Pairs:
    """Columns go by their headings, in any order. Titles and other columns are passed over."""
    lines = read_text(path).splitlines()
    for delimiter in ",;\t|":
        table = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = [[cell.strip() for cell in row] for row in table]
        for number, row in enumerate(rows):
            if columns := _columns(row):
                cells = ([*row, *[""] * max(columns)] for row in rows[number + 1 :] if row)
                picked = (
                    [row[column] for column in columns]
                    for row in cells
                    if row[0][:1] != "#" or any(row[1:])
                )
                return [(name, c if len(c) > 1 else c[0]) for name, *c in picked if name or any(c)]
    raise BadFile(path, "needs a line that names the columns: name,value or name,r,g,b")


def _columns(cells: list[str]) -> list[int]:
    """Of the name, and of the value or the three colours. A colour outranks a row's number."""
    headings = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
    choices = [[h] for h in VALUE_HEADINGS]
    choices[2:2] = [["r", "g", "b"], ["red", "green", "blue"]]
    name = next((heading for heading in NAME_HEADINGS if heading in headings), None)
    value = next((choice for choice in choices if set(choice) <= set(headings)), None)
    return [headings.index(heading) for heading in (name, *value)] if name and value else []


def _unity(path: Path) -> Pairs:
    """Perception lists its colours once, or, since 1.0, those in view with each frame."""
    content = read_json(path)
    definitions = content.get("annotation_definitions") or content["annotationDefinitions"]
    colors = {}
    for entry in (entry for one in definitions for entry in one.get("spec") or ()):
        if color := entry.get("pixel_value"):
            unit = isinstance(color, dict)
            colors[entry["label_name"]] = [round(255 * color[c]) for c in "rgb"] if unit else color
    for file in () if colors else path.parent.glob("sequence.*/*.frame_data.json"):
        for capture in read_json(file).get("captures") or ():
            for annotation in capture.get("annotations") or ():
                for instance in annotation.get("instances") or ():
                    if "pixelValue" in instance:
                        colors[instance["labelName"]] = instance["pixelValue"]
    has_black = any(not any(color[:3]) for color in colors.values()) or "background" in colors
    return [("background", 0)] * (not has_black) + sorted(colors.items())

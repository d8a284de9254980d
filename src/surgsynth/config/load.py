"""Reading study files, with every mistake named beside its file and its fix."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from surgsynth.config.retired import without_retired
from surgsynth.config.sections import Section
from surgsynth.config.study import Study
from surgsynth.errors import BadFile, Finding, UserError
from surgsynth.files import read_text

S = TypeVar("S", bound=BaseModel)
# Where values came from, and the values. A later layer overrides an earlier one.
Layer = tuple[str, Mapping[str, Any]]
Key = Sequence[str | int]


class BadSettings(UserError):
    def __init__(self, of_file: Mapping[str, list[str]]) -> None:
        self.findings = [Finding(file, one) for file, its in of_file.items() for one in its]
        lists = ("\n  - ".join([f"Settings to mend in {f}:", *its]) for f, its in of_file.items())
        super().__init__("\n".join(lists))


class _StrictLoader(yaml.SafeLoader):
    """PyYAML lets a repeated key undo the first, and reads 010 as 8 and 153_327 as 153327."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if node.tag.endswith((":int", ":timestamp")) and not re.fullmatch(
            r"0|-?[1-9]\d*", node.value
        ):
            return node.value  # A setting that wants a number still takes it as one.
        return super().construct_object(node, deep)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"`{key.value}` is given twice; join the two"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return node


def read_yaml(path: Path) -> Any:
    lines = read_text(path).replace("\xa0", " ").splitlines()
    try:
        return yaml.load("\n".join(line.expandtabs(2) for line in lines), _StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = str(error.problem)
        if "escape" in problem or "escape" in str(error.context) or "hexadecimal" in problem:
            problem = "a backslash within double quotes; use single quotes, or /"
        elif "given twice" not in problem:
            problem = "check the indentation, colons, brackets and quotes there and just above"
        raise BadFile(path, f"is not valid YAML{line}: {problem}") from None
    except yaml.YAMLError:
        raise BadFile(path, "holds characters that are not text; save it as UTF-8") from None


def read_study(files: Sequence[Path], overrides: Mapping[str, Any] | None = None) -> Study:
    """Merge the files as Snakemake does: the later overrides the earlier, key by key."""
    layers = _all_layers(files)
    values: dict[str, Any] = {"name": Path(layers[0][0]).stem}
    layers += [("--config", overrides)] if overrides else []
    for _, content in layers:
        values = _merged(values, content)
    return _validated(Study, without_retired(values), layers, str(files[0]))


def file_with_key(files: Sequence[Path], key: str) -> str | None:
    """Which of a study's files sets a key such as `finetune.steps`, or most of it."""
    return _origin(_all_layers(files), key.split("."))


def _all_layers(files: Sequence[Path]) -> list[Layer]:
    return [layer for file in files for layer in _layers(Path(file), ())]


def _layers(file: Path, extenders: tuple[Path, ...]) -> Iterator[Layer]:
    """The study that this one `extends` comes first."""
    if file.resolve() in extenders:
        raise BadFile(file, "extends itself")
    content = read_yaml(file)
    if not isinstance(content, dict):
        raise BadFile(file, "is not a study: expected `key: value` lines")
    if base := content.pop("extends", None):
        yield from _layers(file.parent / Path(str(base)).expanduser(), (*extenders, file.resolve()))
    yield str(file), content


def validated(model: type[S], values: object, origin: str) -> S:
    return _validated(model, values, [], origin)


def from_storage(model: type[S], values: object, file: Path) -> S:
    """For a model's or a data set's description, whose `format` defaults to the newest known."""
    stored = values.get("format") if isinstance(values, dict) else None
    if isinstance(stored, int) and stored > model.model_fields["format"].default:
        raise BadFile(file.parent, "was saved by a newer surgsynth; upgrade to read it")
    return validated(model, values, str(file))


def _validated(model: type[S], values: object, layers: list[Layer], origin: str) -> S:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = defaultdict(list)
        for details in error.errors():
            # A contradiction between settings names its own key, and several come as one.
            for problem in _explain(model, details).split("\n  - "):
                key = details["loc"] or problem.partition(":")[0].split(".")
                problems[_origin(layers, key) or origin].append(problem)
        raise BadSettings(problems) from None


def _origin(layers: list[Layer], key: Key) -> str | None:
    def depth(values: Any, rest: Key) -> int:
        own = {str(name): v for name, v in values.items()} if isinstance(values, Mapping) else {}
        return 1 + depth(own[str(rest[0])], rest[1:]) if rest and str(rest[0]) in own else 0

    # A top-level `frames` is short for `domains.real.frames`.
    short = key[2:] if tuple(key[:3]) == ("domains", "real", "frames") else ()
    depths = {
        origin: max(depth(values, key), 3 * depth(values, short))
        for origin, values in reversed(layers)
    }
    return max(depths, key=depths.__getitem__) if any(depths.values()) else None


def _merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(old)
    for key, value in new.items():
        both_nest = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = _merged(merged[key], value) if both_nest else value
    return merged


def _explain(model: type[BaseModel], details: ErrorDetails) -> str:
    key, given = ".".join(map(str, details["loc"])), details["input"]
    if details["type"] == "extra_forbidden":
        word, known = str(details["loc"][-1]), _keys_at(model, details["loc"][:-1])
        close = difflib.get_close_matches(word, known, n=1, cutoff=0.7)
        fix = f"did you mean `{close[0]}`?" if close else f"the keys here are {', '.join(known)}"
        return f"{key}: unknown key; {fix}"
    if details["type"] == "value_error":
        return f"{key}: {details['ctx']['error']}" if key else str(details["ctx"]["error"])
    if details["type"] == "missing":
        return f"{key}: missing; add it"
    shown = "nothing" if given is None else repr(given)
    return f"{key or 'the file'}: {_wanted(details)}, not {shown}"


def _wanted(details: ErrorDetails) -> str:
    """pydantic's words, except where they name Python's types."""
    plain = {
        ("model", "dict"): "should be `key: value` lines",
        ("list", "tuple"): "should be a list, as [a, b]",
        ("int",): "should be a whole number",
        ("float",): "should be a number, with a point for decimals",
        ("bool",): "should be true or false",
        ("path",): "should be a path",
        ("string_type",): "should be text",
    }
    found = (words for kinds, words in plain.items() if details["type"].startswith(kinds))
    return next(found, details["msg"].removeprefix("Input "))


def _keys_at(model: type[BaseModel], place: Key) -> list[str]:
    for part in place:
        if field := model.model_fields.get(str(part)):
            model = next(_sections_in(field.annotation), model)
    return list(model.model_fields)


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections_in(inner)

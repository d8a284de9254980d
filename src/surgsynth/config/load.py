"""Reading study files, with every mistake named beside its fix."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from surgsynth.config.sections import Section
from surgsynth.config.study import Study
from surgsynth.errors import BadFile, UserError

S = TypeVar("S", bound=BaseModel)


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
        keys = [key.value for key, _ in node.value]
        if twice := [key for key in keys if keys.count(key) > 1]:
            raise yaml.YAMLError(f"`{twice[0]}` is given twice; join the two")
        return node


def read_yaml(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), _StrictLoader)
    except OSError as error:
        raise BadFile(path, f"cannot be read ({error.strerror})") from None
    except yaml.YAMLError as error:
        raise BadFile(path, f"is not valid YAML: {' '.join(str(error).split())}") from None


def read_study(files: Sequence[Path], overrides: Mapping[str, Any] | None = None) -> Study:
    """Merge the files as Snakemake does: the later overrides the earlier, key by key."""
    values: dict[str, Any] = {}
    for file, content in (layer for given in files for layer in _layers(given, ())):
        values = _merged(values or {"name": file.stem}, content)
    return validated(Study, _merged(values, overrides or {}), str(files[0]))


def _layers(file: Path, extenders: tuple[Path, ...]) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The study that this one `extends` comes first."""
    if file.resolve() in extenders:
        raise BadFile(file, "extends itself")
    content = read_yaml(file)
    if not isinstance(content, dict):
        raise BadFile(file, "is not a study: expected `key: value` lines")
    if base := content.pop("extends", None):
        yield from _layers(file.parent / Path(str(base)).expanduser(), (*extenders, file.resolve()))
    yield file, content


def validated(model: type[S], values: object, origin: str) -> S:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = [_explain(details) for details in error.errors()]
        raise UserError("\n  - ".join([f"Settings to mend in {origin}:", *problems])) from None


def _merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(old)
    for key, value in new.items():
        both_nest = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = _merged(merged[key], value) if both_nest else value
    return merged


def _explain(details: ErrorDetails) -> str:
    key = ".".join(map(str, details["loc"]))
    if details["type"] == "extra_forbidden":
        word = str(details["loc"][-1])
        close = difflib.get_close_matches(word, _all_keys(Section) - {word}, n=1)
        fix = f"did you mean `{close[0]}`?" if close else "see docs/settings.md"
        return f"{key}: unknown key; {fix}"
    if details["type"] == "value_error":
        return f"{key}: {details['ctx']['error']}" if key else str(details["ctx"]["error"])
    if details["type"] == "missing":
        return f"{key}: missing; add it"
    return f"{key}: {details['msg'].removeprefix('Input ')}, not {details['input']!r}"


def _all_keys(model: type[BaseModel]) -> set[str]:
    return set(model.model_fields).union(*map(_all_keys, model.__subclasses__()))

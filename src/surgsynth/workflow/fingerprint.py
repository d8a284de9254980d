"""Digests of what Snakemake cannot see change: imported code, and files deep in folders."""

import ast
import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from surgsynth.config.study import BUILT_IN_BASES
from surgsynth.data.item import Item
from surgsynth.data.walk import walk

PACKAGE = Path(__file__).parents[1]
# These decide how a stage runs, not what it computes. Tests hold the faster layers to stock ones.
INERT = ("errors", "progress", "runtime", "files", "cards", "fast_layers", "training.convolution")
# Of these, only the constants and functions that a stage uses count. Their classes are settings,
# which are tracked by value.
BY_NAME = ("config.", "hub.")


def digest(parts: Iterable[object]) -> str:
    hasher = hashlib.blake2b(digest_size=8)
    for part in parts:
        hasher.update(repr(part).encode())
    return hasher.hexdigest()


def file_stamp(path: str | Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)  # noqa: PTH116 (a Path for each of 100,000 frames is slow)
        return status.st_size, status.st_mtime_ns
    return None


def items_digest(items: Iterable[Item], with_companions: bool) -> str:
    def describe(item: Item) -> object:
        others = (item.companions or {}).values() if with_companions else ()
        return (
            item.name,
            item.video,
            item.patient,
            item.split,
            [file_stamp(path) for path in (item.path, *others)],
        )

    return digest(map(describe, items))


def model_digest(name: str) -> str:
    """Of a model in a folder. One on the hub is known by its name."""
    folder = Path(name).expanduser()
    files = walk(folder) if name not in BUILT_IN_BASES and folder.is_dir() else ()
    return digest((relative, file_stamp(entry.path)) for relative, entry in files)


def code_digest(module: str) -> str:
    """Of a module and all of ours that it imports. Comments and layout do not count."""
    found: dict[str, str] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in found and not name.startswith(INERT):
            by_name = f"{name}.".startswith(BY_NAME)
            found[name], uses = _read_definition(name) if by_name else _read_module(name)
            waiting += uses
    return digest(sorted(pair for pair in found.items() if pair[1]))


def _file_of(module: str) -> Path:
    return PACKAGE / f"{module.replace('.', '/')}.py"


@cache
def _parse(module: str) -> tuple[ast.Module, dict[str, str]]:
    """Its syntax tree, and the full name of each thing of ours that it imports."""
    path = _file_of(module)
    # An imported name may be a function or class, not a module.
    tree, imports = ast.parse(path.read_bytes() if path.is_file() else ""), {}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("surgsynth"):
            for alias in node.names:
                full = f"{node.module}.{alias.name}".partition(".")[2]
                imports[alias.asname or alias.name] = full
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = None  # A docstring.
    return tree, imports


@cache
def _read_module(name: str) -> tuple[str, list[str]]:
    (tree, imports), path = _parse(name), _file_of(name)
    if not tree.body:
        return "", []
    uses = [*imports.values(), *(full.rpartition(".")[0] for full in imports.values())]
    uses += [
        f"{imports[node.value.id]}.{node.attr}"
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        and isinstance(node.value, ast.Name)
        and node.value.id in imports
    ]
    # A module's picture or template has the module's name.
    assets = [f.read_bytes() for f in sorted(path.parent.glob(f"{path.stem}.*")) if f != path]
    return digest([ast.dump(tree), assets]), uses


@cache
def _read_definition(full_name: str) -> tuple[str, list[str]]:
    module, _, name = full_name.rpartition(".")
    tree, imports = _parse(module)
    for statement in tree.body:
        if name in _defined_by(statement):
            names = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
            return ast.dump(statement), [imports.get(one, f"{module}.{one}") for one in names]
    return "", []


def _defined_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef):
        return [statement.name]
    nodes = ast.walk(statement) if isinstance(statement, ast.Assign | ast.AnnAssign) else ()
    return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]

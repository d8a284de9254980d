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
# Settings are tracked by value, and the others cannot alter a result.
INERT = ("config", "errors", "progress", "runtime", "files", "hub")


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
            found[name], imports = _read_module(name)
            waiting += imports
    return digest(sorted(found.items()))


@cache
def _read_module(name: str) -> tuple[str, list[str]]:
    path = PACKAGE / f"{name.replace('.', '/')}.py"
    if not path.is_file():  # An imported function or class, not a module.
        return "", []
    tree = ast.parse(path.read_bytes())
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("surgsynth"):
            names = [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
            imports += [full.partition(".")[2] for full in names]
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = None  # A docstring.
    # A module's picture or template has the module's name.
    assets = [f.read_bytes() for f in sorted(path.parent.glob(f"{path.stem}.*")) if f != path]
    return digest([ast.dump(tree), assets]), imports

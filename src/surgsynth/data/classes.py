"""Scored classes, and how a data set's own classes map onto them. Index 0 is `other`."""

from collections.abc import Mapping

import numpy as np

from surgsynth.config.sources import ClassMatch
from surgsynth.data.images import IGNORE
from surgsynth.data.labels import plain_name

Members = list[list[str]]


def members(classes: Mapping[str, ClassMatch], side: str) -> Members:
    """For each scored class, its names among the `real` classes or among the `scenes`'."""
    given = ((name, getattr(match, side)) for name, match in classes.items())
    return [[plain_name(n) for n in ([name] if names is None else names)] for name, names in given]


def class_problems(groups: Members, known: Mapping[str, int]) -> list[str]:
    names = [name for group in groups for name in group]
    problems = [f"`classes` uses {name} twice" for name in names if names.count(name) > 1]
    if missing := [name for name in names if name not in known]:
        problems.append(f"has no class {', '.join(missing)}; it has {', '.join(known)}")
    return problems


def class_lookup(groups: Members, known: Mapping[str, int]) -> np.ndarray:
    lookup = np.zeros(256, np.uint8)
    lookup[IGNORE] = IGNORE
    for index, group in enumerate(groups, 1):
        lookup[[known[name] for name in group]] = index
    return lookup

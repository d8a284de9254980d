"""The classes that the labeller's head tells apart, and what each counts as.

The head keeps all the scenes' classes even where few are scored: knowing gauze and fat keeps them
out of the gallbladder. A real pixel then names only a set of the head's classes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from surgsynth.config.sources import ClassMatch
from surgsynth.data.classes import class_lookup, members
from surgsynth.data.images import IGNORE
from surgsynth.data.labels import plain_name


@dataclass(frozen=True)
class LabelSpace:
    # What the model answers with.
    names: list[str]
    # For each class of the head, an index into `names`.
    counts_as: list[int]
    objects: list[list[int]]
    # From a value in the scenes' masks to a class of the head.
    from_scenes: np.ndarray

    @property
    def scenes_have_all(self) -> bool:
        return set(range(len(self.counts_as))) <= set(self.from_scenes.tolist())


def label_space(
    scene_classes: Mapping[str, int], scored: Mapping[str, ClassMatch], objects: Sequence[str]
) -> LabelSpace:
    own = sorted(scene_classes, key=scene_classes.__getitem__)
    values = [scene_classes[name] for name in own]
    names, counts_as = own, list(range(len(own)))
    if scored:
        names = ["other", *scored]
        counts_as = class_lookup(members(scored, "scenes"), scene_classes)[values].tolist()
        counts_as += [index for index in range(len(names)) if index not in counts_as]
    groups: list[list[int]] = []
    for wanted in map(plain_name, objects):
        group = [n for n, index in enumerate(counts_as) if plain_name(names[index]) == wanted]
        group = group or [n for n, name in enumerate(own) if name == wanted]
        if group and not any(set(group) & set(other) for other in groups):
            groups.append(group)
    from_scenes = np.full(256, IGNORE, np.uint8)
    from_scenes[values] = range(len(own))
    return LabelSpace(names, counts_as, groups, from_scenes)


def membership(groups: Sequence[Sequence[int]], classes: int) -> np.ndarray:
    """Shaped (1 + groups, classes). The first row is all that is in no group."""
    rows = np.zeros((1 + len(groups), classes), np.float32)
    for number, group in enumerate(groups, 1):
        rows[number, list(group)] = 1
    rows[0] = 1 - rows.sum(0)
    return rows
